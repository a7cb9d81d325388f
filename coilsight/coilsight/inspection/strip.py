"""Finds the strip's edges, and so the columns of a frame that are to be inspected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import SPOT_STRIDE, cells

BANDS = 16
ROWS_A_BAND = 4
CONTRAST = 1.6  # the strip is at least this much brighter than anything beyond its edge
NOISE_FLOOR = 4.0  # gray levels added to both sides of that ratio, so that steps within the dark do not count
STEP_PX = 14  # and gets there within twice this: the shadow of a failed lamp is softer
STRAIGHT_PX = 3
MIN_STRAIGHT_BANDS = 6  # the rest may be a notch
MAX_SLOPE = 0.03
RIM_PX = 4  # left out beyond where the rounded edge reaches the strip's brightness
MIN_WIDTH_PX = 16


@dataclass(frozen=True)
class Strip:
    """An edge is its column at the middle row, or None where the strip runs out of the frame."""

    left: float | None
    right: float | None
    columns: tuple[range, ...]  # each starts on the lattice of spots


class _Edge(NamedTuple):
    """In columns from the frame's border."""

    at: float
    strip_from: int


def _sampled(pixels: Pixels) -> Pixels:
    return pixels[:: max(1, len(pixels) // (BANDS * ROWS_A_BAND))]


def _may_show_background(pixels: Pixels) -> bool:
    """A quick test that most frames fail: each border has a band that is too bright to be dark beside anything."""
    rows = _sampled(pixels)
    borders = cv2.resize(rows.take((0, -1), 1), (2, BANDS), interpolation=cv2.INTER_AREA)
    return bool(CONTRAST * min(borders.max(0).tolist()) < rows.max())


def find_strip(pixels: Pixels, min_background_px: int | None, ignored: Sequence[tuple[int, int]]) -> Strip:
    """Background that is narrower than `min_background_px` is inspected with the strip. With None, all of it is."""
    height, width = pixels.shape
    left = right = None
    if min_background_px is not None and width > 4 * STEP_PX and _may_show_background(pixels):
        bands = cv2.resize(_sampled(pixels), (width, BANDS), interpolation=cv2.INTER_AREA)
        dark = bands[:, [0, -1]] < bands.max(1, keepdims=True) / CONTRAST
        found = (
            _left_edge(bands[:, ::way], height) if dark[:, side].all() else None for side, way in enumerate((1, -1))
        )
        left, right = (edge if edge and edge.at >= min_background_px else None for edge in found)

    start, stop = left.strip_from if left else 0, width - right.strip_from if right else width
    columns = []
    for cut_from, cut_to in [*sorted(ignored), (stop, stop)]:
        kept = range(cells(start, SPOT_STRIDE) * SPOT_STRIDE, min(cut_from, stop))
        if len(kept) >= min(MIN_WIDTH_PX, width):
            columns.append(kept)
        start = max(start, cut_to)
    return Strip(left.at if left else None, width - right.at if right else None, tuple(columns))


def _left_edge(bands: NDArray[np.generic], height: int) -> _Edge | None:
    """The straight line that has only darkness beyond it, in every band of rows.

    A notch lies inside that line, and so is inspected. Darkness that does not run the frame's length is no background.
    """
    level = np.asarray(cv2.blur(bands.astype(np.float32), (3, 1)), np.float32) + NOISE_FLOOR
    beyond, last = np.maximum.accumulate(level, axis=1), level.shape[1] - 1
    at = np.arange(last + 1)
    contrast = level[:, np.minimum(at + STEP_PX, last)] / beyond[:, np.maximum(at - STEP_PX, 0)]
    sharp = np.flatnonzero(contrast.max(1) > CONTRAST)
    if len(sharp) < MIN_STRAIGHT_BANDS:
        return None
    # Each sharp band's ramp, and where it is half and nearly all the way up.
    ramp = np.clip(contrast[sharp].argmax(1)[:, None] + np.arange(-STEP_PX, STEP_PX + 1), 0, last)
    rise = level[sharp[:, None], ramp]
    low, high = rise[:, :1], rise[:, -1:]
    half, top = (ramp[np.arange(len(sharp)), (rise >= low + share * (high - low)).argmax(1)] for share in (0.5, 0.9))

    first, second = np.triu_indices(len(sharp), 1)
    slopes = (half[second] - half[first]) / (sharp[second] - sharp[first])
    lines = half[first, None] + slopes[:, None] * (np.arange(BANDS) - sharp[first, None])
    on_line = np.abs(lines[:, sharp] - half) <= STRAIGHT_PX
    outside = beyond[np.arange(BANDS), np.clip(lines.astype(int) - STEP_PX, 0, last)].max(1)
    inside = (on_line * high.T).max(1)
    straight = (on_line.sum(1) >= MIN_STRAIGHT_BANDS) & (np.abs(slopes) * BANDS <= MAX_SLOPE * height + 1)
    good = np.flatnonzero(straight & (outside * CONTRAST < inside))
    if not len(good):
        return None
    best = good[on_line[good].sum(1).argmax()]
    rim = np.median((top - half)[on_line[best]]) + RIM_PX
    return _Edge(round(float(lines[best].mean()), 1), int(lines[best].max() + rim))
