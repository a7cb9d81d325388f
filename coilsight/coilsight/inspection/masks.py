"""A mask's forms on the wire."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
MaskForm = Literal["rle", "png", "none"]


def to_run_lengths(mask: Mask) -> list[int]:
    """COCO's uncompressed counts: column by column, starting with a run of zeros."""
    height = len(mask)
    rows, columns = np.divmod(np.flatnonzero(mask[1:] != mask[:-1]), mask.shape[1])
    at_tops = np.flatnonzero(mask[0] != np.append(False, mask[-1, :-1]))  # a column goes on from the one before it
    changes = np.sort(np.concatenate([columns * height + rows + 1, at_tops * height]))
    counts: list[int] = np.diff(changes, prepend=0, append=mask.size).tolist()
    return counts


def from_run_lengths(counts: Sequence[int], height: int, width: int) -> Mask:
    if len(counts) == 1:
        return np.zeros((height, width), bool)
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, height).T


def to_png(mask: Mask) -> bytes:
    return bytes(cv2.imencode(".png", mask.view(np.uint8) * np.uint8(255))[1])
