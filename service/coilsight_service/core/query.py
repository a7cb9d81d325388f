"""What a client may say about a frame, over either protocol."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from coilsight.errors import InputError
from coilsight.frames.files import ImageFile
from coilsight.frames.raw import PIXEL_FORMATS, RawImage
from coilsight.inspection.masks import MaskForm
from coilsight.recipes.settings import describe

NO_NUL = r"^[^\x00]*$"  # PostgreSQL stores no such text
Name = Annotated[str, Field(min_length=1, max_length=256, pattern=NO_NUL)]
PRINTABLE = r"^[^\x00-\x1f]*$"  # a coil's id must work in a URL's path
CoilId = Annotated[str, Field(min_length=1, max_length=256, pattern=PRINTABLE)]
PassNo = Annotated[int, Field(ge=0, lt=2**31)]
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
COIL_ID: TypeAdapter[dict[str, str]] = TypeAdapter(dict[str, CoilId])  # under its name, which an error then gives


def check_coil_id(coil_id: object) -> str:
    try:
        return COIL_ID.validate_python({"coil_id": coil_id})["coil_id"]
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    recipe: Name | None = Field(None, description="May be left out when the server has one recipe.")
    mask: MaskForm = Field("rle", description="COCO's uncompressed run lengths, a base64 PNG, or none.")
    max_defects: int = Field(100, ge=1, description="How many defects to list, worst first.")
    bit_depth: int | None = Field(None, ge=8, le=16, description="How many bits of a 16-bit pixel carry data.")
    deadline_ms: float | None = Field(None, gt=0, le=3_600_000, description="A later result is refused instead.")

    width: int | None = Field(None, description="Of raw pixels.")
    height: int | None = Field(None, description="Of raw pixels.")
    pixel_format: str | None = Field(None, description=f"Of raw pixels: {', '.join(PIXEL_FORMATS)}.")
    stride: int | None = Field(None, description="Bytes from one raw row's start to the next.")

    frame_id: Name | None = None
    coil_id: CoilId | None = None
    pass_no: PassNo | None = None
    side: Name | None = None
    camera: Name | None = None
    position_m: Coordinate | None = Field(None, description="Of the first row, along the coil.")
    offset_mm: Coordinate | None = Field(None, description="Of the first column, across the strip.")
    strip_from_mm: Coordinate | None = Field(None, description="Where the line says that the strip begins, across.")
    strip_to_mm: Coordinate | None = Field(None, description="Where it says that the strip ends.")

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """An empty string is how many clients leave a field out."""
        try:
            return cls.model_validate({name: value for name, value in fields.items() if value != ""})
        except ValidationError as error:
            raise InputError(describe(error.errors())) from error

    def open(self, data: bytes, max_pixels: int) -> ImageFile | RawImage:
        if (self.width, self.height, self.pixel_format, self.stride) == (None,) * 4:
            return ImageFile.open(data, max_pixels)
        if self.width is None or self.height is None:
            raise InputError("raw pixels need both width and height")
        return RawImage.open(data, self.width, self.height, self.pixel_format or "Mono8", self.stride, max_pixels)
