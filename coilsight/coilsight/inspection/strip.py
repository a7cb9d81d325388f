"""Decides which parts of a frame are strip, which are background, and which cannot be told.

Nothing is left out on the frame's own word. Darkness is background only where the line, or failing that the recipe's
good frames, say that it may be. Other darkness is left out too, but the frame is then never `ok`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection import darkness
from coilsight.inspection.decision import Objection
from coilsight.inspection.edges import (
    MAX_BANDS,
    MIN_ROWS,
    NOISE_FLOOR,
    STEP_PX,
    Edge,
    Floats,
    bands_of,
    find_edge,
    tears,
)
from coilsight.inspection.exposure import ROWS_SAMPLED, SATURATED_LEVEL
from coilsight.inspection.rim import Warp, rim_of
from coilsight.inspection.tiling import SPOT_STRIDE, Map, cells

MIN_SLIVER_PX = 6  # less strip than this inside the edge is judged by its outline alone
EVEN_LIGHT = 1.4  # a frame whose columns differ by less than this factor has neither an edge nor a shadow
HOW_TO_DECLARE = (
    "check the lamp. If the strip ends there, declare it: give the recipe its mm_per_px_across, and send offset_mm "
    "with strip_from_mm and strip_to_mm, or start the coil with its width_mm under a line file with centre_mm"
)


@dataclass(frozen=True)
class Margin:
    """What is known of one side of a frame, in columns from that side's border."""

    may_be_dark: float = 0  # up to here, darkness is background
    no_strip: float = 0  # up to here, the line says that there is no strip
    declared: bool = False


@dataclass(frozen=True)
class Surroundings:
    """What a recipe knows of its frames, apart from the surface."""

    ignored: Sequence[tuple[int, int]] = ()
    min_background_px: int | None = 0  # an undeclared border under this width is surface. With None, any is
    edge_depth_px: int = 6
    darkest: float = 0  # no good strip is as dark as this
    usual: float = 0  # its usual brightness


@dataclass(frozen=True)
class Side:
    """An edge that was found."""

    edge: Edge
    way: int  # 1 for a left edge and -1 for a right one: the step that turns the frame as `edge` has it
    explained: bool  # whether what lies beyond it is known to be background
    tears: Floats | None  # see edges.tears. The border of unexplained darkness may have any shape

    def column(self, width: int) -> float:
        return self.edge.column if self.way == 1 else round(width - self.edge.column, 1)


@dataclass(frozen=True)
class Strip:
    pixels: Pixels  # what the networks are shown
    rows: tuple[range, ...]  # those to show, each starting on the lattice of spots
    columns: tuple[range, ...]
    seen: tuple[range, ...]  # the frame's columns that those stand for
    warps: tuple[Warp, ...] = ()
    left: Side | None = None  # None where the strip runs out of the frame
    right: Side | None = None
    objections: tuple[Objection, ...] = ()
    beside: bool = False  # whether the line says that the frame need show no strip, and it shows none

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.left, self.right) if side]

    @property
    def torn(self) -> bool:
        return any(side.tears is not None for side in self.sides)

    def in_frame(self, values: Map, stride: int, level: float) -> Map:
        """The networks' spots or map, moved back to the frame's own columns, and raised over `level` on tears.

        So a tear is outlined like any other defect.
        """
        if not (self.warps or self.torn):
            return values
        values, width = values.copy(), self.pixels.shape[1]
        for warp in self.warps:
            warp.undo(values, stride, width)
        for side in self.sides:
            if side.tears is not None:
                rows, columns = np.nonzero(side.tears)
                across = columns + side.edge.first if side.way == 1 else width - 1 - columns - side.edge.first
                np.maximum.at(values, (rows // stride, across // stride), level * side.tears[rows, columns])
        return values


def find_strip(pixels: Pixels, margins: tuple[Margin, Margin], known: Surroundings) -> Strip:
    height, width = pixels.shape
    if max(margin.no_strip for margin in margins) >= width:
        return Strip(pixels, (), (), (), beside=True)
    sample = pixels[:: max(1, height // ROWS_SAMPLED)]
    small = height < MIN_ROWS or width < 2 * STEP_PX
    expects_edge = margins[0].may_be_dark > 0 or margins[1].may_be_dark > 0
    if not known.ignored and (small or (not expects_edge and _evenly_lit(sample, known.darkest))):
        return Strip(pixels, (range(height),), (range(width),), (range(width),))

    wanted = np.ones(width, bool)
    for start, stop in known.ignored:
        wanted[start:stop] = False
    if small or not wanted.any():
        return _straightened(pixels, np.ones(height, bool), wanted, [None, None], [], known)
    bands = bands_of(pixels)
    sides = [_side(pixels, bands, wanted, way, margin, known) for way, margin in zip((1, -1), margins, strict=True)]
    if not any(sides) and _only_background(bands[:, wanted], margins, width, known):
        return Strip(pixels, (), (), (), beside=True)

    unlit = np.zeros(width, bool)
    for way, side, margin in zip((1, -1), sides, margins, strict=True):
        own, skipped = wanted[::way], int(wanted[::way].argmax())
        if side:
            own[: round(float(side.edge.line.min()))] = False
        elif known.min_background_px is not None:
            shadow = darkness.shadow_px(bands[:, ::way][:, skipped:], known.usual)
            unlit[::way][skipped : skipped + shadow] = shadow > (0 if margin.declared else known.min_background_px)
    rows = np.ones(height, bool)
    inner = wanted.copy()
    for side in filter(None, sides):
        inner[:: side.way][: math.ceil(side.edge.reach) + STEP_PX] = False
    if known.min_background_px is not None and inner.any():
        unlit[inner] |= darkness.unseen(bands.compress(inner, 1), known.darkest)
        rows = _lit_rows(pixels, sample, inner & ~unlit, known.darkest)

    objections = [_dark_beyond(side, margins[side.way < 0], width) for side in sides if side and not side.explained]
    for band in darkness.runs(unlit & wanted)[:1]:
        at_side = band.start == wanted.argmax() or band.stop == width - wanted[::-1].argmax()
        advice = (
            HOW_TO_DECLARE if at_side and not margins[band.start > int(wanted.argmax())].declared else "check the lamp"
        )
        objections.append(Objection(f"columns {band.start} to {band.stop} are too dark or blinded: {advice}"))
    for band in darkness.runs(~rows)[:1]:
        objections.append(Objection(f"rows {band.start} to {band.stop} are too dark or blinded: check the lamp"))
    return _straightened(pixels, rows, wanted & ~unlit, sides, objections, known)


def _evenly_lit(sample: Pixels, darkest: float) -> bool:
    """A quick test that most frames pass."""
    # In blocks of columns, so that a fine pattern along the strip does not count.
    blocks = cv2.reduce(sample, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0, : sample.shape[1] // 4 * 4].reshape(-1, 4)
    low, high = cv2.minMaxLoc(cv2.reduce(blocks.astype(np.float32), 1, cv2.REDUCE_AVG))[:2]
    return bool(high < min(EVEN_LIGHT * low, SATURATED_LEVEL * len(sample))) and _rows_are_lit(sample, darkest)


def _rows_are_lit(sample: Pixels, darkest: float) -> bool:
    low, high = cv2.minMaxLoc(cv2.reduce(sample, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S))[:2]
    return bool(darkest <= low / sample.shape[1] and high / sample.shape[1] < SATURATED_LEVEL)


def _lit_rows(pixels: Pixels, sample: Pixels, columns: NDArray[np.bool_], darkest: float) -> NDArray[np.bool_]:
    if not columns.any() or _rows_are_lit(sample.compress(columns, 1), darkest):
        return np.ones(len(pixels), bool)
    return ~darkness.unseen(
        cv2.resize(pixels.compress(columns, 1), (MAX_BANDS, len(pixels)), interpolation=cv2.INTER_AREA).T, darkest
    )


def _side(
    pixels: Pixels, bands: Pixels, wanted: NDArray[np.bool_], way: int, margin: Margin, known: Surroundings
) -> Side | None:
    if known.min_background_px is None and not margin.declared:
        return None
    ignored = int(wanted[::way].argmax())
    # First past whatever stands beside the strip. The line may also be wrong, and the strip wider than it says.
    for skipped in dict.fromkeys((max(ignored, int(margin.no_strip) - 2 * STEP_PX), ignored)):
        edge = find_edge(pixels[:, ::way], bands[:, ::way], skipped, may_leave_view=margin.may_be_dark > skipped)
        if edge and edge.reach <= margin.may_be_dark:
            return Side(edge, way, explained=True, tears=tears(edge, known.edge_depth_px))
        if edge and edge.in_view.all() and (margin.declared or edge.reach >= (known.min_background_px or 0)):
            return Side(edge, way, explained=False, tears=None)
    return None


def _only_background(bands: Pixels, margins: tuple[Margin, Margin], width: int, known: Surroundings) -> bool:
    """Whether the strip has wandered out of a view that it may leave."""
    may_leave = any(margin.declared and margin.may_be_dark >= width for margin in margins)
    return may_leave and float(bands.mean(0).max()) < max(known.darkest, NOISE_FLOOR)


def _dark_beyond(side: Side, margin: Margin, width: int) -> Objection:
    where = f"the frame is dark {'left' if side.way == 1 else 'right'} of column {side.column(width):.0f}"
    if margin.declared:
        return Objection(f"{where}, where the line says that there is strip: check the lamp, the width and wander_mm")
    return Objection(f"{where}, where the recipe's good frames showed strip: {HOW_TO_DECLARE}")


def _straightened(
    frame: Pixels,
    rows: NDArray[np.bool_],
    seen: NDArray[np.bool_],
    sides: list[Side | None],
    objections: list[Objection],
    known: Surroundings,
) -> Strip:
    """Gives each part of the strip straight borders, the left one on the lattice of spots."""
    (height, width), pixels = frame.shape, frame
    columns: list[range] = []
    parts: list[range] = []
    warps: list[Warp] = []
    for part in darkness.runs(seen):
        # For each end of the part: where the networks' view begins in each row, counted from the border at that end.
        lines = [np.full(height, part.start, np.float32), np.full(height, width - part.stop, np.float32)]
        gains: list[Floats | None] = [None, None]
        for end, side in enumerate(sides):
            if side and lines[end][0] <= side.edge.reach:
                line, gains[end] = rim_of(side.edge, known.edge_depth_px)
                lines[end] = np.maximum(line, lines[end])
        if any(gain is not None for gain in gains):
            wide = width - lines[0] - lines[1] >= MIN_SLIVER_PX
            if not wide.any():
                continue
            if np.count_nonzero(seen) == len(part):
                rows = rows & wide
        start, stop = (round(float(line[rows].mean() if rows.any() else line[0])) for line in lines)
        start, stop = start // SPOT_STRIDE * SPOT_STRIDE, width - stop
        if columns and start < columns[-1].stop:
            start += SPOT_STRIDE
        if start >= stop:
            continue
        columns.append(range(start, stop))
        parts.append(part)
        # The left end is stretched first, and the right end then from the result.
        for way, line, gain, first, limit in zip(
            (1, -1), lines, gains, (start, width - stop), (part.stop, width - start), strict=True
        ):
            if gain is not None or line[0] != first:
                limit = min(limit, width - math.ceil(lines[1].max())) if way == 1 else limit
                warps.insert(0, Warp.onto(way, line, first, max(limit, first + 1)))
                pixels, source = pixels.copy() if pixels is frame else pixels, pixels
                warps[0].apply(source, pixels, gain)
    lit = (range(cells(part.start, SPOT_STRIDE) * SPOT_STRIDE, part.stop) for part in darkness.runs(rows))
    down = tuple(part for part in lit if len(part) >= min(MIN_ROWS, height))
    beside = not (columns and down) and not objections and any(sides)  # only the edge's own blur is in view
    if beside:
        parts = darkness.runs(seen)
    return Strip(
        pixels, down, tuple(columns), tuple(parts), tuple(warps), sides[0], sides[1], tuple(objections), beside
    )
