"""Lets a ViT of fixed shape see a padded tile's strip as an image of its own.

Attention would carry the padding into every token, and a mask would cost the fast attention kernels. So the padding's
places are filled with copies of the other tokens: attention over evenly repeated keys is the same attention.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F


class Unpadding(NamedTuple):
    """Three lists of token numbers, for `take`. For a full tile, none of them moves anything."""

    stretch: Tensor  # [B, N]: spreads the strip's patches over the grid, so that their positions span the image
    repeat: Tensor  # [B, P + N]: the P prefix tokens and one copy of each patch, all repeated about equally often
    restore: Tensor  # [B, N]: back to the tile's grid, where a patch of padding gets the nearest that is strip

    @classmethod
    def of(cls, used: Tensor, grid: tuple[int, int], prefix: int) -> Self:
        """`used` [B, 2] counts the rows and columns of patches that are strip."""
        rows, columns = used[:, :1], used[:, 1:]
        height, width = grid
        slots, distinct = prefix + height * width, prefix + rows * columns
        row = torch.arange(height, device=used.device).repeat_interleave(width)
        column = torch.arange(width, device=used.device).repeat(height)

        token = torch.arange(slots, device=used.device) * distinct // slots
        patch = (token - prefix).clamp(min=0)
        copy = _middle(patch // columns, rows, height) * width + _middle(patch % columns, columns, width)
        wanted = prefix + torch.minimum(row, rows - 1) * columns + torch.minimum(column, columns - 1)
        return cls(
            stretch=row * rows // height * width + column * columns // width,
            repeat=torch.where(token < prefix, token, prefix + copy),
            restore=_middle(wanted, distinct, slots),
        )


def _middle(item: Tensor, items: Tensor, places: int) -> Tensor:
    """The middle one of the places that `item` fills, when `items` are spread over `places`."""
    return ((2 * item + 1) * places + items - 1) // (2 * items)


def take(tokens: Tensor, numbers: Tensor) -> Tensor:
    """tokens[b, numbers[b, n]]"""
    offsets = torch.arange(tokens.shape[0], device=tokens.device)[:, None] * tokens.shape[1]
    return F.embedding(numbers + offsets, tokens.flatten(0, 1))
