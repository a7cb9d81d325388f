"""The three stages put together, as an architecture describes them."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from coilsight_models.architecture import Architecture
from coilsight_models.blending import BlendingScorer
from coilsight_models.patch_features import PatchFeatures
from coilsight_models.refined_scoring import ClassifyingScorer
from coilsight_models.scoring import ReweightedScorer, Scorer
from coilsight_models.search import BankSearch
from coilsight_models.vgg_stages import VGGStages
from coilsight_models.vit_stages import ViTStages

# By the `kind` of a spec. A backbone is made from its spec, the grid, and timm's arguments for its weights.
BACKBONES: dict[str, Callable[[Any, tuple[int, int], Mapping[str, Any]], ViTStages | VGGStages]] = {
    "vit": ViTStages,
    "student": lambda spec, _grid, _weights: VGGStages.student(spec.widths, spec.layers),
    "teacher": lambda spec, _grid, weights: VGGStages.teacher(spec.name, spec.layers, weights),
}
SCORERS: dict[str, Callable[[Any, PatchFeatures], Scorer]] = {
    "reweighted": ReweightedScorer,
    "classifier": ClassifyingScorer,
    "blend": BlendingScorer,
}


class Detector(nn.Module):
    """The bank is an input, so that teaching a recipe changes no network."""

    def __init__(self, architecture: Architecture, weights: Mapping[str, Any] | None = None) -> None:
        """`weights` are timm's arguments for the backbone's. A detector whose state is loaded later needs none."""
        super().__init__()
        backbone = BACKBONES[architecture.backbone.kind](architecture.backbone, architecture.grid, weights or {})
        self.features = PatchFeatures(backbone, architecture)
        self.search = BankSearch(architecture.neighbours)
        self.refine = SCORERS[architecture.scorer.kind](architecture.scorer, self.features)
        self.eval()

    def forward(self, tiles: Tensor, extents: Tensor, bank: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(tiles, extents)
        scores: tuple[Tensor, Tensor] = self.refine(tiles, extents, features, self.search(features, bank), bank)
        return scores
