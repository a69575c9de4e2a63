"""The database's tables. A change here needs a migration in `db/migrations/versions`."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# Ids are cited from elsewhere, so one that was deleted must never be given out again.
_FRESH_IDS = {"sqlite_autoincrement": True}


class Base(DeclarativeBase):
    type_annotation_map = {str: Text}


class NoteColumns:
    chief_complaint: Mapped[str]
    hpi: Mapped[str]
    age: Mapped[str]
    sex: Mapped[str]


class Prediction(NoteColumns, Base):
    """A note, the result it was given, and what the clinician made of it."""

    __tablename__ = "predictions"
    __table_args__ = _FRESH_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(String(32), unique=True)  # makes a repeated save harmless
    saved_at: Mapped[datetime] = mapped_column(index=True)  # UTC
    visit: Mapped[str]
    model_version: Mapped[str]
    top_diagnosis: Mapped[str]  # code and name, for listing and searching
    final_code: Mapped[str | None]
    final_full_code: Mapped[str | None]  # from the hospital's dictionary
    final_name: Mapped[str | None]
    result: Mapped[dict[str, Any]] = mapped_column(JSON)  # cites its evidence by id alone


class Confirmed(NoteColumns, Base):
    """A de-identified note whose diagnosis a clinician confirmed: evidence, laid over a bundle."""

    __tablename__ = "confirmed"
    __table_args__ = _FRESH_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    prediction_id: Mapped[int | None] = mapped_column(
        ForeignKey("predictions.id", ondelete="SET NULL"), unique=True
    )
    label: Mapped[str]
    code: Mapped[str | None]
    name: Mapped[str]


class Erased(Base):
    """A record that was erased on request, and that no later training may bring back."""

    __tablename__ = "erased"

    record_id: Mapped[str] = mapped_column(primary_key=True)
    text_key: Mapped[str] = mapped_column(
        primary_key=True
    )  # a hash: another export may reuse the id
