"""Reads a camera's buffer, in GenICam's pixel formats."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.errors import InputError
from coilsight.frames.pixels import MAX_PIXELS, Pixels, check_size, to_gray8

Buffer = bytes | bytearray | memoryview | NDArray[Any]
MIN_BAYER_PX = 3  # a pixel's colours come from those around it


def _high_bytes(rows: Pixels, count: int, bits: int) -> Pixels:
    """Of pixels that follow each other bit by bit, lowest first. Every fourth one starts on a byte."""
    high = np.empty((len(rows), count), np.uint8)
    for pixel in range(4):
        byte, shift = divmod(bits * (pixel + 1) - 8, 8)
        into, step = high[:, pixel::4], bits // 2
        into[:] = rows[:, byte::step][:, : into.shape[1]] >> shift
        if shift:
            into |= rows[:, byte + 1 :: step][:, : into.shape[1]] << (8 - shift)
    return high


def _outer_bytes(rows: Pixels, count: int) -> Pixels:
    """Three bytes hold two pixels, whose low bits share the middle one."""
    high = np.empty((len(rows), count), np.uint8)
    high[:, 0::2], high[:, 1::2] = rows[:, 0::3], rows[:, 2::3]
    return high


def _words(rows: Pixels, _: int) -> NDArray[Any]:
    return rows.view("<u2")


@dataclass(frozen=True)
class PixelFormat:
    bits: int  # that a pixel takes up
    unpack: Callable[[Pixels, int], NDArray[Any]] = lambda rows, _: rows  # from rows of bytes, and their pixels each
    depth: int | None = None  # of 16 bits, those that carry data
    to_gray: int | None = None  # OpenCV's conversion


PIXEL_FORMATS = {
    "Mono8": PixelFormat(8),
    "Mono10": PixelFormat(16, _words, 10),
    "Mono12": PixelFormat(16, _words, 12),
    "Mono14": PixelFormat(16, _words, 14),
    "Mono16": PixelFormat(16, _words),
    "Mono10p": PixelFormat(10, partial(_high_bytes, bits=10)),
    "Mono12p": PixelFormat(12, partial(_high_bytes, bits=12)),
    "Mono12Packed": PixelFormat(12, _outer_bytes),
    "RGB8": PixelFormat(24, to_gray=cv2.COLOR_RGB2GRAY),
    "BGR8": PixelFormat(24, to_gray=cv2.COLOR_BGR2GRAY),
    "BayerRG8": PixelFormat(8, to_gray=cv2.COLOR_BayerRGGB2GRAY),
    "BayerGR8": PixelFormat(8, to_gray=cv2.COLOR_BayerGRBG2GRAY),
    "BayerGB8": PixelFormat(8, to_gray=cv2.COLOR_BayerGBRG2GRAY),
    "BayerBG8": PixelFormat(8, to_gray=cv2.COLOR_BayerBGGR2GRAY),
}


@dataclass(frozen=True)
class RawImage:
    """A camera's buffer whose length matches its stated size."""

    data: bytes
    width: int
    height: int
    pixel_format: str
    stride: int | None

    @classmethod
    def open(
        cls,
        data: Buffer,
        width: int,
        height: int,
        pixel_format: str = "Mono8",
        stride: int | None = None,
        max_pixels: int = MAX_PIXELS,
    ) -> "RawImage":
        if pixel_format not in PIXEL_FORMATS:
            raise InputError(f"pixel_format {pixel_format!r} is not one of {', '.join(PIXEL_FORMATS)}")
        check_size(width, height, max_pixels)
        if pixel_format.startswith("Bayer") and min(width, height) < MIN_BAYER_PX:
            raise InputError(f"a Bayer frame needs at least {MIN_BAYER_PX}×{MIN_BAYER_PX} pixels")
        bits = PIXEL_FORMATS[pixel_format].bits
        if stride is not None and stride * 8 < width * bits:
            raise InputError(f"a stride of {stride} bytes is less than a row of {width} {pixel_format} pixels")
        data = bytes(data)  # a copy of anything that the camera could write to again
        expected = stride * height if stride else (width * height * bits + 7) // 8
        if len(data) != expected:
            raise InputError(
                f"{width}×{height} {pixel_format} pixels take {expected} bytes, got {len(data)}: "
                "check width, height, pixel_format and stride"
            )
        return cls(data, width, height, pixel_format, stride)

    def decode(self, bit_depth: int | None = None) -> Pixels:
        layout = PIXEL_FORMATS[self.pixel_format]
        # Without a stride the buffer is one long row: packed pixels run on across the ends of rows.
        count = self.width if self.stride else self.width * self.height
        rows = np.frombuffer(self.data, np.uint8).reshape(-1, self.stride or len(self.data))
        values = layout.unpack(rows[:, : (count * layout.bits + 7) // 8], count)
        if layout.to_gray is None:
            return to_gray8(values.reshape(self.height, self.width), layout.depth or bit_depth)
        return np.asarray(cv2.cvtColor(values.reshape(self.height, self.width, -1), layout.to_gray), np.uint8)
