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
    CONTRAST,
    MAX_BANDS,
    MIN_ROWS,
    STEP_PX,
    bands_of,
    find_edge,
    tears,
    without_lines,
)
from coilsight.inspection.exposure import ROWS_SAMPLED, SATURATED_LEVEL
from coilsight.inspection.straightening import Side, Strip, straightened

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
        return straightened(pixels, np.ones(height, bool), wanted, [None, None], [], known.edge_depth_px)
    bands = bands_of(pixels)
    unlit, sides = np.zeros(width, bool), []
    for way, margin in zip((1, -1), margins, strict=True):
        skipped = int(wanted[::way].argmax())
        shadow = darkness.find_shadow(bands[:, ::way][:, skipped:], known.usual)
        sides.append(None if shadow.faint else _side(pixels, bands, skipped, way, margin, known))
        if not sides[-1] and known.min_background_px is not None:
            tolerated = 0 if margin.declared else known.min_background_px
            unlit[::way][skipped : skipped + shadow.reach] = shadow.reach > tolerated
    if not any(sides) and _only_background(bands[:, wanted], margins, width, known):
        return Strip(pixels, (), (), (), beside=True)

    for side in filter(None, sides):
        wanted[:: side.way][: round(float(side.edge.line.min()))] = False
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
    return straightened(pixels, rows, wanted & ~unlit, sides, objections, known.edge_depth_px)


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


def _side(pixels: Pixels, bands: Pixels, ignored: int, way: int, margin: Margin, known: Surroundings) -> Side | None:
    if known.min_background_px is None and not margin.declared:
        return None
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
    return may_leave and float(without_lines(bands).mean(0).max()) < max(known.darkest, known.usual / CONTRAST)


def _dark_beyond(side: Side, margin: Margin, width: int) -> Objection:
    where = f"the frame is dark {'left' if side.way == 1 else 'right'} of column {side.column(width):.0f}"
    if margin.declared:
        return Objection(f"{where}, where the line says that there is strip: check the lamp, the width and wander_mm")
    return Objection(f"{where}, where the recipe's good frames showed strip: {HOW_TO_DECLARE}")
