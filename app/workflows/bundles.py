"""A bundle is a trained model on disk: JSON and safetensors, written whole and never changed."""

import hashlib
import json
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel
from safetensors import SafetensorError

from app.workflows.ranking import Ranker
from clinical.diseases import Disease
from clinical.errors import CamseError
from db.files import flush, writing
from model.batches import pick_device
from model.ensemble import Ensemble
from neighbors.evidence import Evidence

FORMAT = 1
_MANIFEST = "bundle.json"


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: str
    starter: bool = False
    diseases: list[Disease]
    held_out: dict[str, int] = {}  # by `text_key`: the true diagnosis's rank before the final pass
    checksums: dict[str, str] = {}  # SHA-256 of the other files


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    ranker: Ranker


def new_version() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_free(folder: Path) -> None:
    """Fail now, not after an hour's training, if a bundle cannot be written to `folder`."""
    with writing(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise CamseError(f"{folder} already exists: give a new or empty folder.")
    with _draft(folder):
        pass


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A hidden folder beside `folder`, readable by its owner only."""
    with writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=f".{folder.name}."))
        try:
            yield draft
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(None, str(error)) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def save(bundle: Bundle, folder: Path) -> None:
    """The folder appears by one rename, so it is whole or absent whenever this is killed."""
    folder = folder.resolve()
    with _draft(folder) as draft:
        bundle.ranker.ensemble.save(draft)
        bundle.ranker.evidence.save(draft)
        checksums = {path.name: checksum(path) for path in sorted(draft.iterdir())}
        manifest = bundle.manifest.model_copy(update={"checksums": checksums})
        (draft / _MANIFEST).write_text(manifest.model_dump_json(indent=1), "utf-8")
        for path in draft.iterdir():
            path.chmod(0o600)
            flush(path)
        if folder.exists():
            folder.rmdir()  # only an empty one; Windows will not rename over it
        draft.rename(folder)


def load(folder: Path) -> Bundle:
    if not (folder / _MANIFEST).exists():
        raise CamseError(
            f"There is no model in {folder}: give a folder that `camse train` wrote.",
            chinese=f"{folder} 中没有模型：请指定由 camse train 生成的文件夹。",
        )
    try:
        return _load(folder)
    except PermissionError as error:
        raise CamseError(f"Cannot read the model in {folder}: check its permissions.") from error
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise CamseError(
            f"The model in {folder} is damaged: copy it again, or train a new one.",
            chinese=f"{folder} 中的模型已损坏：请重新复制，或重新训练。",
        ) from error


def _load(folder: Path) -> Bundle:
    fields = json.loads((folder / _MANIFEST).read_bytes())
    if fields["format"] > FORMAT:
        raise CamseError(
            f"The model in {folder} was written by a newer CAMSE: upgrade CAMSE to use it.",
            chinese=f"{folder} 中的模型由更新版本的 CAMSE 生成：请升级 CAMSE。",
        )
    manifest = Manifest(**fields)
    if any(checksum(folder / name) != value for name, value in manifest.checksums.items()):
        raise ValueError("a checksum differs")
    device = pick_device()
    ensemble = Ensemble.load(folder, device)
    if len(manifest.diseases) != len(ensemble.frequency):
        raise ValueError("the diseases are not the model's")
    return Bundle(manifest, Ranker(manifest.diseases, ensemble, Evidence.load(folder, device)))
