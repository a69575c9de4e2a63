"""Saved predictions: saving, reopening and exporting them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from app.workflows.erasing import withdraw
from app.workflows.home import check_output, scratch
from app.workflows.results import TABLE_COLUMNS, Result, as_row
from app.workflows.storage import database, note_of, now
from clinical.diseases import Disease
from clinical.notes import Note
from clinical.redaction import deidentified, without_conclusion
from db.export import Columns, write_table
from db.schema import Confirmed, Prediction

_SAVED = 10  # places of the ranking, or its differential if that is longer
_COPIED = (
    "visit",
    "age",
    "sex",
    "chief_complaint",
    "hpi",
    "final_code",
    "final_full_code",
    "final_name",
)
_COLUMNS = {"id": int, "saved_at": str, **dict.fromkeys(_COPIED, str), **TABLE_COLUMNS}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the clinician adds to a result."""

    disease: Disease | None = None
    full_code: tuple[str, str] | None = None  # and its name
    visit: str = ""
    as_evidence: bool = False


def save(token: str, note: Note, result: Result, verdict: Verdict) -> int:
    """The row's id. Other patients' text is not copied: evidence is cited by its id."""
    kept = [d for place, d in enumerate(result.diagnoses) if place < _SAVED or d.in_differential]
    result = result.model_copy(update={"diagnoses": kept})
    evidence_text = {"diagnoses": {"__all__": {"evidence": {"__all__": {"text"}}}}}
    final, full = verdict.disease, verdict.full_code
    prediction = Prediction(
        token=token,
        saved_at=now(),
        visit=verdict.visit.strip(),
        **asdict(note),
        model_version=result.model_version,
        top_diagnosis=result.diagnoses[0].title,
        final_code=final.code if final else None,
        final_full_code=full[0] if full else None,
        final_name=full[1] if full else final.name if final else None,
        result=result.model_dump(mode="json", exclude=evidence_text),
    )
    opened = database()
    number = opened.save(prediction)
    wanted = final if verdict.as_evidence else None
    if any(not wanted or row.label != wanted.label for row in opened.confirmed(number)):
        withdraw(number)
    if wanted:
        shared = without_conclusion(deidentified(note))
        opened.confirm(
            Confirmed(
                prediction_id=number,
                **asdict(shared),
                label=wanted.label,
                code=wanted.code,
                name=wanted.name,
            )
        )
    return number


def reopen(prediction: Prediction) -> tuple[Note, Result]:
    return note_of(prediction), Result(**prediction.result)


def local_time(prediction: Prediction) -> datetime:
    return prediction.saved_at.replace(tzinfo=UTC).astimezone()


def export(path: Path, search: str = "") -> None:
    check_output(path)
    write_table(path, _COLUMNS, map(_row, database().stream(search)))


def export_bytes(suffix: str, search: str) -> bytes:
    return table_bytes(suffix, _COLUMNS, map(_row, database().stream(search)))


def table_bytes(suffix: str, columns: Columns, rows: Iterable[Mapping[str, Any]]) -> bytes:
    """For a download."""
    with scratch() as folder:
        write_table(folder / f"table{suffix}", columns, rows)
        return (folder / f"table{suffix}").read_bytes()


def _row(prediction: Prediction) -> Mapping[str, Any]:
    return {
        "id": prediction.id,
        "saved_at": local_time(prediction).isoformat(timespec="seconds"),
        **{column: getattr(prediction, column) for column in _COPIED},
        **as_row(reopen(prediction)[1]),
    }
