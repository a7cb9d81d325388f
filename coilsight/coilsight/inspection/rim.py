"""Lets the networks see the strip right up to its edge, by straightening that edge into a tile's border.

Painting over the background would not do: a mirrored or invented surface holds shapes that good strip never has.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from coilsight.frames.pixels import Pixels
from coilsight.inspection.edges import RIM_PX, Edge, Floats
from coilsight.inspection.tiling import Map

STEEP = 1.15  # the brightness still rises by this much within two pixels where the edge is rounded or blurred
GLINT_PX = 12  # a cut edge may shine, this far in
GLINT = 1.15  # of the strip's brightness
GLINT_MARGIN_PX = 3  # a glint is wider in some rows than in most
MAX_GAIN = 2.0  # more would turn the sensor's noise into specks
MAX_STRETCH = 0.1  # where the strip is wide enough to spread it that thinly
BLOCK_ROWS = 16384
INTERPOLATION = cv2.INTER_CUBIC  # a linear one would smooth the grain in some columns and not in others


def rim_of(edge: Edge, depth_px: int) -> tuple[Floats, Floats]:
    """The column in each row from which the networks see the strip, and the gain that evens out its shade from there.

    Outside it lies what the outline alone is judged by: the rounded or shining edge itself, and notches under
    `depth_px`. Only shade that deepens towards the edge is evened out, so a line along the rim stays.
    """
    profile, body = edge.profile, edge.body
    start = int(np.append(profile[2:] < STEEP * profile[:-2], True).argmax())
    if (shining := np.flatnonzero(profile[:GLINT_PX] > GLINT * body)).size:
        start = max(start, int(shining[-1]) + GLINT_MARGIN_PX)
    start += int(np.ceil(min(edge.deepest, depth_px)))
    gain = np.clip(body / np.maximum.accumulate(profile[min(start, RIM_PX - 1) :]), 1, MAX_GAIN)
    return edge.line + start, np.asarray(gain, np.float32)


@dataclass(frozen=True)
class Warp:
    """Stretches each row between `line` and `stop` to fill the columns from `start` to `stop`.

    Columns count from the left where `way` is 1, and from the right where it is -1.
    """

    way: int
    line: Floats
    start: int
    stop: int

    @classmethod
    def onto(cls, way: int, line: Floats, start: int, limit: int) -> "Warp":
        needed = max(RIM_PX, float(np.abs(line - start).max()) / MAX_STRETCH)
        stop = min(limit, start + round(needed))
        return cls(way, np.minimum(line, stop - 1), start, stop)

    def _scales(self) -> Floats:
        """The frame's columns to one that is shown, in each row."""
        return (self.stop - self.line) / np.float32(self.stop - self.start)

    def apply(self, frame: Pixels, shown: Pixels, gain: Floats | None = None) -> None:
        width, steps = frame.shape[1], np.arange(self.stop - self.start, dtype=np.float32)
        first, scales = (self.line, self._scales()) if self.way == 1 else (width - 1 - self.line, -self._scales())
        columns = first[:, None] + scales[:, None] * steps
        # The frame is taken in blocks, since OpenCV counts the rows and columns of a warp in 16 bits.
        left, into = max(0, int(columns.min()) - 2), shown[:, :: self.way][:, self.start : self.stop]
        for top in range(0, len(frame), BLOCK_ROWS):
            block = np.s_[top : top + BLOCK_ROWS]
            rows = np.repeat(np.arange(len(columns[block]), dtype=np.float32), len(steps)).reshape(-1, len(steps))
            source = frame[block, left : int(columns.max()) + 3]
            into[block] = cv2.remap(source, columns[block] - left, rows, INTERPOLATION, borderMode=cv2.BORDER_REPLICATE)
        if gain is not None and gain.max() > 1:
            rim = into[:, : len(gain)]
            rim[:] = np.minimum(rim * gain[: rim.shape[1]] + 0.5, 255)

    def undo(self, values: Map, stride: int, width: int) -> None:
        """Moves a frame's spots or map back to where the frame has that strip. No peak is lost."""
        turned, overhang = values[:, :: self.way], 0 if self.way == 1 else -width % stride
        line, scales = self.line[::stride, None], self._scales()[::stride, None]

        def cell(column: np.ndarray | int) -> np.ndarray:
            return np.asarray(np.clip((column + overhang) // stride, 0, turned.shape[1] - 1), int)

        moved = np.arange(int(cell(min(self.start, int(self.line.min())))), int(cell(self.stop - 1)) + 1)
        middles, rows = ((moved + 0.5) * stride - overhang).astype(np.float32), np.arange(len(turned))[:, None]
        before = turned[:, moved]
        turned[:, moved] = turned[rows, cell(self.start + np.maximum(middles - line, 0) / scales)] * (
            middles > line - stride
        )
        shown = moved >= cell(self.start)
        places = np.broadcast_arrays(rows, cell(line + np.maximum(middles[shown] - self.start, 0) * scales))
        np.maximum.at(turned, tuple(places), before[:, shown])
