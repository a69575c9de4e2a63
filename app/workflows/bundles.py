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

import torch
from pydantic import BaseModel
from safetensors import SafetensorError

from app.workflows.evaluate import Evaluation
from app.workflows.ranking import Ranker
from app.workflows.survey import text_key
from clinical.diseases import Disease
from clinical.errors import CamseError
from clinical.notes import Origin, Record
from db.files import flush, writing
from model.batches import pick_device
from model.ensemble import Ensemble
from neighbors.evidence import Encoded, Evidence, load_records

FORMAT = 1
_MANIFEST = "bundle.json"


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: str
    records: dict[Origin, int] = {}  # that it learnt from
    diseases: list[Disease]
    full_codes: dict[str, list[tuple[str, str]]] = {}  # the hospital's, with names, by code
    evaluation: Evaluation | None = None  # on the held-out records, before the final pass
    held_out: dict[str, int] = {}  # by `text_key`: the true diagnosis's rank before the final pass
    checksums: dict[str, str] = {}  # SHA-256 of the other files

    @property
    def notice(self) -> str:
        """The phrase that says how far to trust this model."""
        if Origin.STARTER not in self.records:
            return "notice"
        return "starter_notice" if len(self.records) == 1 else "mixed_notice"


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
        bundle.ranker.evidence.stored.save(draft)
        _seal(draft, bundle.manifest)
        if folder.exists():
            folder.rmdir()  # only an empty one; Windows will not rename over it
        draft.rename(folder)


def _seal(draft: Path, manifest: Manifest) -> None:
    checksums = {path.name: checksum(path) for path in sorted(draft.iterdir())}
    sealed = manifest.model_copy(update={"checksums": checksums})
    (draft / _MANIFEST).write_text(sealed.model_dump_json(), "utf-8")
    for path in draft.iterdir():
        path.chmod(0o600)
        flush(path)


def _set_aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.old")


def remove_records(folder: Path, record_id: str) -> list[Record]:
    """Write the bundle again without the records of that id, and return them."""

    def erased(record: Record) -> bool:
        return record.id == record_id and record.origin != Origin.STARTER

    manifest = load_manifest(folder)
    shutil.rmtree(_set_aside(folder), ignore_errors=True)
    with _reading(folder):
        removed = list(filter(erased, load_records(folder)))
        if not removed:
            return []
        _verify(folder, manifest)
        stored = Encoded.load(folder, torch.device("cpu"))
    stored = stored.select([row for row, record in enumerate(stored.records) if not erased(record)])
    if not stored.records:
        raise CamseError(f"Every record in {folder} has the id {record_id}: delete that folder.")
    keys = {text_key(record.note) for record in removed}
    held_out = {key: rank for key, rank in manifest.held_out.items() if key not in keys}
    with _draft(folder) as draft:
        stored.save(draft)
        for name in manifest.checksums.keys() - {path.name for path in draft.iterdir()}:
            shutil.copyfile(folder / name, draft / name)
        _seal(draft, manifest.model_copy(update={"held_out": held_out}))
        folder.rename(_set_aside(folder))
        draft.rename(folder)
        shutil.rmtree(_set_aside(folder))
    return removed


def exists(folder: Path) -> bool:
    if not folder.exists() and folder.name and _set_aside(folder).exists():
        _set_aside(folder).rename(folder)  # a rewrite was killed between its two renames
    return (folder / _MANIFEST).exists()


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise CamseError(f"Cannot read the model in {folder}: check its permissions.") from error
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise CamseError(
            f"The model in {folder} is damaged: copy it again, or train a new one.",
            chinese=f"{folder} 中的模型已损坏：请重新复制，或重新训练。",
        ) from error


def load_manifest(folder: Path) -> Manifest:
    with _reading(folder):
        if not exists(folder):
            raise CamseError(
                f"There is no model in {folder}: give a folder that `camse train` wrote.",
                chinese=f"{folder} 中没有模型：请指定由 camse train 生成的文件夹。",
            )
        fields = json.loads((folder / _MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise CamseError(
                f"The model in {folder} was written by a newer CAMSE: upgrade CAMSE to use it.",
                chinese=f"{folder} 中的模型由更新版本的 CAMSE 生成：请升级 CAMSE。",
            )
        return Manifest(**fields)


def _verify(folder: Path, manifest: Manifest) -> None:
    for name, expected in manifest.checksums.items():
        if Path(name).name != name or checksum(folder / name) != expected:
            raise ValueError(f"{name} is not as it was written")


def load(folder: Path) -> Bundle:
    manifest = load_manifest(folder)
    with _reading(folder):
        _verify(folder, manifest)
        device = pick_device()
        ensemble = Ensemble.load(folder, device)
        if len(manifest.diseases) != len(ensemble.frequency):
            raise ValueError("the diseases are not the model's")
        evidence = Evidence(Encoded.load(folder, device), len(manifest.diseases))
    return Bundle(manifest, Ranker(manifest.diseases, ensemble, evidence))
