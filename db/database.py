"""Every query on the database."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from sqlalchemy import ColumnElement, delete, or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from db.engine import explained, open_database
from db.schema import Base, Confirmed, Erased, Prediction

_SEARCHED = (
    Prediction.visit,
    Prediction.chief_complaint,
    Prediction.hpi,
    Prediction.top_diagnosis,
    Prediction.final_code,
    Prediction.final_full_code,
    Prediction.final_name,
)
_PAGE = 500


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = open_database(path)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with explained(self._path), Session(self._engine, expire_on_commit=False) as session:
            yield session

    def save(self, prediction: Prediction) -> int:
        """Its id. Saving a token again updates the visit and final diagnosis of the same row."""
        with self._session() as session:
            try:
                session.add(prediction)
                session.commit()
            except IntegrityError:
                session.rollback()
                same = select(Prediction).where(Prediction.token == prediction.token)
                saved = session.scalars(same).one()
                for column in ("visit", "final_code", "final_full_code", "final_name"):
                    setattr(saved, column, getattr(prediction, column))
                session.commit()
                return saved.id
            return prediction.id

    def search(self, text: str = "", *, limit: int, before: int | None = None) -> list[Prediction]:
        """The newest predictions that hold every word of `text` in a note, visit or diagnosis."""
        query = select(Prediction).order_by(Prediction.id.desc()).limit(limit)
        if before is not None:
            query = query.where(Prediction.id < before)
        for word in text.split():
            query = query.where(
                or_(*(field.contains(word, autoescape=True) for field in _SEARCHED))
            )
        with self._session() as session:
            return list(session.scalars(query))

    def stream(self, text: str = "") -> Iterator[Prediction]:
        """Every match of `search`, in pages, so that a long export does not lock out a save."""
        before = None
        while page := self.search(text, limit=_PAGE, before=before):
            yield from page
            before = page[-1].id

    def _delete(self, table: type[Base], condition: ColumnElement[bool]) -> bool:
        with self._session() as session:
            found = bool(session.scalar(select(select(table).where(condition).exists())))
            if found:  # otherwise no write lock is needed
                session.execute(delete(table).where(condition))
                session.commit()
            return found

    def delete(self, prediction_id: int) -> bool:
        return self._delete(Prediction, Prediction.id == prediction_id)

    def delete_before(self, moment: datetime) -> bool:
        return self._delete(Prediction, Prediction.saved_at < moment)

    def confirm(self, confirmed: Confirmed) -> None:
        """Confirming the same prediction again changes nothing."""
        with self._session() as session, suppress(IntegrityError):
            session.add(confirmed)
            session.commit()

    def confirmed(self, prediction_id: int | None = None) -> list[Confirmed]:
        query = select(Confirmed).order_by(Confirmed.id)
        if prediction_id is not None:
            query = query.where(Confirmed.prediction_id == prediction_id)
        with self._session() as session:
            return list(session.scalars(query))

    def delete_confirmed(self, confirmed_id: int) -> bool:
        return self._delete(Confirmed, Confirmed.id == confirmed_id)

    def mark_erased(self, record_id: str, text_keys: Iterable[str]) -> None:
        with self._session() as session:
            for key in text_keys:
                session.merge(Erased(record_id=record_id, text_key=key))
            session.commit()

    def erased(self) -> set[tuple[str, str]]:
        with self._session() as session:
            return {(row.record_id, row.text_key) for row in session.scalars(select(Erased))}
