"""The third stage where GalvaNet takes part: what `vqgnet` and `line` share, and `vqgnet`'s own."""

import torch
from torch import Tensor
from torch.nn import functional as F

from coilsight_models.galvanet import GalvaNet
from coilsight_models.scoring import Scorer, distances
from coilsight_models.tiles import inside, relative_brightness, resize

# Scores are positive and their tail is extrapolated, so good frames' logits must lie on softplus's straight part.
CLASSIFIER_OFFSET = 10.0


class RefiningScorer(Scorer):
    """Shows GalvaNet the tile and the distance map, each in units of its spread over good frames."""

    distance_mean: Tensor
    distance_std: Tensor
    contrast: Tensor

    def __init__(self, tile: tuple[int, int], grid: tuple[int, int], refiner: GalvaNet) -> None:
        super().__init__(tile, grid)
        self.refiner = refiner
        for name in ("distance_mean", "distance_std", "contrast"):
            self.register_buffer(name, torch.ones(()))

    def deviation(self, features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
        """[B, 1, rows, columns]"""
        return self.on_grid((distances(features, nearest, bank)[..., None] - self.distance_mean) / self.distance_std)

    def refiner_inputs(self, tiles: Tensor, extents: Tensor, deviation: Tensor) -> Tensor:
        """[B, 2, H, W], zero on the padding, as beyond a frame's border."""
        image = relative_brightness(tiles, deviation.dtype) / self.contrast
        return torch.cat([image, resize(deviation / 4, self.tile)], 1) * inside(extents, self.tile, self.tile)

    def novelty(self, features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
        """[B, H/8, W/8]: 1, except far closer to a row of the bank than new strip ever comes.

        That is where a patch has been taught as good, and the networks, which know nothing of it, must be overruled.
        """
        share_of_usual = self.on_grid(distances(features, nearest[..., :1], bank)[..., None]) / self.distance_mean
        return resize((8 * share_of_usual).clamp(0, 1), self.spots_size)[:, 0]


class ClassifyingScorer(RefiningScorer):
    """VQGNet: GalvaNet's mask is the map, and its classifier gives the frame's score.

    That score is shared out over the spots in proportion to the mask, so that it has a place in the frame.
    """

    outline_level = 0.5

    def forward(
        self, tiles: Tensor, extents: Tensor, features: Tensor, nearest: Tensor, bank: Tensor
    ) -> tuple[Tensor, Tensor]:
        deviation = self.deviation(features, nearest, bank)
        logits, verdict = self.refiner(self.refiner_inputs(tiles, extents, deviation))
        logits = resize(logits, self.map_size)
        spots = self.spots(logits).masked_fill(~inside(extents, self.tile, self.spots_size)[:, 0], -1e4)
        share = (spots - spots.amax((1, 2), keepdim=True)).exp() * self.novelty(features, nearest, bank)
        return logits[:, 0].sigmoid(), F.softplus(verdict + CLASSIFIER_OFFSET)[:, None, None] * share
