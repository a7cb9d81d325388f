"""Finds defects that repeat in one lane, as those from a damaged roll do."""

import numpy as np
from numpy.typing import NDArray

LANE_MM = 20.0
TOLERANCE = 0.015  # of the period
MIN_MARKS = 4
MIN_SHARE = 0.4  # of the lane's defects; among random ones, a period matches about 3% by chance
CANDIDATES = 60


def _links(positions: NDArray[np.float64], period: float) -> NDArray[np.intp]:
    """[2, links]: each defect that has another one period further on, and that other."""
    ahead = np.minimum(np.searchsorted(positions, positions + period * (1 - TOLERANCE)), len(positions) - 1)
    linked = np.flatnonzero(np.abs(positions[ahead] - positions - period) <= TOLERANCE * period)
    return np.stack([linked, ahead[linked]])


def _period(positions: NDArray[np.float64]) -> tuple[float, NDArray[np.intp]] | None:
    steps = np.sort(np.concatenate([positions[lag:] - positions[:-lag] for lag in (1, 2, 3)]))
    steps = steps[steps > 0]
    # A period is a step that many others lie close to.
    company = np.searchsorted(steps, steps * (1 + TOLERANCE)) - np.searchsorted(steps, steps * (1 - TOLERANCE))
    popular = steps[company >= max(MIN_MARKS - 1, MIN_SHARE * len(positions), 0.7 * company.max(initial=0))]
    for period in popular[:: 1 + len(popular) // CANDIDATES]:  # shortest first, since its multiples fit too
        links = _links(positions, period)
        if links.shape[1] >= max(MIN_MARKS - 1, MIN_SHARE * len(positions)) and np.isin(*links).sum() >= MIN_MARKS - 2:
            links = _links(positions, float(np.median(positions[links[1]] - positions[links[0]])))
            return float(np.mean(positions[links[1]] - positions[links[0]])), np.unique(links)
    return None


def find_periods(along_m: NDArray[np.float64], across_mm: NDArray[np.float64]) -> list[tuple[float, NDArray[np.intp]]]:
    """(the period in metres, which defects have it), from the centres of one side's defects."""
    free, found = ~np.isnan(along_m + across_mm), []
    centres, counts = np.unique(np.round(across_mm[free] / (LANE_MM / 2)) * LANE_MM / 2, return_counts=True)
    for centre in centres[np.argsort(-counts, kind="stable")]:
        lane = np.flatnonzero(free & (np.abs(across_mm - centre) <= LANE_MM / 2))
        lane = lane[np.argsort(along_m[lane])]
        if len(lane) >= MIN_MARKS and (repeating := _period(along_m[lane])):
            found.append((repeating[0], lane[repeating[1]]))
            free[found[-1][1]] = False
    return found
