"""A coil as CSV."""

import csv
import io

from coilsight_service.line.coil import Coil, Gap

# New columns go at the end, since a program may count them.
COLUMNS = [
    *("coil_id", "type", "pass_no", "side", "position_m", "offset_mm", "length_mm", "width_mm", "area_mm2", "area_px"),
    *("parts", "camera", "frame_id", "score", "period_m", "reason", "id", "kind", "edge_mm", "review"),
]


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _gap_row(gap: Gap) -> dict[str, object]:
    width_mm = None if gap.from_mm is None or gap.to_mm is None else round(gap.to_mm - gap.from_mm, 3)
    place = {"position_m": gap.from_m, "length_mm": round(1000 * (gap.to_m - gap.from_m), 3)}
    return vars(gap) | place | {"type": "gap", "offset_mm": gap.from_mm, "width_mm": width_mm}


def to_csv(coil: Coil) -> bytes:
    """A row for each find, gap and fault: a list of defects alone would pass unseen strip as good."""
    rows = [vars(defect) | {"type": "defect"} for defect in coil.defects]
    rows += [vars(mark) | {"type": "harmless"} for mark in coil.harmless]
    rows += [vars(mark) | {"type": "dismissed"} for mark in coil.dismissed]
    rows += map(_gap_row, coil.gaps)
    rows += [
        vars(fault) | {"type": "fault", "position_m": fault.from_m, "reason": fault.message} for fault in coil.faults
    ]
    text = io.StringIO()
    cells = ([_as_text(coil.coil_id), *(_as_text(row.get(name)) for name in COLUMNS[1:])] for row in rows)
    csv.writer(text).writerows([COLUMNS, *cells])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel reads it in the local code page
