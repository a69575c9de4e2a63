"""One zip file of everything in the data folder that cannot be built again."""

import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from app.workflows.bundles import Manifest
from app.workflows.home import (
    State,
    check_output,
    database_path,
    home,
    local_rules_path,
    models_path,
    scratch,
    state_path,
)
from app.workflows.storage import database
from app.workflows.versions import stored_folders
from clinical.errors import CamseError
from db.database import Database
from db.files import replacing

_MARK = b"CAMSE backup 1"


def _files() -> list[Path]:
    return [database_path(), state_path(), local_rules_path()]


def back_up(path: Path) -> None:
    """Safe while the page is running."""
    check_output(path, *_files())
    database()
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w") as archive,
        scratch() as folder,
    ):
        archive.comment = _MARK
        snapshot = folder / "snapshot"
        with (
            closing(sqlite3.connect(database_path())) as live,
            closing(sqlite3.connect(snapshot)) as copy,
        ):
            live.backup(copy)
        archive.write(snapshot, database_path().name, zipfile.ZIP_DEFLATED)
        models = [file for model in stored_folders() for file in model.iterdir()]
        for file in filter(Path.exists, [*_files()[1:], *models]):
            archive.write(file, file.relative_to(home()))


def restore(path: Path, *, replace: bool) -> None:
    """Nothing is touched until the whole backup has been unpacked and opened."""
    if not replace and (stored_folders() or _holds_predictions() or local_rules_path().exists()):
        raise CamseError(
            f"{home()} already holds data: add --replace to discard it for the backup's."
        )
    with scratch() as staging:
        unpacked, discarded = staging / "new", staging / "old"
        _unpack(path, unpacked)
        discarded.mkdir()
        models_path().mkdir(exist_ok=True)
        for folder in stored_folders():
            folder.rename(discarded / folder.name)
        for folder in unpacked.glob("models/*"):
            shutil.rmtree(models_path() / folder.name, ignore_errors=True)
            folder.rename(models_path() / folder.name)
        for file in _files():
            if (unpacked / file.name).exists():
                (unpacked / file.name).replace(file)
            else:
                file.unlink(missing_ok=True)


def _holds_predictions() -> bool:
    return database_path().exists() and bool(database().search(limit=1) or database().confirmed())


def _unpack(path: Path, folder: Path) -> None:
    if not path.is_file():
        raise CamseError(f"There is no file {path}: check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.comment != _MARK:
                raise zipfile.BadZipFile
            archive.extractall(folder)  # checks each CRC, and keeps every path inside `folder`
        if (saved := folder / state_path().name).exists():
            State.model_validate_json(saved.read_bytes())
    except (zipfile.BadZipFile, EOFError, ValueError, zlib.error):
        raise CamseError(
            f"{path} is not a whole backup: give a file that `camse backup` wrote."
        ) from None
    for entry in folder.rglob("*"):
        entry.chmod(0o700 if entry.is_dir() else 0o600)
    Database(folder / database_path().name)
    for model in folder.glob("models/*"):
        Manifest.load(model)
