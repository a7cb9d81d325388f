"""The line file: where the cameras stand, where the strip runs, and what a coil is graded by."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from coilsight.errors import InputError
from coilsight.inspection.inspector import WANDER_MM
from coilsight.recipes.settings import describe
from coilsight.toml_files import read_toml
from coilsight_service.core.query import Coordinate, Name
from coilsight_service.grading.rules import Named, Rules, check_named_once


class LineCamera(Named):
    side: Name
    offset_mm: Coordinate = Field(strict=True)  # of its view's lower side, across the strip
    recipe: Name | None = None
    mirrored: bool = False  # whether its columns run against the millimetres
    downstream_m: Coordinate = Field(0, strict=True)  # how far past the encoder's zero it stands


class Roll(Named):
    diameter_mm: float = Field(gt=0, le=1e4, strict=True)
    side: Name | None = None  # that it touches
    elongation: float = Field(1, ge=1, le=100, strict=True)  # how many times longer the strip is by the cameras

    @property
    def period_m(self) -> float:
        return math.pi * self.diameter_mm * self.elongation / 1000


class Line(Rules):
    centre_mm: Coordinate | None = Field(None, strict=True)
    wander_mm: float = Field(WANDER_MM, ge=0, le=1000, strict=True)
    cameras: tuple[LineCamera, ...] = ()
    rolls: tuple[Roll, ...] = ()
    kinds: tuple[Name, ...] = ()  # in the order of their numbers for the PLC

    @field_validator("cameras")
    @classmethod
    def _named_once(cls, cameras: tuple[LineCamera, ...]) -> tuple[LineCamera, ...]:
        check_named_once("cameras", cameras)
        return cameras

    @model_validator(mode="after")
    def _sides_have_cameras(self) -> Self:
        """A misspelt side would make a limit count nothing."""
        named = {side for limit in self.limits for side in limit.sides or ()} | {roll.side for roll in self.rolls}
        sides = {camera.side for camera in self.cameras}
        if sides and (unknown := [side for side in named - sides if side]):
            raise ValueError(f"no camera has the side {min(unknown)!r}; theirs are: {', '.join(sorted(sides))}")
        return self

    @classmethod
    def of_run(cls, run: dict[str, Any]) -> Self:
        """The one that a run keeps."""
        return cls.model_validate_json(run["line"]) if run["line"] else cls()

    @classmethod
    def read(cls, path: Path) -> Self:
        if not (keys := read_toml(path)):
            raise InputError(f"{path} is empty: a line file gives cameras, centre_mm, wander_mm or grades")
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
