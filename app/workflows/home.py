"""The user's data folder: the database, trained models, and which model is active."""

import os
from pathlib import Path

from platformdirs import user_data_path

from clinical.errors import CamseError
from db.files import replacing, writing


def home() -> Path:
    chosen = os.environ.get("CAMSE_HOME")
    folder = Path(chosen).expanduser() if chosen else user_data_path("camse", appauthor=False)
    with writing(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


def database_path() -> Path:
    return home() / "camse.sqlite"


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse to write over a file that is being read, or over the database."""
    for other in (*inputs, database_path()):
        if path.resolve() == other.resolve():
            raise CamseError(f"Writing {path} would destroy what it holds: choose another file.")


def local_rules_path() -> Path:
    return home() / "red_flags.toml"


def model_folder(version: str) -> Path:
    return home() / "models" / version


def active_version() -> str | None:
    """None while the starter is active."""
    pointer = home() / "active"
    return (pointer.read_text("utf-8").strip() or None) if pointer.exists() else None


def set_active(version: str | None) -> None:
    with replacing(home() / "active") as draft:
        draft.write_text(version or "", "utf-8")
