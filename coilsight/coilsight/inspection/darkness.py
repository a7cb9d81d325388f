"""Finds bands of a frame in which the strip cannot be seen: under a dead lamp, in a shadow, or blinded."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.edges import BODY_PX, NOISE_FLOOR, STEP_PX, without_lines
from coilsight.inspection.exposure import SATURATED_LEVEL

MIN_BAND_PX = 16  # a narrower one is a line on the strip, and is left to the networks
DARK_SHARE = 1 / 3  # of the frame's best lit part
FALL_OFF = 2.5  # a lens and a lamp may darken a frame's border this much more than the rest
LIT_SHARE = 0.6  # of the same: a dark band's soft border reaches to here
MAX_BORDER_PX = 192  # and no further than this
MARGIN_PX = 4  # left out beside any band, for the lens's blur
SHADOW_CONTRAST = 1.5  # a crystal of zinc can be 1.4 times as bright as its neighbour
FAINT_CONTRAST = 2.3
SHADOW_BANDS = 0.85  # the share of a frame's length that must show it: a defect may hide its border in the rest
SHADOW_SPREAD_PX = 1  # a shadow falls on the same columns all along, and a stain does not


def runs(marked: NDArray[np.bool_]) -> list[range]:
    ends = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return [range(start, stop) for start, stop in ends.reshape(-1, 2).tolist()]


def _spread(marked: NDArray[np.bool_], operation: int, size_px: int) -> NDArray[np.bool_]:
    changed = cv2.morphologyEx(marked.view(np.uint8)[None], operation, np.ones((1, size_px | 1), np.uint8))
    return np.asarray(changed[0].view(bool))


def unseen(bands: Pixels, floor: float) -> NDArray[np.bool_]:
    """The columns that are dark or blinded all along. `floor` is darker than any good strip."""
    # One band may differ, since a weld across the strip can shine through.
    levels, brightest = bands.mean(0, np.float32), np.sort(bands, 0)[max(-2, -len(bands))]
    lit = float(without_lines(levels[None]).max()) - NOISE_FLOOR
    limit = min(floor, DARK_SHARE * lit)
    dark = brightest < limit
    at_border = np.logical_and.accumulate(dark) | np.logical_and.accumulate(dark[::-1])[::-1]
    dark &= ~at_border | (levels < floor / FALL_OFF)
    blind = _spread(dark | (levels >= SATURATED_LEVEL), cv2.MORPH_OPEN, MIN_BAND_PX - 1)
    if not blind.any():
        return blind
    usual = float(np.median(levels[~blind])) if not blind.all() else lit
    near = _spread(blind, cv2.MORPH_DILATE, 2 * MAX_BORDER_PX) & (levels < LIT_SHARE * usual)
    for band in runs(near | blind):
        blind[band.start : band.stop] = blind[band.start : band.stop].any()
    return _spread(blind, cv2.MORPH_DILATE, 2 * MARGIN_PX)


class Shadow(NamedTuple):
    reach: int = 0
    faint: bool = False  # too faint to be background, though some rows of uneven strip may look like an edge


def find_shadow(bands: Pixels, usual: float) -> Shadow:
    """A sharp one from the left border. `usual` is the good frames' brightness."""
    levels = without_lines(bands.mean(0, np.float32, keepdims=True))[0]
    if len(levels) <= 4 * STEP_PX or levels[0] * SHADOW_CONTRAST > levels.max():
        return Shadow()
    steps = levels[2 * STEP_PX :] / levels[: -2 * STEP_PX]
    at = int(steps.argmax()) + STEP_PX
    shade, light = float(np.median(levels[:at])), float(np.median(levels[at : at + BODY_PX]))
    # The brighter part may as well be a bright band on good strip, and then the darker one is as bright as ever.
    if steps.max() < SHADOW_CONTRAST or shade * SHADOW_CONTRAST**0.5 > min(light, usual):
        return Shadow()
    start = max(0, at - 2 * STEP_PX)
    rises = np.diff(np.log1p(cv2.blur(bands[:, start : at + 2 * STEP_PX].astype(np.float32), (3, 1))))
    borders = rises.argmax(1)
    if np.quantile(np.abs(borders - np.median(borders)), SHADOW_BANDS) > SHADOW_SPREAD_PX:
        return Shadow()
    return Shadow(start + int(np.median(borders)) + STEP_PX, light < FAINT_CONTRAST * shade)
