"""Gives a frame's defects their kinds, and sets the harmless ones apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from coilsight.frames.pixels import Pixels
from coilsight.inspection.defects import Findings
from coilsight.inspection.kinds import UNKNOWN, Kinds, Rows
from coilsight.inspection.masks import Mask
from coilsight.inspection.result import THRESHOLD, Defect
from coilsight.inspection.tiling import SPOT_STRIDE, Map, Span, spots_on_strip

MAX_NAMED = 200  # of a frame's worst defects; the rest are unknown


@dataclass(frozen=True)
class Tile:
    place: tuple[Span, Span]
    pixels: Pixels
    spots: Map  # the networks' own
    features: Rows


def _own_pixels(mask: Mask, defect: Defect) -> tuple[tuple[slice, slice], Mask]:
    """Its box, and which of the pixels in it are its own."""
    box = np.s_[defect.y : defect.y + defect.height, defect.x : defect.x + defect.width]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask[box].view(np.uint8))
    return box, labels == 1 + (stats[1:, cv2.CC_STAT_WIDTH] * stats[1:, cv2.CC_STAT_HEIGHT]).argmax()


def name_defects(found: Findings, scores: Map, tiles: Sequence[Tile], kinds: Kinds, *, torn: bool) -> Findings:
    """`scores` are the frame's spots, in multiples of the threshold. A frame with a torn edge has nothing harmless."""
    defects, harmless, mask = [], [], found.mask.copy() if kinds.spec.harmless else found.mask
    for defect in found.defects[:MAX_NAMED]:
        box, own = _own_pixels(found.mask, defect)
        rows, columns = np.nonzero(own[::2, ::2])
        within = np.zeros(scores.shape, bool)
        within[(2 * rows + defect.y) // SPOT_STRIDE, (2 * columns + defect.x) // SPOT_STRIDE] = True
        # A defect across several tiles has the kind of its worst part, and is harmless only if each part is.
        parts = []
        for tile in tiles:
            spots = tile.spots[spots_on_strip(tile.pixels.shape)]
            there = tuple(
                slice(span.start // SPOT_STRIDE, span.start // SPOT_STRIDE + size)
                for span, size in zip(tile.place, spots.shape, strict=True)
            )
            inside, hot = np.ascontiguousarray(within[there]), scores[there] > THRESHOLD
            if (inside & hot).any():
                parts.append(
                    (float(scores[there][inside].max()), *kinds.name(tile.pixels, spots, tile.features, inside, hot))
                )
        _, kind, confidence, _ = max(parts, default=(0, UNKNOWN, 1.0, False))
        named = replace(defect, kind=kind, kind_confidence=confidence)
        if parts and all(part[-1] for part in parts) and not torn:
            harmless.append(named)
            mask[box] &= ~own
        else:
            defects.append(named)
    defects += [replace(defect, kind=UNKNOWN, kind_confidence=0.0) for defect in found.defects[MAX_NAMED:]]
    if not harmless:
        return replace(found, defects=tuple(defects))
    score = defects[0].score if defects else float(scores.max(initial=0, where=scores <= THRESHOLD))
    return Findings(score, mask, tuple(defects), len(defects), tuple(harmless))
