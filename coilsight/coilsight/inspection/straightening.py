"""The strip in a frame, made into rectangles that the networks can be shown."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection import darkness
from coilsight.inspection.decision import Objection
from coilsight.inspection.edges import MIN_ROWS, Edge, Floats
from coilsight.inspection.rim import Warp, rim_of
from coilsight.inspection.tiling import SPOT_STRIDE, Map, cells

MIN_SLIVER_PX = 6  # less strip than this inside the edge is judged by its outline alone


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


def straightened(
    frame: Pixels,
    rows: NDArray[np.bool_],
    seen: NDArray[np.bool_],
    sides: list[Side | None],
    objections: list[Objection],
    edge_depth_px: int,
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
                line, gains[end] = rim_of(side.edge, edge_depth_px)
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
