"""Saving predictions and finding them again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from db.engine import explained, open_database
from db.schema import Prediction

_SEARCHED = (
    Prediction.visit,
    Prediction.chief_complaint,
    Prediction.hpi,
    Prediction.top_diagnosis,
    Prediction.final_code,
    Prediction.final_name,
)
_PAGE = 500


class Predictions:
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
                saved.visit = prediction.visit
                saved.final_code, saved.final_name = prediction.final_code, prediction.final_name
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
