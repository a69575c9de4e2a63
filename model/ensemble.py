"""Every learnt part of a bundle except its evidence, and how it is saved."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from model.calibration import Calibration
from model.camse import Camse
from model.classifier import Classifier
from model.finding_rates import FindingRates
from model.lexical import Lexical
from model.settings import Settings, Units
from model.vocabulary import Vocabulary

_DESCRIPTION = "model.json"
_WEIGHTS = "model.safetensors"


class Ensemble(nn.Module):
    frequency: Tensor  # (classes,): log odds, for records that do not show how common each is

    def __init__(self, vocabulary: Vocabulary, lexical: Lexical, rates: FindingRates) -> None:
        super().__init__()
        classes = len(lexical.intercept)
        self.settings = vocabulary.settings
        self.vocabulary = vocabulary
        self.classifier = Classifier(vocabulary.size, classes, self.settings)
        self.camse = Camse(vocabulary.size, classes, self.settings)
        self.lexical = lexical
        self.rates = rates
        self.calibration = Calibration(weights={})
        self.register_buffer("frequency", torch.zeros(classes))

    @property
    def device(self) -> torch.device:
        return self.frequency.device

    @torch.no_grad()
    def round_as_saved(self) -> None:
        """Weights are saved in half precision; evidence must be made with those same weights."""
        for parameter in self.parameters():
            parameter.copy_(parameter.half())

    def save(self, folder: Path) -> None:
        description = {
            "settings": asdict(self.settings),
            "calibration": asdict(self.calibration),
            "findings": self.rates.names,
            "characters": self.vocabulary.characters,
            "words": self.vocabulary.words,
            "idf": self.lexical.idf,
        }
        text = json.dumps(description, ensure_ascii=False, separators=(",", ":"))
        (folder / _DESCRIPTION).write_text(text, "utf-8")
        halved = {name: parameter.detach().half() for name, parameter in self.named_parameters()}
        tensors = {**self.state_dict(), **halved}
        save_file({name: t.cpu().contiguous() for name, t in tensors.items()}, folder / _WEIGHTS)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Ensemble":
        saved = json.loads((folder / _DESCRIPTION).read_bytes())
        tensors = load_file(folder / _WEIGHTS)
        values = saved["settings"]
        values |= {"units": Units(values["units"]), "widths": tuple(values["widths"])}
        classes = len(tensors["frequency"])
        ensemble = cls(
            Vocabulary(saved["characters"], saved["words"], Settings(**values)),
            Lexical(saved["idf"], classes),
            FindingRates(saved["findings"], classes),
        )
        ensemble.calibration = Calibration(**saved["calibration"])
        ensemble.load_state_dict(tensors)
        return ensemble.to(device).eval()
