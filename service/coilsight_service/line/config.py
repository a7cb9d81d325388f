"""The line file: where the cameras stand, and where the strip runs."""

from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, ValidationError, field_validator

from coilsight.errors import InputError
from coilsight.inspection.inspector import WANDER_MM
from coilsight.recipes.settings import Strict, describe
from coilsight.toml_files import read_toml
from coilsight_service.core.query import Coordinate, Name


class LineCamera(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Name
    side: Name
    offset_mm: Coordinate = Field(strict=True)  # of its view's lower side, across the strip
    recipe: Name | None = None
    mirrored: bool = False  # whether its columns run against the millimetres
    downstream_m: Coordinate = Field(0, strict=True)  # how far past the encoder's zero it stands


class Line(Strict):
    centre_mm: Coordinate | None = Field(None, strict=True)
    wander_mm: float = Field(WANDER_MM, ge=0, le=1000, strict=True)
    cameras: tuple[LineCamera, ...] = ()

    @field_validator("cameras")
    @classmethod
    def _named_once(cls, cameras: tuple[LineCamera, ...]) -> tuple[LineCamera, ...]:
        names = [camera.name for camera in cameras]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two cameras have the name {twice!r}")
        return cameras

    @classmethod
    def read(cls, path: Path) -> Self:
        if not (keys := read_toml(path)):
            raise InputError(f"{path} is empty: a line file gives cameras, centre_mm or wander_mm")
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise InputError(f"{path}: {describe(error.errors())}") from error

    @cached_property
    def by_name(self) -> dict[str | None, LineCamera]:
        return {camera.name: camera for camera in self.cameras}

    def is_mirrored(self, camera: str | None) -> bool:
        return camera in self.by_name and self.by_name[camera].mirrored

    def strip_mm(self, width_mm: float | None) -> tuple[float, float] | None:
        if width_mm is None or self.centre_mm is None:
            return None
        return self.centre_mm - width_mm / 2, self.centre_mm + width_mm / 2
