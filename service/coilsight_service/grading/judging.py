"""Gives an ended run its grade. Whatever is not known of a defect, or of the strip, counts against the coil."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from coilsight.inspection.kinds import UNKNOWN
from coilsight_service.grading.rules import Grade, Limit
from coilsight_service.line.coil import DOWNGRADE, HOLD, RELEASE, Coil, Disposition, Evidence, Gap
from coilsight_service.line.config import Line

NAMED_IN_WORDS, MAX_EVIDENCE = 5, 100  # of the defects that break one limit, the largest
ROUNDING = 1e-9
Span = tuple[float, float]
Reason = tuple[str, Evidence]


class _Defects:
    """As columns. A comparison with an unknown value is false, so each condition says which defects it leaves out."""

    def __init__(self, coil: Coil, body: Span) -> None:
        self.all = rows = [*coil.defects, *coil.harmless]
        measures = attrgetter("area_mm2", "length_mm", "width_mm", "position_m", "edge_mm", "period_m")
        columns = np.array(list(map(measures, rows)), float).reshape(-1, 6).T
        self.area, self.length, self.width, self.start, self.edge, period = columns
        self.repeats = period > 0
        self.stop = self.start + self.length / 1000
        self.kind = np.array([(one.kind or UNKNOWN).casefold() for one in rows], object)
        self.side = np.array([one.side or "" for one in rows], object)
        self.harmless = np.arange(len(rows)) >= len(coil.defects)
        # An encoder that stuck in the head may have put defects there from further on.
        doubted = np.zeros(len(rows), bool)
        for fault in (one for one in coil.faults if one.kind.startswith("encoder")):
            doubted |= self.start >= fault.from_m
        head, tail = (body[0] > 0) & (self.stop <= body[0]), (body[1] < (coil.length_m or 0)) & (self.start >= body[1])
        self.scrap = (head | tail) & ~doubted

    def counted(self, limit: Limit) -> NDArray[np.intp]:
        out = self.scrap.copy()
        if limit.kinds:
            named = np.isin(self.kind, [kind.casefold() for kind in limit.kinds])
            out |= ~(named | (self.kind == UNKNOWN))
        else:
            out |= self.harmless
        if limit.sides:
            out |= ~np.isin(self.side, [*limit.sides, ""])
        sizes = (self.area, limit.min_area_mm2), (self.length, limit.min_length_mm), (self.width, limit.min_width_mm)
        for values, least in sizes:
            out |= values < (least or 0)
        if limit.within_edge_mm is not None:
            out |= self.edge > limit.within_edge_mm
        if limit.beyond_edge_mm is not None:
            out |= self.edge + self.width <= limit.beyond_edge_mm
        if limit.repeating is not None:
            out |= self.repeats != limit.repeating
        return np.flatnonzero(~out)

    def densest(self, counted: NDArray[np.intp], within_m: float) -> NDArray[np.intp]:
        """The most that any stretch of that length touches."""
        start, stop = self.start[counted], np.fmax(self.stop[counted], self.start[counted])
        placed = ~np.isnan(start)
        if not placed.any():
            return counted
        starts, stops = np.sort(start[placed]), np.sort(stop[placed])
        begins = stops[(np.searchsorted(starts, stops + within_m) - np.searchsorted(stops, stops)).argmax()]
        return np.extract(~((stop < begins) | (start >= begins + within_m)), counted)

    def breach(self, limit: Limit) -> Reason | None:
        counted = self.counted(limit)
        if limit.within_m and len(counted) > limit.max_count:
            counted = self.densest(counted, limit.within_m)
        if len(counted) <= limit.max_count:
            return None
        largest = [self.all[at] for at in counted[np.argsort(-self.area[counted], kind="stable")[:MAX_EVIDENCE]]]
        named = [
            f"#{one.id}"
            + (f" {one.kind}" if one.kind else "")
            + ("" if one.position_m is None else f" at {one.position_m:.2f} m")
            for one in largest[:NAMED_IN_WORDS]
        ]
        more = f" and {len(counted) - len(named):,} more" if len(counted) > len(named) else ""
        count = "1 defect breaks" if len(counted) == 1 else f"{len(counted):,} defects break"
        return f"{count} the limit ({limit}): {', '.join(named)}{more}", Evidence([one.id for one in largest])


def _longest_gap(gaps: Sequence[Gap], body: Span) -> Span:
    """Gaps that follow each other at any one place across the strip are one, whatever their reasons."""
    boxes = np.array([(one.from_m, one.to_m, one.from_mm, one.to_mm) for one in gaps], float).reshape(-1, 4)
    boxes = boxes[np.argsort(boxes[:, 0])]
    along, longest = boxes[:, :2].clip(*body), (0.0, 0.0)
    low, high = np.nan_to_num(boxes[:, 2], nan=-1e9), np.nan_to_num(boxes[:, 3], nan=1e9)
    for left, right in pairwise(np.unique([low, high])):
        if len(own := along[(low <= left) & (high >= right)]):
            reached = np.maximum.accumulate(own[:, 1])
            firsts = np.flatnonzero(np.append(True, own[1:, 0] > reached[:-1] + ROUNDING))
            spans = np.stack([own[firsts, 0], np.maximum.reduceat(own[:, 1], firsts)], 1)
            longest = max(longest, tuple(spans[np.diff(spans).argmax()].tolist()), key=lambda one: one[1] - one[0])
    return longest


def _coverage(coil: Coil, side: str, gaps: Sequence[Gap], body: Span) -> float | None:
    """Of what is left when the scrap has been cut off."""
    share, strip = coil.coverage.get(side), next((one for one in coil.strip if (one.side or "") == side), None)
    length = max([coil.length_m or 0, *(gap.to_m for gap in gaps)])
    if share is None or strip is None:
        return share
    in_scrap = sum(
        (gap.to_mm - gap.from_mm) * (gap.to_m - gap.from_m - max(0, min(gap.to_m, body[1]) - max(gap.from_m, body[0])))
        for gap in gaps
        if gap.from_mm is not None and gap.to_mm is not None
    )
    missing_m = (1 - share) * length - in_scrap / max(strip.to_mm - strip.from_mm, coil.width_mm or 0)
    return min(1.0, max(0.0, round(1 - missing_m / (min(body[1], length) - body[0]), 7)))


def percent(share: float) -> str:
    """Rounded down, so that 100% always means all."""
    return f"{math.floor(10_000 * share + ROUNDING) / 100:g}%"


def _unseen(grade: Grade, side: str, share: float | None, gap: Span) -> Iterator[Reason]:
    name = f"side {side}" if side else "the strip"
    if share is None:
        yield f"the coverage of {name} is unknown: see the run's gaps and faults", Evidence([], side)
    elif share < grade.min_coverage:
        seen = f"{percent(share)} of {name} was inspected"
        yield f"{seen}, under min_coverage {grade.min_coverage:g}", Evidence([], side, *gap)
    if grade.max_gap_m is not None and gap[1] - gap[0] > grade.max_gap_m + ROUNDING:
        where = f"{name} has a gap from {gap[0]:.2f} to {gap[1]:.2f} m"
        yield f"{where}, longer than max_gap_m {grade.max_gap_m:g}", Evidence([], side, *gap)


def held(reason: str) -> Disposition:
    return Disposition(HOLD, None, [reason], [Evidence([])])


def judge(coil: Coil, line: Line) -> Disposition:
    names, length = line.grade_names, coil.length_m or 0
    if coil.grade is not None and coil.grade not in names:
        return held(f"The ordered grade {coil.grade} is not among the run's rules.")
    if line.scrap_head_m + line.scrap_tail_m >= length:
        return held("Nothing is left of the coil after its scrap.")
    # Strip that ran on beyond the stated length is judged too, unless the tail is scrap.
    body = line.scrap_head_m, length - line.scrap_tail_m if line.scrap_tail_m else math.inf
    sides = {}
    for side in dict.fromkeys(camera.side for camera in line.cameras) or coil.coverage or [""]:
        gaps = [gap for gap in coil.gaps if (gap.side or "") == side]
        whole = not (line.scrap_head_m or line.scrap_tail_m)
        sides[side] = coil.coverage.get(side) if whole else _coverage(coil, side, gaps, body), _longest_gap(gaps, body)

    defects, ordered = _Defects(coil, body), names.index(coil.grade or names[0])
    verdict = Disposition(HOLD, None, [], [])
    for rank, grade in enumerate(line.grades):
        reasons = [reason for side, seen in sides.items() for reason in _unseen(grade, side, *seen)]
        reasons += filter(None, map(defects.breach, grade.limits))
        if not reasons:
            verdict.decision, verdict.grade = RELEASE if rank <= ordered else DOWNGRADE, grade.name
            break
        if rank >= ordered:
            verdict.reasons += [f"Not grade {grade.name}: {words}." for words, _ in reasons]
            verdict.evidence += [evidence for _, evidence in reasons]
    return verdict
