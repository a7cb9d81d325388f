"""Everything but the weights that decides what a detector computes. A recipe stores it whole.

No field has a default, so a stored recipe never picks up a value from a later release. The values for new recipes are
in `coilsight_training.methods`.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

# A plain timm name: with a prefix such as `hf-hub:`, loading a recipe would reach for the network.
TimmName = Annotated[str, Field(pattern=r"^[\w.]+$")]
Size = tuple[int, int]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ViTSpec(Spec):
    kind: Literal["vit"]
    name: TimmName
    layers: tuple[int, ...]
    window: Size  # rows and columns of patches that attend to each other


class StudentSpec(Spec):
    kind: Literal["student"]
    widths: tuple[int, ...]
    layers: tuple[int, ...]


class TeacherSpec(Spec):
    kind: Literal["teacher"]
    name: TimmName
    layers: tuple[int, ...]


class GalvaNetSpec(Spec):
    widths: tuple[int, int, int, int]
    depths: tuple[int, int, int, int]
    kernel: int
    iws: bool
    mbca: bool
    csa: bool
    strided_stem: bool
    skip: bool


class ReweightedSpec(Spec):
    kind: Literal["reweighted"]
    neighbourhood: int


class RefiningSpec(Spec):
    galvanet: GalvaNetSpec
    deviation_scale: float  # GalvaNet sees the deviation divided by this
    # A patch's distance to its nearest row, as a share of the usual distance. Up to the first value the patch counts
    # as taught and scores nothing. From the second on, it scores in full.
    taught_ramp: tuple[float, float]


class ClassifierSpec(RefiningSpec):
    kind: Literal["classifier"]
    offset: float  # added to the classifier's logit


class ScoreWeights(Spec):
    """How `line` adds up a spot's score. The deviation has weight 1, so the unit is its standard deviation."""

    local: float
    wide: float
    head_logits: tuple[float, float]  # the range in which the two above count
    support_patches: int
    surroundings: float
    surroundings_patches: int
    speck: float
    speck_logits: tuple[float, float]
    # Two more terms for specks count in full where patches are this large, and less in smaller ones.
    blind_patch_px: float
    likely_speck: float
    likely_speck_logits: tuple[float, float]
    sure_speck_logit: float  # beyond this, a speck adds to the score without bound


class MapWeights(Spec):
    """How `line` draws its map, in the same unit. A halo is the raised deviation around a strong defect."""

    peak_patches: int
    smoothing_patches: int
    drawn: float  # of GalvaNet's mask
    local_halo: float
    calm_below: float  # where the peak nearby is lower than this, the local map is lowered
    calm: float
    wide_base: float
    wide: float
    wide_halo: float
    speck_base: float


class SpeckSpec(Spec):
    width: int
    black_level: float  # added to the brightness before its logarithm is taken, as a share of the tile's mean


class BlendSpec(RefiningSpec):
    kind: Literal["blend"]
    head_width: int
    speck_net: SpeckSpec | None  # with None, GalvaNet draws specks as a second mask.
    score: ScoreWeights
    map: MapWeights


BackboneSpec = ViTSpec | StudentSpec | TeacherSpec
ScorerSpec = ReweightedSpec | ClassifierSpec | BlendSpec


class Architecture(Spec):
    tile: Size
    grid: Size  # rows and columns of patches
    backbone: BackboneSpec = Field(discriminator="kind")
    mid_gray: float  # what a tile's mean is shown to the backbone as
    radii: tuple[int, ...]
    unit_length: bool
    dimensions: int
    neighbours: int
    scorer: ScorerSpec = Field(discriminator="kind")
