"""Greedy coreset selection (VQGNet section 3.1; MKD-IR Eq. 5 and Algorithm 1)."""

import torch
from torch import Tensor

from coilsight_training.progress import track

PROJECTED_DIMENSIONS = 64


def greedy_coreset(points: Tensor, size: int) -> Tensor:
    """Row numbers: each next one is the point farthest from all that are chosen, measured in a random projection."""
    if len(points) <= size:
        return torch.arange(len(points))
    if points.shape[1] > PROJECTED_DIMENSIONS:
        points = points @ torch.randn(points.shape[1], PROJECTED_DIMENSIONS).to(points)
    columns, norms = points.T.contiguous(), points.square().sum(1)
    gaps = torch.full_like(norms, torch.inf)
    chosen = torch.zeros(size + 1, dtype=torch.long, device=points.device)
    for step in track(range(size), "Choosing the bank"):
        last = chosen[step : step + 1]  # a slice, because a scalar would wait for the GPU at every step
        torch.minimum(gaps, torch.addmm(norms + norms[last], points[last], columns, alpha=-2)[0], out=gaps)
        gaps.index_fill_(0, last, -torch.inf)
        chosen[step + 1] = gaps.argmax()
    return chosen[:size].cpu()
