"""Turns files, camera buffers and arrays into the 8-bit gray pixels that everything else works on."""

import io
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from coilsight.errors import InputError, TooLargeError

Pixels = NDArray[np.uint8]

MAX_PIXELS = 64_000_000
FILE_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM")
# GenICam name: (bits that a pixel takes up, bits of those that carry data)
PIXEL_FORMATS = {
    "Mono8": (8, 8),
    "Mono10": (16, 10),
    "Mono12": (16, 12),
    "Mono14": (16, 14),
    "Mono16": (16, None),
    "Mono12p": (12, 12),
    "Mono12Packed": (12, 12),
}
# OpenCV turns a TIFF by its orientation tag under every flag. To undo it: (step down, step across, transpose).
TIFF_TURNS = {
    2: (1, -1, False),
    3: (-1, -1, False),
    4: (-1, 1, False),
    5: (1, 1, True),
    6: (1, -1, True),
    7: (-1, -1, True),
    8: (-1, 1, True),
}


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


@dataclass(frozen=True)
class ImageFile:
    """A file whose header has been read and whose pixels have not."""

    data: bytes
    width: int
    height: int
    tiff_orientation: int

    @classmethod
    def open(cls, data: bytes, max_pixels: int = MAX_PIXELS) -> "ImageFile":
        if not data:
            raise InputError("the image is empty: 0 bytes")
        try:
            header = Image.open(io.BytesIO(data), formats=FILE_FORMATS)
            tiff = header.format == "TIFF"
            orientation = header.getexif().get(ExifTags.Base.Orientation, 1) if tiff else 1
        except Image.DecompressionBombError as error:
            raise TooLargeError(f"the frame is over the limit of {max_pixels / 1e6:g} megapixels") from error
        except Exception as error:  # Pillow's parsers raise many kinds on a damaged header
            raise InputError(
                "not a PNG, BMP, TIFF, JPEG or PGM image, or its header is damaged or truncated; "
                "raw pixels need width, height and pixel_format"
            ) from error
        check_size(header.width, header.height, max_pixels)
        if tiff and getattr(header, "is_animated", False):
            raise InputError("the TIFF file has several pages, and only one would be inspected: save a file a frame")
        return cls(data, header.width, header.height, orientation)

    def decode(self, bit_depth: int | None = None) -> Pixels:
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
        try:
            array = cv2.imdecode(np.frombuffer(self.data, np.uint8), flags)
        except cv2.error as error:
            raise InputError(f"the image cannot be decoded: {error.err}") from error
        if array is None:
            raise InputError("the image is truncated or damaged: send the whole file")
        down, across, transpose = TIFF_TURNS.get(self.tiff_orientation, (1, 1, False))
        array = array[::down, ::across].swapaxes(0, 1) if transpose else array[::down, ::across]
        return to_gray8(array[..., ::-1] if array.ndim == 3 else array, bit_depth)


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
        data: bytes,
        width: int,
        height: int,
        pixel_format: str = "Mono8",
        stride: int | None = None,
        max_pixels: int = MAX_PIXELS,
    ) -> "RawImage":
        if pixel_format not in PIXEL_FORMATS:
            raise InputError(f"pixel_format {pixel_format!r} is not one of {', '.join(PIXEL_FORMATS)}")
        check_size(width, height, max_pixels)
        bits = PIXEL_FORMATS[pixel_format][0]
        if stride is not None and stride * 8 < width * bits:
            raise InputError(f"a stride of {stride} bytes is less than a row of {width} {pixel_format} pixels")
        expected = stride * height if stride else (width * height * bits + 7) // 8
        if len(data) != expected:
            raise InputError(
                f"{width}×{height} {pixel_format} pixels take {expected} bytes, got {len(data)}: "
                "check width, height, pixel_format and stride"
            )
        return cls(data, width, height, pixel_format, stride)

    def decode(self, bit_depth: int | None = None) -> Pixels:
        bits, depth = PIXEL_FORMATS[self.pixel_format]
        # Without a stride the buffer is one long row: packed pixels run on across the ends of rows.
        count = self.width if self.stride else self.width * self.height
        rows = np.frombuffer(self.data, np.uint8).reshape(-1, self.stride or len(self.data))
        rows = rows[:, : (count * bits + 7) // 8]
        values = self._unpack_high_bytes(rows, count) if bits == 12 else rows.view(f"<u{bits // 8}")
        return to_gray8(values.reshape(self.height, self.width), depth or bit_depth)

    def _unpack_high_bytes(self, rows: Pixels, count: int) -> Pixels:
        """Three bytes hold two pixels. The first one's high bits lie in byte 0 (Mono12Packed) or 0 and 1 (Mono12p)."""
        high = np.empty((len(rows), count), np.uint8)
        first = rows[:, 0::3]
        high[:, 0::2] = (first >> 4 | rows[:, 1::3] << 4) if self.pixel_format == "Mono12p" else first
        high[:, 1::2] = rows[:, 2::3]
        return high
