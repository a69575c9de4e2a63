"""Reading a hospital's own dictionary of diagnosis codes."""

import re
from pathlib import Path

from clinical.coding import split_code
from clinical.errors import CamseError
from db.tables import read_tables


def read_dictionary(path: Path) -> list[tuple[str, str]]:
    """(full code, name) pairs, from any table with both, or from lines of `code name`."""
    entries = []
    for _, rows in read_tables(path):
        for _, cells in rows:
            cells = [cell.strip() for cell in cells if cell.strip()]
            for at, cell in enumerate(cells):
                code, rest = split_code(cell)
                if code:
                    # In a list of `code name` lines, commas in a name were taken for separators.
                    names = (
                        ["，".join([rest, *cells[at + 1 :]])]
                        if rest
                        else cells[at + 1 :] + cells[:at]
                    )
                    entries += [
                        (code, name) for name in names if re.search("[\u4e00-\u9fff]", name)
                    ][:1]
                    break
    if not entries:
        raise CamseError(f"{path.name} lists no codes: each row needs an ICD-10 code and its name.")
    return entries
