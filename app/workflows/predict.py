"""Diagnosing a file of notes into another file."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from app.workflows.diagnose import Diagnoser
from app.workflows.home import check_output
from app.workflows.ranking import Report
from app.workflows.results import TABLE_COLUMNS, as_row
from clinical.errors import CamseError
from clinical.notes import Note, Record
from db.export import write_table
from db.records import read_records

_CHUNK = 256


def predict(diagnoser: Diagnoser, source: Path, out: Path, report: Report) -> int:
    """One result a note, in order. Nothing is written unless every note can be diagnosed."""
    check_output(out, source)
    # A first pass, so that a bad last row does not cost the whole run.
    total = sum(bool(_checked(record, source)) for record in read_records(source, labelled=False))
    whole = out.suffix.lower() == ".jsonl"

    def rows() -> Iterator[Mapping[str, Any]]:
        records = read_records(source, labelled=False)
        done = 0
        while chunk := list(islice(records, _CHUNK)):
            results = diagnoser.diagnose_all([_checked(record, source) for record in chunk])
            for record, result in zip(chunk, results, strict=True):
                yield {"id": record.id, **(result.model_dump() if whole else as_row(result))}
            done += len(chunk)
            report("notes", done / total)

    write_table(out, {"id": str, **TABLE_COLUMNS}, rows())
    return total


def _checked(record: Record, source: Path) -> Note:
    try:
        return record.note.checked()
    except CamseError as error:
        raise CamseError(f"Record {record.id} of {source}: {error}") from None
