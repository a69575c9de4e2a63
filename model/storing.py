"""A model's two files in a bundle: a description in JSON, and its weights in half precision."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic_core import from_json
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from model.settings import Settings, Units
from model.vocabulary import Vocabulary

_DESCRIPTION = "model.json"
_WEIGHTS = "model.safetensors"


@torch.no_grad()
def round_as_saved(model: nn.Module) -> None:
    """So that evidence is made, and figures are measured, with the weights that will be used."""
    for parameter in model.parameters():
        parameter.copy_(parameter.half())


def save(model: nn.Module, vocabulary: Vocabulary, more: dict[str, Any], folder: Path) -> None:
    description = {
        "settings": asdict(vocabulary.settings),
        "characters": vocabulary.characters,
        "words": vocabulary.words,
        **more,
    }
    text = json.dumps(description, ensure_ascii=False, separators=(",", ":"))
    (folder / _DESCRIPTION).write_text(text, "utf-8")
    halved = {name: parameter.detach().half() for name, parameter in model.named_parameters()}
    tensors = {**model.state_dict(), **halved}
    save_file({name: t.cpu().contiguous() for name, t in tensors.items()}, folder / _WEIGHTS)


def load(folder: Path) -> tuple[Vocabulary, dict[str, Any], dict[str, Tensor]]:
    saved = from_json((folder / _DESCRIPTION).read_bytes(), cache_strings=False)
    values = saved["settings"]
    values |= {"units": Units(values["units"]), "widths": tuple(values["widths"])}
    vocabulary = Vocabulary(saved["characters"], saved["words"], Settings(**values))
    return vocabulary, saved, load_file(folder / _WEIGHTS)
