"""`recipe.json`, in the current format."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from coilsight.inspection.cuts import CutAllowance
from coilsight.inspection.exposure import ExposureRange
from coilsight.inspection.growth import Growth
from coilsight.inspection.kinds import KindsSpec
from coilsight.recipes.settings import InspectionSettings, Strict

FORMAT = 2
# Engines in fp32 and in fp16 agree closely enough to share `float`.
Precision = Literal["float", "int8"]


class Thresholds(Strict):
    """In the networks' own units. Results give scores in multiples of `frame`, and maps in multiples of `pixel`."""

    frame: float = Field(gt=0)
    pixel: float = Field(gt=0)
    growth: Growth | None = None  # a recipe of format 1 has none
    finder_gain: float = 0  # see Kinds.likeness


class Manifest(Strict):
    format: int = FORMAT
    version: str = ""
    preset: str
    settings: InspectionSettings
    tile: tuple[int, int]
    grid: tuple[int, int]  # rows and columns of patches in a tile
    neighbours: int  # rows of the bank that the search finds for a patch
    min_background_px: int | None  # see Surroundings
    background_px: tuple[int, int] = (0, 0)  # how far in from the left and right the good frames showed background
    thresholds: dict[Precision, Thresholds]  # each of these precisions also has its own bank
    cuts: CutAllowance
    exposure: ExposureRange
    kinds: KindsSpec | None = None  # None until it is given examples
    # The ONNX graphs hold the networks whole. Only the torch engines build them from this, and check it as they do.
    architecture: dict[str, Any]
    fitted_with: dict[str, Any]  # every setting of `fit`, as a record that nothing reads
    left_out: dict[str, str] = Field(default_factory=dict)  # training frame: why
    checksums: dict[Annotated[str, Field(pattern=r"^\w+\.\w+$")], str] = Field(default_factory=dict)


def content_id(fields: Mapping[str, Any]) -> str:
    """A recipe's version. It is taken over the fields as its file holds them, so upgrading a format changes no id."""
    content = {name: value for name, value in fields.items() if name != "version"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]
