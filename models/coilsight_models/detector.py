"""The three stages put together, as a recipe's settings describe them."""

import math
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from coilsight_models.blending import BlendingScorer
from coilsight_models.galvanet import GalvaNet
from coilsight_models.patch_features import PatchFeatures
from coilsight_models.refined_scoring import ClassifyingScorer
from coilsight_models.residual_head import ResidualHead
from coilsight_models.scoring import ReweightedScorer, Scorer
from coilsight_models.search import BankSearch
from coilsight_models.vgg_stages import VGGStages
from coilsight_models.vit_stages import ViTStages


class Detector(nn.Module):
    """The bank is an input, so that teaching a recipe changes no network."""

    def __init__(self, features: PatchFeatures, search: BankSearch, refine: Scorer) -> None:
        super().__init__()
        self.features, self.search, self.refine = features, search, refine

    def forward(self, tiles: Tensor, extents: Tensor, bank: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(tiles, extents)
        scores: tuple[Tensor, Tensor] = self.refine(tiles, extents, features, self.search(features, bank), bank)
        return scores


def patch_grid(tile: tuple[int, int], patches: int, min_patch_px: float) -> tuple[int, int]:
    """About `patches` square patches that cover the tile."""
    side = max(min_patch_px, math.sqrt(tile[0] * tile[1] / patches))
    return max(2, round(tile[0] / side)), max(2, round(tile[1] / side))


def build_detector(settings: Mapping[str, Any], tile: tuple[int, int], weights: Mapping[str, Any]) -> Detector:
    """`weights` are timm's arguments for the backbone's: none for a detector whose state is loaded afterwards."""
    wanted = settings["features"]
    grid = patch_grid(tile, wanted["patches"], wanted["min_patch_px"])
    backbone: ViTStages | VGGStages
    if wanted["kind"] == "vit":
        backbone = ViTStages(wanted["backbone"], wanted["layers"], grid, weights)
    elif wanted["kind"] == "student":
        backbone = VGGStages.student(settings["student"]["widths"], wanted["layers"])
    else:
        backbone = VGGStages.teacher(wanted["backbone"], wanted["layers"], weights)
    features = PatchFeatures(
        backbone,
        tile=tile,
        grid=grid,
        radii=wanted["radii"],
        unit_length=wanted["unit_length"],
        dimensions=wanted["dimensions"],
    )

    scorer: Scorer
    if settings["score"] == "reweighted":
        scorer = ReweightedScorer(tile, grid, settings["bank"]["neighbourhood"])
    elif settings["score"] == "classifier":
        scorer = ClassifyingScorer(tile, grid, GalvaNet(**settings["galvanet"], classifier=True))
    else:
        head = ResidualHead(features.projection.out_features, width=32)
        scorer = BlendingScorer(tile, grid, GalvaNet(**settings["galvanet"], classifier=False, masks=2), head)
    return Detector(features, BankSearch(settings["bank"]["neighbours"]), scorer).eval()
