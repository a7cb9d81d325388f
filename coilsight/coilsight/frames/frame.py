"""One camera image, and where on the coil it was taken."""

from dataclasses import InitVar, dataclass, fields
from operator import attrgetter
from os import PathLike, fsencode
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from coilsight.errors import InputError
from coilsight.frames.files import ImageFile
from coilsight.frames.pixels import Pixels, to_gray8, unchangeable
from coilsight.frames.raw import Buffer, RawImage


@dataclass(frozen=True, kw_only=True, eq=False)
class Origin:
    """What a frame says about itself, and its result echoes."""

    frame_id: str | None = None
    coil_id: str | None = None
    pass_no: int | None = None
    side: str | None = None
    camera: str | None = None
    position_m: float | None = None  # of the first row, along the coil
    offset_mm: float | None = None  # of the first column, across the strip
    strip_from_mm: float | None = None  # where the line says that the strip lies, in the coordinates of `offset_mm`
    strip_to_mm: float | None = None


ORIGIN_FIELDS = tuple(field.name for field in fields(Origin))
_origin_values = attrgetter(*ORIGIN_FIELDS)


def origin_of(source: object) -> dict[str, Any]:
    return dict(zip(ORIGIN_FIELDS, _origin_values(source), strict=True))


def read_file(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def printable_path(path: str | PathLike[str]) -> str:
    """A name in an old code page is not valid text, and JSON and protobuf take nothing else."""
    return fsencode(path).decode(errors="replace")


@dataclass(frozen=True, eq=False)
class Frame(Origin):
    """Gray 8-bit pixels, made so from RGB, RGBA or 16 bits. Rows follow each other along the strip.

    The frame keeps its own copy, so the array that it was made from may be used again.
    """

    pixels: Pixels
    bit_depth: InitVar[int | None] = None

    def __post_init__(self, bit_depth: int | None) -> None:
        if self.strip_from_mm is not None and self.strip_to_mm is not None and self.strip_from_mm >= self.strip_to_mm:
            raise InputError(f"strip_from_mm ({self.strip_from_mm}) must be less than strip_to_mm ({self.strip_to_mm})")
        object.__setattr__(self, "pixels", unchangeable(to_gray8(self.pixels, bit_depth)))

    @classmethod
    def read(cls, path: str | PathLike[str], *, bit_depth: int | None = None, **origin: Any) -> "Frame":
        data = read_file(path)
        try:
            return cls(ImageFile.open(data).decode(bit_depth), **origin)
        except InputError as error:
            raise type(error)(f"{path}: {error}") from error

    @classmethod
    def from_raw(
        cls,
        data: Buffer,
        width: int,
        height: int,
        pixel_format: str = "Mono8",
        *,
        stride: int | None = None,
        bit_depth: int | None = None,
        **origin: Any,
    ) -> "Frame":
        return cls(RawImage.open(data, width, height, pixel_format, stride).decode(bit_depth), **origin)


FrameLike = Frame | NDArray[Any] | str | PathLike[str]


def as_frame(source: FrameLike, bit_depth: int | None = None) -> Frame:
    if isinstance(source, Frame):
        return source
    if isinstance(source, str | PathLike):
        return Frame.read(source, bit_depth=bit_depth, frame_id=printable_path(Path(source).name))
    return Frame(source, bit_depth)
