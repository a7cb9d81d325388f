"""Lets a ViT of fixed shape see a padded tile's strip in windows, each as an image of its own.

Patches attend only within their window, which makes attention linear in their number. Where the strip ends early, the
last window moves back and overlaps its neighbour, so that it is still full of strip.

Strip that is smaller than a window leaves padding in it. Attention would carry that into every token, and a mask would
cost the fast attention kernels. So the padding's places are filled with copies of the other tokens: attention over
evenly repeated keys is the same attention.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F


class Unpadding(NamedTuple):
    """Three lists of token numbers, for `take`. For a full tile in one window, none of them moves anything."""

    stretch: Tensor  # [B, windows × M]: spreads each window's strip over its M places, whose positions span an image
    repeat: Tensor  # [B, windows × (P + M)]: the P prefix tokens and one copy of each patch, repeated about equally
    restore: Tensor  # [B, N]: back to the tile's grid, where a patch of padding gets the nearest that is strip

    @classmethod
    def of(cls, used: Tensor, grid: tuple[int, int], window: tuple[int, int], prefix: int) -> Self:
        """`used` [B, 2] counts the rows and columns of patches that are strip."""
        rows, columns, device = used[:, :1], used[:, 1:], used.device
        height, width = window
        down, across = -(-grid[0] // height), -(-grid[1] // width)
        high, wide = rows.clamp(max=height), columns.clamp(max=width)  # of the strip in a window
        slots, distinct = prefix + height * width, prefix + high * wide

        def top(window_row: Tensor) -> Tensor:
            return torch.minimum(window_row * height, rows - high)

        def left(window_column: Tensor) -> Tensor:
            return torch.minimum(window_column * width, columns - wide)

        window_row, window_column, row, column = _coordinates((down, across, height, width), device)
        stretch = (top(window_row) + row * high // height) * grid[1] + left(window_column) + column * wide // width

        number, slot = _coordinates((down * across, slots), device)
        token = slot * distinct // slots
        patch = (token - prefix).clamp(min=0)
        copy = _middle(patch // wide, high, height) * width + _middle(patch % wide, wide, width)
        repeat = number * slots + torch.where(token < prefix, token, prefix + copy)

        row, column = _coordinates(grid, device)
        row, column = torch.minimum(row, rows - 1), torch.minimum(column, columns - 1)
        window_row, window_column = row // height, column // width
        wanted = prefix + (row - top(window_row)) * wide + column - left(window_column)
        return cls(stretch, repeat, (window_row * across + window_column) * slots + _middle(wanted, distinct, slots))


def _coordinates(shape: tuple[int, ...], device: torch.device) -> list[Tensor]:
    """For each axis, the index along it of every cell of that shape, in reading order."""
    return [one.flatten() for one in torch.meshgrid([torch.arange(n, device=device) for n in shape], indexing="ij")]


def _middle(item: Tensor, items: Tensor, places: int) -> Tensor:
    """The middle one of the places that `item` fills, when `items` are spread over `places`."""
    return ((2 * item + 1) * places + items - 1) // (2 * items)


def take(tokens: Tensor, numbers: Tensor) -> Tensor:
    """tokens[b, numbers[b, n]]"""
    offsets = torch.arange(tokens.shape[0], device=tokens.device)[:, None] * tokens.shape[1]
    return F.embedding(numbers + offsets, tokens.flatten(0, 1))
