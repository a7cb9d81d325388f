"""Draws the outlines of the spots that are over the threshold."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.inspection.masks import Mask
from coilsight.inspection.result import THRESHOLD, Defect
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE, Map, cells

CELL = SPOT_STRIDE // MAP_STRIDE
BELOW_PEAK = 0.25  # how far under its own peak a faint defect is outlined, as a share of that peak
ROWS_IN_SPOT, COLUMNS_IN_SPOT = np.divmod(np.arange(CELL * CELL), CELL)
BOTH_BYTES = np.uint16(0x0101)  # a cell is two pixels wide, and this is two true ones
NEARBY = np.ones((3, 3), np.uint8)  # hot spots this close are one group


@dataclass(frozen=True)
class Findings:
    score: float
    mask: Mask
    defects: tuple[Defect, ...] = ()
    count: int = 0
    harmless: tuple[Defect, ...] = ()


def _cells_under(spots: Mask, shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Rows and columns in a map of that shape. Those past its border are given as the last that it has."""
    rows, columns = np.divmod(np.flatnonzero(spots)[:, None], spots.shape[1])
    return (
        np.minimum(CELL * rows + ROWS_IN_SPOT, shape[0] - 1).ravel(),
        np.minimum(CELL * columns + COLUMNS_IN_SPOT, shape[1] - 1).ravel(),
    )


def _raised(anomaly_map: Map, level: float, hot: Mask) -> Mask:
    """Where the map is over its level, or close to its peak in a group of hot spots.

    So a faint defect gets a whole outline, and a frame over the threshold always has one.
    """
    near = cv2.dilate(hot.view(np.uint8), NEARBY)
    count, groups = cv2.connectedComponents(near)
    rows, columns = _cells_under(near, anomaly_map.shape)
    spot, values = (rows // CELL, columns // CELL), np.nan_to_num(anomaly_map[rows, columns])
    peaks = np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, groups[spot][hot[spot]], values[hot[spot]])
    raised: Mask = anomaly_map > level
    raised[rows, columns] |= values >= (peaks - BELOW_PEAK * np.abs(peaks))[groups[spot]]
    return raised


def _closed_up(marked: Mask, along: int) -> NDArray[np.intp]:
    """The rows (along axis 1) or columns (0) with a mark, and one after each run of them to keep the runs apart."""
    used = np.asarray(marked.any(along))
    kept = used.copy()
    kept[1:] |= used[:-1]
    return np.flatnonzero(kept)


def outline(
    spots: NDArray[np.floating],
    anomaly_map: Map,
    level: float,
    shape: tuple[int, ...],
    min_area_px: int,
    max_defects: int | None,
) -> Findings:
    """A defect is a raised region of the map that holds a hot spot. Spots come in multiples of their threshold."""
    hot = spots > THRESHOLD
    raised, (rows, columns) = _raised(anomaly_map, level, hot), _cells_under(hot, anomaly_map.shape)
    inside = raised[rows, columns]
    rows, columns = rows[inside], columns[inside]

    # Defects fill little of a frame, so they are labelled in a copy of the map that leaves out its empty stretches.
    down = _closed_up(raised, along=1)
    region = raised[down]
    across = _closed_up(region, along=0)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(region.take(across, 1).view(np.uint8))
    scores = np.zeros(count)
    under = labels[down.searchsorted(rows), across.searchsorted(columns)]
    np.maximum.at(scores, under, spots[rows // CELL, columns // CELL])

    # A frame of odd size cuts its last cells in half.
    areas = stats[:, cv2.CC_STAT_AREA] * MAP_STRIDE**2
    short = (down[-1] + 1) * MAP_STRIDE > shape[0]
    if short:
        areas -= np.bincount(labels[-1], minlength=count) * MAP_STRIDE
    if (across[-1] + 1) * MAP_STRIDE > shape[1]:
        areas -= np.bincount(np.repeat(labels[:, -1], MAP_STRIDE)[: -1 if short else None], minlength=count)

    kept = (scores > THRESHOLD) & (areas >= min_area_px)
    if not kept.any():
        return Findings(float(spots.max(initial=0, where=~hot)), np.zeros(shape, bool))
    worst = np.flatnonzero(kept)[np.argsort(-scores[kept], kind="stable")]
    defects = []
    for label in worst[:max_defects].tolist():
        left, top, wide, high = stats[label, :4].tolist()
        x, y = int(across[left]) * MAP_STRIDE, int(down[top]) * MAP_STRIDE
        size = min(wide * MAP_STRIDE, shape[1] - x), min(high * MAP_STRIDE, shape[0] - y)
        defects.append(Defect(x, y, *size, int(areas[label]), float(scores[label])))
    # Dropping specks may have dropped the highest spot; with none to drop, that spot is the score.
    score = scores[worst[0]] if min_area_px else spots.max()
    return Findings(float(score), _in_pixels(kept.take(labels), down, across, shape), tuple(defects), len(worst))


def _in_pixels(marked: Mask, down: NDArray[np.intp], across: NDArray[np.intp], shape: tuple[int, ...]) -> Mask:
    """The frame's mask, from cells at those rows and columns of the map."""
    band = np.zeros((len(down), cells(shape[1], MAP_STRIDE)), np.uint16)
    band[:, across] = marked * BOTH_BYTES
    mask = np.zeros((cells(shape[0], MAP_STRIDE), MAP_STRIDE, shape[1]), bool)
    mask[down] = band.view(bool)[:, None, : shape[1]]
    return mask.reshape(-1, shape[1])[: shape[0]]
