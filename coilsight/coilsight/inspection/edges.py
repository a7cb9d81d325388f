"""Traces one edge of the strip, row by row, and finds where metal is missing from it.

Everything here is for a left edge. A right edge is the left edge of the mirrored frame.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels

Floats = NDArray[np.float32]

MAX_BANDS = 16  # the edge is first sought in this many bands of rows
ROWS_A_BAND = 4  # that are read of each
MIN_ROWS = 8  # of a band; a frame with fewer shows no edge
CONTRAST = 2.0  # strip is at least this much brighter than all that lies beyond its edge
NOISE_FLOOR = 4.0  # gray levels added to both sides of that ratio, so that steps within the dark do not count
STEP_PX = 8  # from this far outside an edge to this far inside it, the brightness rises by the next factor
STEP_CONTRAST = 1.6
LINE_PX = 13  # anything bright that is narrower than this is a line, and no strip
BODY_PX = 64  # this far in, the strip must still be bright, or what was found is a bright band
SHARP_SHARE = 0.4  # of the strip's brightness there, which an edge reaches at once and a soft shadow does not
MIN_FOUND_SHARE = 1 / 3  # of the bands; the others may show a notch too deep to see across
RIM_PX = 32  # how far in from the edge its light and shade reach
# On the way from the background's brightness to the strip's: where metal begins, and under what a spot is a hole.
# Oil on the rim comes down to about a half.
METAL_SHARE, HOLE_SHARE = 0.42, 0.2
CRACK_ROWS, CRACK_SHARE = 5, 0.6  # how wide a fine crack is, and how bright beside the strip around it
MAX_SLOPE = 0.09  # columns a row, about 5°: an outline that turns in more steeply is torn
ROUGHNESS_PX = 0.9  # an outline in whole pixels is a staircase, and its steps are no tears
SMOOTH_ROWS = 15
PROFILE_ROWS = 64
FOLD_PX = 9  # a dark line up to this wide, all along the rim, is a fold or a knife's mark
FOLD_SHARE = 0.2  # by how much it is darker than the strip on both sides. Clean rims came to about 0.1
BLURRED_TIP_PX = 1.9  # a notch looks this much less deep than it is


@dataclass(frozen=True)
class Edge:
    line: Floats  # for each row, the column at which an undamaged edge would lie
    in_view: NDArray[np.bool_]  # the rows in which background lies beside it
    first: int  # the frame's column at which `depths` starts
    profile: Floats  # the usual brightness at each depth from the line, as far as the rim or the frame goes
    depths: Floats  # [rows, columns]: where metal is missing, how far in from the line that is; elsewhere 0

    @property
    def column(self) -> float:
        return round(float(self.line.mean()), 1)

    @property
    def body(self) -> float:
        """The brightness of the strip inside the rim."""
        return float(self.profile[-RIM_PX // 4 :].mean())

    @cached_property
    def deepest(self) -> float:
        return float(self.depths.max())

    @cached_property
    def reach(self) -> float:
        """The columns that are background in any row."""
        return float(self.line.max())


def bands_of(pixels: Pixels) -> Pixels:
    """[bands, columns]: the mean of a few rows from each band."""
    count = min(MAX_BANDS, len(pixels) // MIN_ROWS)
    rows = pixels[:: max(1, len(pixels) // (count * ROWS_A_BAND))]
    return np.asarray(cv2.resize(rows, (pixels.shape[1], count), interpolation=cv2.INTER_AREA), np.uint8)


def without_lines(levels: NDArray[np.generic]) -> Floats:
    """Rows of gray levels with their bright lines taken out, and the noise floor added."""
    opened = cv2.morphologyEx(levels, cv2.MORPH_OPEN, np.ones((1, LINE_PX), np.uint8))
    return np.asarray(opened + np.float32(NOISE_FLOOR), np.float32)


def _ahead(levels: Floats, columns: int) -> Floats:
    return levels.take(np.arange(columns, levels.shape[1] + columns), 1, mode="clip")


def find_edge(pixels: Pixels, bands: Pixels, skipped: int, *, may_leave_view: bool) -> Edge | None:
    """The outermost sharp step that has only darkness beyond it, and strip within.

    The first `skipped` columns do not count. With `may_leave_view`, the step need not run the frame's whole length.
    """
    pixels, levels = pixels[:, skipped:], without_lines(np.ascontiguousarray(bands[:, skipped:]))
    if not may_leave_view and (CONTRAST * levels[:, 0] > levels.max()).any():
        return None
    before, inside = _ahead(levels, -STEP_PX), _ahead(levels, STEP_PX)
    beyond = np.maximum.accumulate(before, 1)
    # Narrow strip has its other edge within the body, so the brighter of two places stands for that.
    body = np.maximum(_ahead(levels, BODY_PX // 2 + STEP_PX), _ahead(levels, BODY_PX))
    steps = (body > CONTRAST * beyond) & (inside > np.maximum(STEP_CONTRAST * before, SHARP_SHARE * body))
    found = np.flatnonzero(steps.any(1))
    if len(found) < (1 if may_leave_view else MIN_FOUND_SHARE * len(bands)):
        return None
    starts = steps[found].argmax(1)  # about STEP_PX before the edge
    dark = before[found, starts] - NOISE_FLOOR
    near = np.minimum(starts[:, None] + STEP_PX + np.arange(STEP_PX, 2 * STEP_PX), levels.shape[1] - 1)
    lit = np.median(levels[found[:, None], near], 1) - NOISE_FLOOR
    rows, middles = np.arange(len(pixels)), (found + 0.5) * len(pixels) / len(bands)
    first = 0 if len(found) < len(bands) and may_leave_view else max(0, int(starts.min()) - 2 * STEP_PX)
    zone = np.ascontiguousarray(pixels[:, first : starts.max() + 2 * STEP_PX + RIM_PX])
    edge = _trace(
        zone,
        first,
        (middles.astype(np.intp), near[:, 0] - first),
        *(np.interp(rows, middles, level).astype(np.float32) for level in (dark, lit)),
    )
    if not (edge.in_view.any() if may_leave_view else edge.in_view.all()):
        return None
    return replace(edge, line=edge.line + skipped, first=edge.first + skipped)


def _trace(zone: Pixels, first: int, on_strip: tuple[NDArray[np.intp], ...], dark: Floats, lit: Floats) -> Edge:
    """`on_strip` holds the rows and columns of some pixels of the strip, and `dark` and `lit` each row's levels."""

    def darker_than(share: float) -> Pixels:
        return np.asarray(zone <= (dark + share * (lit - dark)).astype(np.uint8)[:, None]).view(np.uint8)

    # A fine crack is too blurred to be as dark as the background, but is much darker than the rows around it.
    around = cv2.morphologyEx(zone, cv2.MORPH_CLOSE, np.ones((CRACK_ROWS + 2, 1), np.uint8))
    cracked = zone < cv2.convertScaleAbs(around, alpha=CRACK_SHARE)
    # Dust and noise in the background are no metal: that is what hangs together with the strip.
    count, pieces = cv2.connectedComponents(1 - (darker_than(METAL_SHARE) | cracked), connectivity=4)
    is_strip = np.zeros(count, bool)
    is_strip[pieces[:, -1]] = is_strip[pieces[on_strip]] = True
    is_strip[0] = False
    metal = is_strip.take(pieces)
    # A row without metal is torn to any depth.
    outline = np.where(metal.any(1), metal.argmax(1), zone.shape[1] + len(zone)).astype(np.float32)
    line = _clean_line(outline)

    # Missing metal is the darkness that hangs together with the background, and any hole in the rim.
    outside = cv2.copyMakeBorder(metal.view(np.uint8), 0, 0, 1, 0, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(outside, None, (0, 0), 2, flags=8)
    depths = np.arange(1, zone.shape[1] + 1, dtype=np.float32) - line[:, None]
    holes = cv2.morphologyEx(darker_than(HOLE_SHARE), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(bool)
    missing = ((outside[:, 1:] == 2) | (holes & (depths < RIM_PX))) & (depths > 0)
    in_view = outline + first > 0
    return Edge(line + first, in_view, first, _profile(zone, line, in_view), np.asarray(depths * missing, np.float32))


def _profile(zone: Pixels, line: Floats, in_view: NDArray[np.bool_]) -> Floats:
    rows = np.flatnonzero(in_view | ~in_view.any())
    rows = rows[:: 1 + len(rows) // PROFILE_ROWS, None]
    columns = np.minimum(np.rint(line[rows]).astype(int) + np.arange(RIM_PX), zone.shape[1] - 1)
    return np.asarray(np.median(zone[rows, columns], 0) + 1, np.float32)


def _clean_line(outline: Floats) -> Floats:
    """Follows the outline wherever that turns no more than wandering strip does, and runs straight across the rest."""
    rows, level = np.arange(len(outline), dtype=np.float32), cv2.medianBlur(outline[None], 3)[0]
    cone = np.float32(MAX_SLOPE) * rows
    from_above, from_below = np.minimum.accumulate(level - cone), np.minimum.accumulate((level + cone)[::-1])[::-1]
    clean = level <= np.minimum(from_above + cone, from_below - cone) + ROUGHNESS_PX
    line = np.interp(rows, rows[clean], level[clean]).astype(np.float32)
    return np.asarray(cv2.blur(line[None], (SMOOTH_ROWS, 1))[0], np.float32)


def tears(edge: Edge, depth_px: int) -> Floats | None:
    """Like `edge.depths`: each crack, notch or hole from that depth, and each fold, with its score. Or None."""
    limit = depth_px - BLURRED_TIP_PX
    level = np.minimum(edge.profile, edge.body)  # a glint has no fold beside it
    filled = cv2.morphologyEx(level[None], cv2.MORPH_CLOSE, np.ones((1, FOLD_PX + 2), np.uint8))[0]
    folds = (1 - level / np.minimum(filled, np.maximum.accumulate(level))) / FOLD_SHARE
    if edge.deepest <= limit and folds.max() <= 1:
        return None
    count, labels = cv2.connectedComponents((edge.depths > limit / 2).view(np.uint8))
    deepest = np.zeros(count, np.float32)
    np.maximum.at(deepest, labels[labels > 0], edge.depths[labels > 0] / limit)
    inward = np.arange(labels.shape[1]) + edge.first - np.rint(edge.line).astype(int)[:, None]
    scores = np.maximum(deepest.take(labels), np.pad(folds, 1).take(inward + 1, mode="clip"))
    return np.asarray(scores * (scores > 1), np.float32)
