"""Everything that `fit` can be told. A recipe stores all of it. The defaults are the `line` preset."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from coilsight.errors import InputError

Shape = Literal["perlin", "ellipse", "rectangle", "band", "scratch"]
Fill = Literal["gray", "texture", "gain", "lump", "noise", "blur", "contrast", "moved"]
Layers = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Odd = Literal[1, 3, 5, 7, 9]


def describe(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors on one line."""
    plainer = {"extra_forbidden": "unknown name"}
    return "; ".join(f"{'.'.join(map(str, one['loc']))}: {plainer.get(one['type'], one['msg'])}" for one in problems)


def _ascending(pair: tuple[int, int]) -> tuple[int, int]:
    if pair[0] >= pair[1]:
        raise ValueError("a range is [first column, one past the last]")
    return pair


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Features(Strict):
    kind: Literal["vit", "student", "teacher"] = "vit"
    # A plain timm name: with a prefix such as `hf-hub:`, loading a recipe would reach for the network.
    backbone: str = Field("vit_small_patch14_reg4_dinov2.lvd142m", pattern=r"^[\w.]+$")
    weights: str = "hub"  # or "random", or a file
    layers: Layers = (3, 5, 7, 9)
    radii: tuple[Odd, ...] = Field((1,), min_length=1)
    patches: int = Field(1024, ge=16, le=16384)
    min_patch_px: float = Field(8, ge=8)  # a score has one spot for every 8 pixels
    unit_length: bool = True
    dimensions: int = Field(256, ge=8)
    whitening: float = Field(0.4, ge=0, le=1)


class Bank(Strict):
    size: int = Field(8192, ge=16)
    candidates: int = Field(100_000, ge=16)
    neighbours: int = Field(5, ge=1, le=16)
    neighbourhood: int = Field(9, ge=1, le=16)  # b of the reweighted score; 1 turns reweighting off
    views: int = Field(140, ge=0)  # tiles are made up to this with flipped and relit copies; a third more are cut


class GalvaNet(Strict):
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, Annotated[int, Field(ge=2, multiple_of=2)]] = (16, 16, 32, 48)
    depths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (1, 1, 1, 2)
    kernel: Odd = 3
    iws: bool = False
    mbca: bool = False
    csa: bool = False
    strided_stem: bool = True
    skip: bool = True


class Anomalies(Strict):
    shapes: tuple[Shape, ...] = Field(
        ("perlin", "perlin", "ellipse", "rectangle", "scratch", "scratch", "scratch"), min_length=1
    )
    fills: tuple[Fill, ...] = Field(("gray", "texture", "gain", "gain", "gain", "gain", "noise"), min_length=1)
    soft: bool = True
    textures: str | None = None  # a folder
    pool: PositiveInt = 120


class Training(Strict):
    steps: PositiveInt = 1800
    head_steps: PositiveInt = 400
    batch: int = Field(16, ge=2)
    crop_px: int = Field(128, ge=32, multiple_of=32)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(0.005, gt=0)
    dice: bool = True
    dilation_px: Odd = 1
    classification_weight: float = Field(1.0, ge=0)


class Student(Strict):
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (16, 32, 64, 64, 64)
    loss: Literal["cosine", "squared"] = "cosine"
    loss_layers: tuple[Literal[2, 3, 4, 5], ...] = Field((2, 3, 4, 5), min_length=1)
    synthetic_defects: bool = True
    steps: PositiveInt = 500
    learning_rate: float = Field(0.005, gt=0)


class Settings(Strict):
    seed: int = Field(0, ge=0, lt=2**63)
    false_alarm_rate: float = Field(0.01, gt=0, le=0.5)
    min_area_px: int = Field(0, ge=0)
    bit_depth: int | None = Field(None, ge=8, le=16)
    mm_per_px_along: float | None = Field(None, gt=0, le=100)
    mm_per_px_across: float | None = Field(None, gt=0, le=100)
    strip_edges: bool = True
    ignore_columns: tuple[Annotated[tuple[NonNegativeInt, NonNegativeInt], AfterValidator(_ascending)], ...] = ()
    score: Literal["blend", "reweighted", "classifier"] = "blend"
    features: Features = Features()
    bank: Bank = Bank()
    galvanet: GalvaNet = GalvaNet()
    anomalies: Anomalies = Anomalies()
    training: Training = Training()
    student: Student = Student()


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = _overlay(merged[name], value) if nested else value
    return merged


def changed(fields: Mapping[str, Any], *changes: Mapping[str, Any]) -> Settings:
    """Later changes win."""
    try:
        return Settings.model_validate(reduce(_overlay, changes, fields))
    except ValidationError as error:
        raise InputError(f"bad settings: {describe(error.errors())}") from error
