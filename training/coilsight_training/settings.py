"""Everything that `fit` can be told. The defaults are the `line` preset."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from coilsight.recipes.settings import InspectionSettings, Strict

Shape = Literal["perlin", "ellipse", "rectangle", "band", "scratch"]
Fill = Literal["gray", "texture", "gain", "lump", "noise", "blur", "contrast", "moved"]
Layers = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Odd = Literal[1, 3, 5, 7, 9]


class Features(Strict):
    kind: Literal["vit", "student", "teacher"] = "vit"
    backbone: str = Field("vit_small_patch14_reg4_dinov2.lvd142m", pattern=r"^[\w.]+$")  # a plain timm name
    weights: str = "hub"  # or "random", or a file
    layers: Layers = (3, 5, 7, 9)
    radii: tuple[Odd, ...] = Field((1,), min_length=1)
    patches: int = Field(784, ge=16, le=16384)
    window: int = Field(0, ge=0)  # about this many patches a side attend to each other; with 0, all do
    min_patch_px: float = Field(8, ge=8)  # a score has one spot for every 8 pixels
    unit_length: bool = True
    dimensions: int = Field(256, ge=8)
    whitening: float = Field(0.4, ge=0, le=1)


class Bank(Strict):
    size: int = Field(8192, ge=16)
    candidates: int = Field(100_000, ge=16)
    neighbours: int = Field(5, ge=1, le=16)
    neighbourhood: int = Field(9, ge=1, le=16)  # b of the reweighted score; 1 turns reweighting off
    views: int = Field(140, ge=0)  # flipped and relit copies are added until the bank has seen this many tiles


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
    steps: PositiveInt = 1500
    speck_steps: PositiveInt = 2500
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


class Settings(InspectionSettings):
    seed: int = Field(0, ge=0, lt=2**63)
    bit_depth: int | None = Field(None, ge=8, le=16)
    strip_edges: bool = True
    int8: bool = True  # whether to add the 8-bit precision, which CPUs run fastest
    score: Literal["blend", "reweighted", "classifier"] = "blend"
    features: Features = Features()
    bank: Bank = Bank()
    galvanet: GalvaNet = GalvaNet()
    anomalies: Anomalies = Anomalies()
    training: Training = Training()
    student: Student = Student()
