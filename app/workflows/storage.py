"""The database as the workflows use it. SQLAlchemy is imported only once there is one."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from app.workflows.home import database_path, state
from clinical.diseases import Disease
from clinical.notes import Note, Origin, Record

if TYPE_CHECKING:
    from db.database import Database
    from db.schema import NoteColumns


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def database() -> "Database":
    """Opened, with predictions past the retention period deleted."""
    from db.database import Database

    opened = Database(database_path())
    if days := state().retention_days:
        opened.delete_before(now() - timedelta(days))
    return opened


def note_of(row: "NoteColumns") -> Note:
    return Note(row.chief_complaint, row.hpi, row.age, row.sex)


def evidence_id(confirmed: int) -> str:
    return f"{Origin.CONFIRMED}-{confirmed}"


def confirmed_records() -> list[tuple[Record, Disease]]:
    return [
        (
            Record(evidence_id(row.id), note_of(row), row.label, Origin.CONFIRMED),
            Disease(row.label, row.code, row.name),
        )
        for row in (database().confirmed() if database_path().exists() else [])
    ]


def erased_records() -> set[tuple[str, str]]:
    """Each one's id and text key."""
    return database().erased() if database_path().exists() else set()
