"""Reading records from a UTF-8 CSV file."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from clinical.errors import CamseError
from clinical.notes import Note, Record
from clinical.text import clean

_TEXT = ("chief_complaint", "hpi")
_COLUMNS = ("id", "age", "sex", *_TEXT, "diagnosis")
_SEPARATORS = ",\t;|"
_TITLE_LINES = 20  # how far down the header may be


def read_records(path: Path, *, labelled: bool) -> Iterator[Record]:
    """Each row as typed. One with no id is called by its number among the rows.

    With `labelled`, the file must have a diagnosis column.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from _records(path, file, labelled)
    except OSError as error:
        raise CamseError(f"Cannot read {path} ({error.strerror}): check the path.") from error
    except UnicodeDecodeError:
        raise CamseError(f"{path} is not UTF-8 text: save it as “CSV UTF-8”.") from None


def _records(path: Path, lines: Iterator[str], labelled: bool) -> Iterator[Record]:
    top = list(islice(lines, _TITLE_LINES))
    header_line, separator, header = _header(path, top)
    if labelled and "diagnosis" not in header:
        raise CamseError(f"{path} has no diagnosis column: add one, headed “diagnosis”.")
    if repeated := [column for column in _COLUMNS if header.count(column) > 1]:
        raise CamseError(f"{path} has two columns headed “{repeated[0]}”: remove one.")
    rows = csv.reader(chain(top[header_line:], lines), delimiter=separator, strict=True)
    number = 0
    try:
        for cells in rows:
            if not any(cell.strip() for cell in cells) or _is_header(cells, header):
                continue
            if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells under {len(header)} headings")
            number += 1
            row = dict.fromkeys(_COLUMNS, "") | dict(
                zip(header, map(str.strip, cells), strict=False)
            )
            note = Note(row["chief_complaint"], row["hpi"], row["age"], row["sex"])
            yield Record(row["id"] or str(number), note, row["diagnosis"])
    except csv.Error as error:
        raise CamseError(
            f"Line {header_line + rows.line_num} of {path} is not a row of the table ({error}):"
            " correct its quotes and separators, or remove it."
        ) from None


def _headings(cells: list[str]) -> list[str]:
    known = {column.replace("_", ""): column for column in _COLUMNS}
    return [known.get(clean(cell).text.replace("_", "").replace("-", ""), "") for cell in cells]


def _is_header(cells: list[str], header: list[str]) -> bool:
    """Files that were joined end to end repeat their header."""
    return any(cell.strip().lower() == "hpi" or "_" in cell for cell in cells) and (
        _headings(cells) == header
    )


def _header(path: Path, top: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names a text column: its number, its separator and its columns."""
    for number, line in enumerate(top, 1):
        for separator in _SEPARATORS:
            header = _headings(line.replace('"', "").split(separator))
            if any(column in header for column in _TEXT):
                return number, separator, _headings(next(csv.reader([line], delimiter=separator)))
    raise CamseError(
        f"{path} has no text column: it must be a UTF-8 CSV file with a column headed"
        " “chief_complaint” or “hpi”."
    )
