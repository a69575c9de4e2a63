"""Saved predictions: saving, reopening and exporting them."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from app.workflows.home import check_output, database_path, home
from app.workflows.results import TABLE_COLUMNS, Result, as_row
from clinical.diseases import Disease
from clinical.notes import Note
from db.export import write_table
from db.predictions import Predictions
from db.schema import Prediction

_SAVED = 10  # places of the ranking, or its differential if that is longer
_COPIED = ("visit", "age", "sex", "chief_complaint", "hpi", "final_code", "final_name")
_COLUMNS = {"id": int, "saved_at": str, **dict.fromkeys(_COPIED, str), **TABLE_COLUMNS}


def predictions() -> Predictions:
    return Predictions(database_path())


def save(token: str, note: Note, result: Result, *, final: Disease | None, visit: str) -> int:
    """The row's id. Other patients' text is not copied: evidence is cited by its id."""
    kept = [d for place, d in enumerate(result.diagnoses) if place < _SAVED or d.in_differential]
    result = result.model_copy(update={"diagnoses": kept})
    evidence_text = {"diagnoses": {"__all__": {"evidence": {"__all__": {"text"}}}}}
    prediction = Prediction(
        token=token,
        saved_at=datetime.now(UTC).replace(tzinfo=None),
        visit=visit.strip(),
        chief_complaint=note.chief_complaint,
        hpi=note.hpi,
        age=note.age,
        sex=note.sex,
        model_version=result.model_version,
        top_diagnosis=result.diagnoses[0].title,
        final_code=final.code if final else None,
        final_name=final.name if final else None,
        result=result.model_dump(mode="json", exclude=evidence_text),
    )
    return predictions().save(prediction)


def reopen(prediction: Prediction) -> tuple[Note, Result]:
    note = Note(prediction.chief_complaint, prediction.hpi, prediction.age, prediction.sex)
    return note, Result(**prediction.result)


def local_time(prediction: Prediction) -> datetime:
    return prediction.saved_at.replace(tzinfo=UTC).astimezone()


def export(path: Path, search: str = "") -> None:
    check_output(path)
    write_table(path, _COLUMNS, map(_row, predictions().stream(search)))


def export_bytes(suffix: str, search: str) -> bytes:
    """For a download. The draft stays in the data folder, which is private."""
    with TemporaryDirectory(dir=home()) as folder:
        path = Path(folder, f"export{suffix}")
        export(path, search)
        return path.read_bytes()


def _row(prediction: Prediction) -> Mapping[str, Any]:
    return {
        "id": prediction.id,
        "saved_at": local_time(prediction).isoformat(timespec="seconds"),
        **{column: getattr(prediction, column) for column in _COPIED},
        **as_row(reopen(prediction)[1]),
    }
