"""Draws the outlines of the spots that are over the threshold."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.inspection.masks import Mask
from coilsight.inspection.result import THRESHOLD, Defect
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE, Map

CELL = SPOT_STRIDE // MAP_STRIDE
BELOW_PEAK = 0.25
NEARBY = np.ones((3, 3), np.uint8)  # hot spots this close are one group


@dataclass(frozen=True)
class Findings:
    score: float
    mask: Mask
    defects: tuple[Defect, ...] = ()
    count: int = 0


def _in_pixels(cells: Mask, shape: tuple[int, ...]) -> Mask:
    large = cv2.resize(cells.view(np.uint8), None, fx=MAP_STRIDE, fy=MAP_STRIDE, interpolation=cv2.INTER_NEAREST)
    return np.asarray(large[: shape[0], : shape[1]].view(bool))


def _cells_under(spots: Mask, shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Rows and columns in a map of that shape."""
    rows, columns = (
        CELL * np.array(np.nonzero(spots))[:, :, None] + np.indices((CELL, CELL)).reshape(2, 1, -1)
    ).reshape(2, -1)
    within = (rows < shape[0]) & (columns < shape[1])
    return rows[within], columns[within]


def _raised(anomaly_map: Map, hot: Mask) -> Mask:
    """Where the map is over the pixel threshold, or close to its peak in a group of hot spots.

    So a faint defect gets a whole outline, and a frame over the threshold always has one.
    """
    near = cv2.dilate(hot.view(np.uint8), NEARBY)
    count, groups = cv2.connectedComponents(near)
    rows, columns = _cells_under(near, anomaly_map.shape)
    spot, values = (rows // CELL, columns // CELL), np.nan_to_num(anomaly_map[rows, columns])
    peaks = np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, groups[spot][hot[spot]], values[hot[spot]])
    raised: Mask = anomaly_map > 1
    raised[rows, columns] |= values >= (peaks - BELOW_PEAK * np.abs(peaks))[groups[spot]]
    return raised


def outline(
    spots: Map, anomaly_map: Map, shape: tuple[int, ...], min_area_px: int, max_defects: int | None
) -> Findings:
    """A defect is a raised region of the map that holds a hot spot. Both come in multiples of their thresholds."""
    hot = spots > THRESHOLD
    raised, (rows, columns) = _raised(anomaly_map, hot), _cells_under(hot, anomaly_map.shape)

    left, top, width, height = cv2.boundingRect(raised.view(np.uint8))
    inside = raised[rows, columns]
    rows, columns = rows[inside], columns[inside]
    region = raised[top : top + height, left : left + width].view(np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(region)
    scores = np.zeros(count, np.float32)
    np.maximum.at(scores, labels[rows - top, columns - left], spots[rows // CELL, columns // CELL])

    # A frame of odd size cuts its last cells in half.
    x, y = left * MAP_STRIDE, top * MAP_STRIDE
    size = min(height * MAP_STRIDE, shape[0] - y), min(width * MAP_STRIDE, shape[1] - x)
    areas = stats[:, cv2.CC_STAT_AREA] * MAP_STRIDE**2
    if size[0] % MAP_STRIDE:
        areas -= np.bincount(labels[-1], minlength=count) * MAP_STRIDE
    if size[1] % MAP_STRIDE:
        areas -= np.bincount(np.repeat(labels[:, -1], MAP_STRIDE)[: size[0]], minlength=count)

    kept = (scores > THRESHOLD) & (areas >= min_area_px)
    mask = np.zeros(shape, bool)
    if not kept.any():
        return Findings(float(spots.max(initial=0, where=~hot)), mask)
    mask[y : y + size[0], x : x + size[1]] = _in_pixels(kept.take(labels), size)
    worst = np.flatnonzero(kept)[np.argsort(-scores[kept], kind="stable")]
    defects = []
    for label in worst[:max_defects]:
        dx, dy, wide, high = (int(value) * MAP_STRIDE for value in stats[label, :4])
        box = x + dx, y + dy, min(wide, size[1] - dx), min(high, size[0] - dy)
        defects.append(Defect(*box, int(areas[label]), float(scores[label])))
    # Dropping specks may have dropped the highest spot; with none to drop, that spot is the score.
    score = scores[worst[0]] if min_area_px else spots.max()
    return Findings(float(score), mask, tuple(defects), len(worst))
