"""A run's certificate: one page to print, which needs no other file."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from itertools import groupby
from typing import Any

import jinja2

from coilsight_service.grading.judging import percent
from coilsight_service.line.coil import Coil, Disposition, OnSide
from coilsight_service.line.config import Line

MAP_SIZE = 900, 130
MARK = 3  # the least size of a defect on the map. Those that fall on one mark are drawn once
LISTED = 25  # of the largest defects


def _map(coil: Coil, side: str) -> dict[str, Any]:
    def on_side(some: Sequence[OnSide]) -> list[Any]:
        return [one for one in some if (one.side or "") == side]

    defects, gaps, tracks, strip = on_side(coil.defects), on_side(coil.gaps), on_side(coil.tracks), on_side(coil.strip)
    across = [mm for one in strip or [*tracks, *gaps] for mm in (one.from_mm, one.to_mm) if mm is not None]
    length = max([coil.length_m or 0, *(one.to_m or 0 for one in (*gaps, *(() if coil.length_m else tracks)))])
    share = coil.coverage[side]
    about: dict[str, Any] = {"side": side, "count": len(defects), "gaps": len(gaps), "length": length}
    about["coverage"] = "unknown" if share is None else percent(share)
    if not (length and across and max(across) > min(across)):
        return about
    low, high = min(across), max(across)

    def box(from_m: float, to_m: float, from_mm: float, to_mm: float, step: int) -> tuple[int, ...]:
        x, right = (MAP_SIZE[0] * value / length for value in (from_m, to_m))
        y, bottom = (MAP_SIZE[1] * (high - value) / (high - low) for value in (to_mm, from_mm))
        return tuple(step * int(value / step) for value in (x, y, max(right - x, step), max(bottom - y, step)))

    marks = {
        box(one.position_m, one.position_m + one.length_mm / 1000, one.offset_mm, one.offset_mm + one.width_mm, MARK)
        for one in defects
        if None not in (one.position_m, one.length_mm, one.offset_mm, one.width_mm)
    }
    unseen = {
        box(one.from_m, one.to_m, one.from_mm or low, high if one.to_mm is None else one.to_mm, 1) for one in gaps
    }
    return about | {"low": low, "high": high, "marks": sorted(marks), "unseen": sorted(unseen)}


def _turning_points(coil: Coil) -> list[Disposition]:
    """Each review changes the reasons. Of the rules' decisions that differ only in those, the last is printed."""
    alike = groupby(coil.dispositions, lambda one: (one.decision, one.grade, one.overruled_by and one.id))
    return [list(group)[-1] for _, group in alike]


def _time(seconds: float | None) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC") if seconds else "–"


def to_certificate(coil: Coil) -> bytes:
    pages = jinja2.Environment(
        autoescape=True, trim_blocks=True, finalize=lambda value: "–" if value is None else value
    )
    pages.filters |= {
        "time": _time,
        "number": lambda value, digits=0: None if value is None else f"{value:,.{digits}f}",
    }
    template = pages.from_string((files(__package__) / "certificate.html").read_text("utf-8"))
    return template.render(
        coil=coil,
        line=Line.of_run(vars(coil)),
        size=MAP_SIZE,
        decisions=_turning_points(coil),
        maps=[_map(coil, side) for side in coil.coverage],
        counts=sorted(Counter((one.kind or "not named", one.side or "–") for one in coil.defects).items()),
        largest=sorted(coil.defects, key=lambda one: -(one.area_mm2 or one.area_px))[:LISTED],
    ).encode()
