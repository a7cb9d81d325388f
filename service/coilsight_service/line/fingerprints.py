"""Three ways to tell whether two frames are the same: to the last pixel, as a picture, and as a place on the strip."""

import cv2
import numpy as np
import xxhash

from coilsight.frames.pixels import Pixels

STAMP_SHARE = 32  # cameras stamp a counter or the time within this part of a frame, along one of its borders
PICTURE_ROW_STEP = 4  # the sensor's noise makes every row of a live frame new
SCENE_CELLS = 16
SCENE_ROWS = 64
SCENE_NOISE = 0.008  # of the brightness: a cell that stands out by less than this says nothing
MIN_SCENE_CELLS = 12  # with fewer that stand out, two scenes cannot be told apart
SAME_SCENE = 0.5  # a correlation. That of two different places spreads by about 0.1 around 0


def number(data: bytes | memoryview, seed: int = 0) -> int:
    """A hash that fits a signed column of 64 bits."""
    return xxhash.xxh3_64_intdigest(data, seed) - 2**63


def pixels_hash(pixels: Pixels) -> int:
    return number(pixels.data, pixels.shape[1])


def picture_hash(pixels: Pixels) -> int:
    """The same for frames that differ only in a stamp."""
    top, left = (-(-(side - 2) // STAMP_SHARE) for side in pixels.shape)
    inner = pixels[top : len(pixels) - top : PICTURE_ROW_STEP, left : pixels.shape[1] - left]
    return number(np.ascontiguousarray(inner).data, pixels.shape[1])


def scene(pixels: Pixels) -> bytes:
    """Which cells are brighter or darker than those before and after them. Noise and lighting hardly move that."""
    rows = pixels[:: max(1, len(pixels) // SCENE_ROWS)]
    cells = cv2.resize(rows, (SCENE_CELLS, SCENE_CELLS), interpolation=cv2.INTER_AREA).astype(np.float32)
    bulge = 2 * cells[1:-1] - cells[:-2] - cells[2:]
    noise = 2 + SCENE_NOISE * cells[1:-1]  # the cells were rounded
    return np.packbits([bulge > noise, bulge < -noise]).tobytes()


def same_scene(a: bytes, b: bytes) -> bool:
    half = len(a) // 2
    both, other, opposite = int.from_bytes(a), int.from_bytes(b), int.from_bytes(b[half:] + b[:half])
    counts = both.bit_count(), other.bit_count()
    agreement = (both & other).bit_count() - (both & opposite).bit_count()
    return max(counts) < MIN_SCENE_CELLS or bool(agreement > SAME_SCENE * (counts[0] * counts[1]) ** 0.5)
