"""A coil as a whole: its defects, its gaps, and what repeats."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coilsight_service.line.gaps import find_gaps
from coilsight_service.line.merging import merge, with_fade
from coilsight_service.line.periods import find_periods
from coilsight_service.storage.store import CoilStore
from coilsight_service.storage.tables import NO_PASS


@dataclass
class Run:
    pass_no: int | None
    side: str | None


@dataclass
class Track(Run):
    camera: str | None
    frames: int
    from_mm: float | None
    to_mm: float | None
    to_m: float | None


@dataclass
class Gap(Run):
    camera: str | None
    from_m: float
    to_m: float
    reason: str


@dataclass
class CoilDefect(Run):
    """`camera`, `frame_id`, `score` and `crop` are those of its worst part."""

    position_m: float | None
    offset_mm: float | None
    length_mm: float | None
    width_mm: float | None
    area_mm2: float | None
    area_px: int
    parts: int
    camera: str | None
    frame_id: str | None
    score: float
    crop: str | None
    period_m: float | None = None


@dataclass
class Repeat(Run):
    period_m: float
    roll_diameter_mm: float
    offset_mm: float
    count: int
    from_m: float
    to_m: float


@dataclass
class Coil:
    coil_id: str
    frames: int
    length_m: float | None
    tracks: list[Track]
    defects: list[CoilDefect]
    gaps: list[Gap]
    repeats: list[Repeat]


def run_of(row: Any) -> tuple[int | None, str | None]:
    return None if row.pass_no == NO_PASS else row.pass_no, row.side or None


def read_coil(store: CoilStore, coil_id: str) -> Coil | None:
    lengths, rows = store.lengths(coil_id), store.tracks(coil_id)
    if not (lengths or rows):
        return None
    coil = Coil(coil_id, sum(row.frames for row in rows), max(lengths.values(), default=None), [], [], [], [])
    for row in rows:
        stretches = (
            np.array(list(zip(*store.stretches(coil_id, row.pass_no, row.side, row.camera), strict=True)), float)
            .reshape(3, -1)
            .T
        )
        track = *run_of(row), row.camera or None
        to_m = float(np.nansum(stretches[:, :2], 1).max()) if len(stretches) else None
        coil.tracks.append(Track(*track, row.frames, row.from_mm, row.to_mm, to_m))
        coil.gaps += [Gap(*track, *gap) for gap in find_gaps(stretches, lengths.get(row.pass_no, lengths.get(NO_PASS)))]
    for pass_no, length_m in lengths.items():
        if not any(pass_no in (NO_PASS, row.pass_no) for row in rows):
            coil.gaps.append(Gap(None if pass_no == NO_PASS else pass_no, None, None, 0.0, length_m, "missed"))

    runs = defaultdict(list)
    for part in store.defects(coil_id):
        runs[part[:2]].append(part)
    for parts in runs.values():
        defects, repeats = _join(parts)
        coil.defects += defects
        coil.repeats += repeats
    return coil


def _join(parts: Sequence[Any]) -> tuple[list[CoilDefect], list[Repeat]]:
    """Of one side in one pass, in order along the coil."""
    run, columns = run_of(parts[0]), dict(zip(parts[0]._fields, zip(*parts, strict=True), strict=True))
    position, offset, length, width, area, area_px, score = (
        np.array(columns[name], float)
        for name in ("position_m", "offset_mm", "length_mm", "width_mm", "area_mm2", "area_px", "score")
    )
    labels = merge(with_fade(np.stack([1000 * position, 1000 * position + length, offset, offset + width], 1)))
    order = np.lexsort((-score, labels))
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    counts, worst = np.diff(starts, append=len(order)), order[starts]
    first, left = (np.minimum.reduceat(values[order], starts) for values in (position, offset))
    spans = [
        np.where(counts == 1, size[worst], np.maximum.reduceat((start + size)[order], starts) - least)
        for start, size, least in ((1000 * position, length, 1000 * first), (offset, width, left))
    ]
    measures = np.stack([first, left, *spans, np.add.reduceat(area[order], starts)], 1).round(6)
    known = np.where(np.isnan(measures), np.array(None), measures).tolist()
    pixels = np.add.reduceat(area_px[order], starts).astype(int).tolist()
    defects = [
        CoilDefect(
            *run,
            *numbers,
            area_sum,
            count,
            columns["camera"][at] or None,
            columns["frame_id"][at],
            columns["score"][at],
            columns["crop"][at],
        )  # type: ignore[call-arg]
        for numbers, area_sum, count, at in zip(known, pixels, counts.tolist(), worst.tolist(), strict=True)
    ]

    along, across, repeats = first + spans[0] / 2000, left + spans[1] / 2, []
    for period, members in find_periods(along, across):
        for member in members:
            defects[member].period_m = round(period, 4)
        lane, reach = (
            round(float(np.median(across[members])), 1),
            (float(along[members].min()), float(along[members].max())),
        )
        repeats.append(Repeat(*run, round(period, 4), round(1000 * period / np.pi, 1), lane, len(members), *reach))
    return [defects[at] for at in np.argsort(first, kind="stable")], repeats
