"""Turns arrays into the 8-bit gray pixels that everything else works on."""

import hashlib
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.errors import InputError, TooLargeError

Pixels = NDArray[np.uint8]

MAX_PIXELS = 64_000_000


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width < 1 or height < 1:
        raise InputError(f"the frame is empty: {width}×{height} pixels")
    if width * height > max_pixels:
        raise TooLargeError(
            f"{width}×{height} pixels are over the limit of {max_pixels / 1e6:g} megapixels: send it in parts"
        )


def to_gray8(array: NDArray[Any], bit_depth: int | None = None) -> Pixels:
    """From 8- or 16-bit pixels that are gray, RGB or RGBA. `bit_depth` says how many of 16 bits carry data."""
    if bit_depth is not None and not 8 <= bit_depth <= 16:
        raise InputError(f"bit_depth must be from 8 to 16, got {bit_depth}")
    if array.dtype == np.uint8 and array.ndim == 2 and array.size:
        return np.ascontiguousarray(array)
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise InputError(f"pixels must be 8- or 16-bit unsigned integers, got {array.dtype}")
    if array.size == 0 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"pixels must be height × width, with 1, 3 or 4 channels, got the shape {array.shape}")
    array = np.ascontiguousarray(array, f"u{array.itemsize}")
    gray = cv2.cvtColor(array, cv2.COLOR_RGB2GRAY) if array.shape[2:] > (1,) else array.reshape(array.shape[:2])
    if gray.dtype == np.uint8:
        return np.asarray(gray, np.uint8)
    peak = int(gray.max())
    if bit_depth is None and peak < 4096:
        raise InputError(
            f"the brightest of these 16-bit pixels is {peak}, as with 10- or 12-bit data: "
            "set bit_depth (--bit-depth) to the camera's depth, or to 16 if the frame really is that dark"
        )
    if bit_depth is not None and peak >> bit_depth:
        raise InputError(f"a pixel of {peak} does not fit in {bit_depth} bits: check bit_depth and pixel_format")
    return np.asarray(gray >> ((bit_depth or 16) - 8), np.uint8)


def unchangeable(pixels: Pixels) -> Pixels:
    """Themselves where they lie in `bytes`, and else a copy: a camera fills the same buffer with its next frame."""
    owner: object = pixels
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return pixels if isinstance(owner, bytes) else pixels.copy()


def digest(pixels: Pixels) -> str:
    return hashlib.sha1(pixels.data).hexdigest()[:16]
