"""What the networks make of a batch of 8-bit tiles, of which only the top left `extents` (height, width) are strip."""

import torch
from torch import Tensor
from torch.nn import functional as F


def relative_brightness(tiles: Tensor, dtype: torch.dtype) -> Tensor:
    """[B, 1, H, W], zero at each tile's mean, so that the lamp's strength does not matter."""
    x = tiles.to(dtype)[:, None] / 255
    mean = x.mean(3, keepdim=True).mean(2, keepdim=True).clamp(min=1 / 255)  # in one step the sum overflows fp16
    return (x - mean) / mean


def inside(extents: Tensor, tile: tuple[int, int], grid: tuple[int, int]) -> Tensor:
    """[B, 1, *grid]: whether a cell of that grid over the tile shows any strip, rather than padding alone."""
    rows, columns = (
        torch.arange(grid[axis], device=extents.device) * tile[axis] < extents[:, axis, None] * grid[axis]
        for axis in (0, 1)
    )
    return rows[:, None, :, None] & columns[:, None, None, :]


def resize(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return x if x.shape[2:] == size else F.interpolate(x, size=size, mode="bilinear")


def enlarge(x: Tensor, size: tuple[int, ...]) -> Tensor:
    """Repeats cells, which keeps a peak's height. In whole numbers, since runtimes round a nearest resize apart."""
    for axis, (have, want) in enumerate(zip(x.shape[2:], size, strict=True), 2):
        x = x.index_select(axis, (2 * torch.arange(want, device=x.device) + 1) * have // (2 * want))
    return x


def resampling_matrix(source: int, target: int) -> Tensor:
    """[target, source]: an antialiased resize along one axis, as a product that every runtime computes alike."""
    return F.interpolate(torch.eye(source)[None, None], size=(target, source), mode="bilinear", antialias=True)[0, 0]
