"""Greedy coreset selection (VQGNet section 3.1; MKD-IR Eq. 5 and Algorithm 1)."""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.recipes.bank import Rows

PROJECTED_DIMENSIONS = 64
SHORTLIST = 1024  # few enough that their distances to each other fit in the cache


def greedy_coreset(rows: Rows, size: int, rng: Generator) -> NDArray[np.intp]:
    """Row numbers: each next one is the point farthest from all that are chosen, measured in a random projection.

    A point's gap to the chosen ones only shrinks. So choices can be made among the farthest few alone, for as long as
    they beat the best of the rest, and the rest are then brought up to date in one product. The result is the same.
    """
    if len(rows) <= size:
        return np.arange(len(rows))
    points = torch.from_numpy(rows)
    if rows.shape[1] > PROJECTED_DIMENSIONS:
        points = points @ torch.from_numpy(rng.standard_normal((rows.shape[1], PROJECTED_DIMENSIONS), np.float32))
    squares = points.square().sum(1)

    def squared_distances(some: list[int] | torch.Tensor, others: torch.Tensor | slice) -> torch.Tensor:
        return torch.addmm(squares[some, None], points[some], points[others].T, alpha=-2).add_(squares[others])

    gaps, chosen, latest = torch.full_like(squares, torch.inf), [0], [0]
    while len(chosen) < size:
        gaps = torch.minimum(gaps, squared_distances(latest, slice(None)).amin(0))
        gaps[latest] = -torch.inf
        widest, shortlist = gaps.topk(min(SHORTLIST, len(gaps) - len(chosen)))
        short_gaps, best_of_rest, latest = widest.numpy(), float(widest[-1]), []
        among = squared_distances(shortlist, shortlist).fill_diagonal_(-torch.inf).numpy()
        while len(chosen) + len(latest) < size and short_gaps[farthest := short_gaps.argmax()] >= best_of_rest:
            latest.append(int(shortlist[farthest]))
            np.minimum(short_gaps, among[farthest], out=short_gaps)
        chosen += latest
    return np.array(chosen)
