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
    left, _, width, _ = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return [mask.size]
    columns = cv2.transpose(mask.view(np.uint8)[:, left : left + width]).ravel().view(bool)
    changes = np.flatnonzero(np.diff(columns, prepend=False, append=False)) + left * len(mask)
    counts: list[int] = np.diff(changes, prepend=0, append=mask.size).tolist()
    return counts if counts[-1] else counts[:-1]


def from_run_lengths(counts: Sequence[int], height: int, width: int) -> Mask:
    if len(counts) == 1:
        return np.zeros((height, width), bool)
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, height).T


def to_png(mask: Mask) -> bytes:
    return bytes(cv2.imencode(".png", mask.view(np.uint8) * np.uint8(255))[1])
