"""A coil as CSV."""

import csv
import io
from dataclasses import fields

from coilsight_service.line.report import Coil, CoilDefect

COLUMNS = ["coil_id", "type", *(field.name for field in fields(CoilDefect) if field.name != "crop"), "reason"]


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def to_csv(coil: Coil) -> bytes:
    """A row for each defect, and one for each gap: a list of defects alone would pass unseen strip as good."""
    rows = [vars(defect) | {"type": "defect"} for defect in coil.defects]
    rows += [
        vars(gap) | {"type": "gap", "position_m": gap.from_m, "length_mm": round(1000 * (gap.to_m - gap.from_m), 3)}
        for gap in coil.gaps
    ]
    text = io.StringIO()
    cells = ([_as_text(coil.coil_id), *(_as_text(row.get(name)) for name in COLUMNS[1:])] for row in rows)
    csv.writer(text).writerows([COLUMNS, *cells])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel reads it in the local code page
