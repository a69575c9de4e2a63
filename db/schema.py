"""The database's tables. A change here needs a migration in `db/migrations/versions`."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Prediction(Base):
    """A note, the result it was given, and what the clinician made of it."""

    __tablename__ = "predictions"

    id: Mapped[int] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(String(32), unique=True)  # makes a repeated save harmless
    saved_at: Mapped[datetime]  # UTC
    visit: Mapped[str] = mapped_column(Text)
    chief_complaint: Mapped[str] = mapped_column(Text)
    hpi: Mapped[str] = mapped_column(Text)
    age: Mapped[str] = mapped_column(Text)
    sex: Mapped[str] = mapped_column(Text)
    model_version: Mapped[str] = mapped_column(Text)
    top_diagnosis: Mapped[str] = mapped_column(Text)  # code and name, for listing and searching
    final_code: Mapped[str | None] = mapped_column(Text)
    final_name: Mapped[str | None] = mapped_column(Text)
    result: Mapped[dict[str, Any]] = mapped_column(JSON)  # cites its evidence by id alone
