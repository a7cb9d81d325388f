"""The third stage where GalvaNet takes part: what `vqgnet` and `line` share, and `vqgnet`'s own."""

import torch
from torch import Tensor
from torch.nn import functional as F

from coilsight_models.architecture import ClassifierSpec, RefiningSpec
from coilsight_models.galvanet import GalvaNet
from coilsight_models.patch_features import PatchFeatures
from coilsight_models.scoring import Scorer, distances
from coilsight_models.tiles import inside, relative_brightness, resize

# Lower than any logit, and still finite in fp16.
OFF_STRIP_LOGIT = -1e4


class RefiningScorer(Scorer):
    """Shows GalvaNet the tile and the distance map, each in units of its spread over good frames."""

    distance_mean: Tensor
    distance_std: Tensor
    contrast: Tensor

    def __init__(self, spec: RefiningSpec, features: PatchFeatures, refiner: GalvaNet) -> None:
        super().__init__(features)
        self.refiner, self.deviation_scale, self.taught_ramp = refiner, spec.deviation_scale, spec.taught_ramp
        for name in ("distance_mean", "distance_std", "contrast"):
            self.register_buffer(name, torch.ones(()))

    def deviation(self, features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
        """[B, 1, rows, columns]"""
        return self.on_grid((distances(features, nearest, bank)[..., None] - self.distance_mean) / self.distance_std)

    def image(self, tiles: Tensor, extents: Tensor) -> Tensor:
        """[B, 1, H, W], zero on the padding, as beyond a frame's border."""
        return relative_brightness(tiles, self.contrast.dtype) / self.contrast * inside(extents, self.tile, self.tile)

    def coarse_map(self, extents: Tensor, deviation: Tensor) -> Tensor:
        """[B, 1, H, W]: the deviation as GalvaNet sees it."""
        return resize(deviation / self.deviation_scale, self.tile) * inside(extents, self.tile, self.tile)

    def refiner_inputs(self, tiles: Tensor, extents: Tensor, deviation: Tensor) -> Tensor:
        return torch.cat([self.image(tiles, extents), self.coarse_map(extents, deviation)], 1)

    def novelty(self, features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
        """[B, H/8, W/8]: 1, except far closer to a row of the bank than new strip ever comes.

        That is where a patch has been taught as good, and the networks, which know nothing of it, must be overruled.
        """
        share_of_usual = self.on_grid(distances(features, nearest[..., :1], bank)[..., None]) / self.distance_mean
        taught, new = self.taught_ramp
        return resize(((share_of_usual - taught) / (new - taught)).clamp(0, 1), self.spots_size)[:, 0]


class ClassifyingScorer(RefiningScorer):
    """VQGNet: GalvaNet's mask is the map, and its classifier gives the frame's score.

    That score is shared out over the spots in proportion to the mask, so that it has a place in the frame.
    """

    def __init__(self, spec: ClassifierSpec, features: PatchFeatures) -> None:
        super().__init__(spec, features, GalvaNet(**spec.galvanet.model_dump(), classifier=True))
        self.offset = spec.offset

    def forward(
        self, tiles: Tensor, extents: Tensor, features: Tensor, nearest: Tensor, bank: Tensor
    ) -> tuple[Tensor, Tensor]:
        deviation = self.deviation(features, nearest, bank)
        logits, verdict = self.refiner(self.refiner_inputs(tiles, extents, deviation))
        logits = resize(logits, self.map_size)
        spots = self.spots(logits).masked_fill(~inside(extents, self.tile, self.spots_size)[:, 0], OFF_STRIP_LOGIT)
        share = (spots - spots.amax((1, 2), keepdim=True)).exp() * self.novelty(features, nearest, bank)
        return logits[:, 0].sigmoid(), F.softplus(verdict + self.offset)[:, None, None] * share
