"""Reads image files. Each format goes to a library that honours its header, and refuses a file that is cut short."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import simplejpeg
from netpbmfile import NetpbmFile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

from coilsight.errors import InputError, TooLargeError
from coilsight.frames.pixels import MAX_PIXELS, Pixels, check_size, to_gray8

MAX_CHANNELS = 4
JPEG_IN_TIFF = COMPRESSION.JPEG, COMPRESSION.OJPEG  # these come out of YCbCr as RGB
TIFF_COLOURS = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE


@dataclass(frozen=True)
class ImageFile:
    """A file whose header has been read and whose pixels have not."""

    width: int
    height: int
    _read: Callable[[int | None], Pixels]

    @staticmethod
    def open(data: bytes, max_pixels: int = MAX_PIXELS) -> "ImageFile":
        if not data:
            raise InputError("the image is empty: 0 bytes")
        opener = next((opener for starts, opener in FORMATS.items() if data.startswith(starts)), None)
        if opener is None:
            raise InputError("not a PNG, BMP, TIFF, JPEG or PGM image; raw pixels need width, height and pixel_format")
        with _as_input_error():
            image = opener(data, max_pixels)
            check_size(image.width, image.height, max_pixels)
        return image

    def decode(self, bit_depth: int | None = None) -> Pixels:
        with _as_input_error():
            return self._read(bit_depth)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the libraries raise many kinds
        raise InputError(f"the image is truncated, damaged or of an unsupported form ({error})") from error


def _check_single(images: int) -> None:
    if images > 1:
        raise InputError("the file has several pages or images, and only one would be inspected: save a file a frame")


def _scaled(samples: NDArray[Any], white: int, bit_depth: int | None) -> Pixels:
    """A header that states a depth other than 8 or 16 bits says more than `bit_depth` does."""
    if white in (255, 65535):
        return to_gray8(samples, bit_depth)
    levels = np.arange(white + 1)
    table = levels * 256 // (white + 1) if white > 255 else np.rint(levels * 255 / white)
    return to_gray8(table.astype(np.uint8).take(samples))


def _png_or_bmp(data: bytes, max_pixels: int) -> ImageFile:
    try:
        header = Image.open(io.BytesIO(data), formats=("PNG", "BMP"))
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"the frame is over the limit of {max_pixels / 1e6:g} megapixels") from error
    _check_single(getattr(header, "n_frames", 1))

    def read(bit_depth: int | None) -> Pixels:
        """Pillow would keep only 8 bits of 16-bit colour, and takes longer."""
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
        array = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        if array is None:
            raise InputError("the image is truncated or damaged: send the whole file")
        return to_gray8(array[..., ::-1] if array.ndim == 3 else array, bit_depth)

    return ImageFile(header.width, header.height, read)


def _jpeg(data: bytes, _: int) -> ImageFile:
    height, width = Image.open(io.BytesIO(data), formats=("JPEG",)).size[::-1]
    return ImageFile(width, height, lambda depth: to_gray8(simplejpeg.decode_jpeg(data, "GRAY", strict=True), depth))


def _netpbm(data: bytes, _: int) -> ImageFile:
    file = NetpbmFile(io.BytesIO(data))
    _check_single(file.frames)
    if file.maxval > 65535 or file.dtype.kind != "u":
        raise InputError("this form of PGM is unsupported: save it as gray or RGB, of at most 16 bits")
    return ImageFile(file.width, file.height, lambda depth: _scaled(file.asarray(), file.maxval, depth))


def _tiff(data: bytes, max_pixels: int) -> ImageFile:
    pages = TiffFile(io.BytesIO(data)).pages
    # Thumbnails are marked as reduced. A few pages are enough to tell, however many the file claims.
    page, *others = (one.aspage() for _, one in zip(range(8), pages, strict=False) if not one.aspage().is_reduced)
    _check_single(len(others) + page.imagedepth)
    colours = page.photometric in TIFF_COLOURS or (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG_IN_TIFF
    )
    if not colours or page.samplesperpixel > MAX_CHANNELS:
        raise InputError("this TIFF's colours are unsupported: save it as gray, RGB or with a palette")
    if page.dtype is None or page.dtype.kind not in "ub" or page.dtype.itemsize > 2:
        raise InputError(f"pixels must be unsigned integers of at most 16 bits, got {page.dtype}")
    if page.is_tiled:
        check_size(page.tilewidth, page.tilelength, max_pixels)
    if not all(page.databytecounts) or not all(page.dataoffsets):  # tifffile would fill those parts with black
        raise InputError("the image is truncated or damaged: parts of the TIFF file were never written")

    def read(bit_depth: int | None) -> Pixels:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # [planes, height, width, channels in a plane]
        samples = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            palette = page.colormap.T[None]
            # Some programs write 8-bit colours into the table's 16 bits.
            return np.asarray(to_gray8(palette, 16 if palette.max() > 255 else 8)[0].take(samples[..., 0]))
        gray = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        pixels = _scaled(samples[..., 0] if gray else samples, 2**page.bitspersample - 1, bit_depth)
        return ~pixels if page.photometric == PHOTOMETRIC.MINISWHITE else pixels

    return ImageFile(page.imagewidth, page.imagelength, read)


# What a file starts with: what opens it.
FORMATS = {
    (b"\x89PNG", b"BM"): _png_or_bmp,
    (b"\xff\xd8",): _jpeg,
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): _tiff,
    (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6"): _netpbm,
}
