"""`line`'s third stage. docs/methods.md gives the reason for each term."""

import torch
from torch import Tensor
from torch.nn import functional as F

from coilsight_models.architecture import BlendSpec
from coilsight_models.galvanet import GalvaNet
from coilsight_models.patch_features import PatchFeatures
from coilsight_models.refined_scoring import RefiningScorer
from coilsight_models.residual_head import ResidualHead
from coilsight_models.scoring import residuals
from coilsight_models.speck_net import SpeckNet
from coilsight_models.tiles import enlarge, inside, resize


class BlendingScorer(RefiningScorer):
    """Adds up the deviation, the residual head's two logits, the speck logit and GalvaNet's mask.

    The deviation is the best judge of frames, and finds what no synthetic defect resembles, so it leads the score.
    The networks draw the best outlines, so they lead the map. With a speck network of its own, the score does not
    depend on GalvaNet, and an engine can skip GalvaNet for a frame that needs no outline.
    """

    speck_level: Tensor  # the speck logit that few good tiles exceed

    def __init__(self, spec: BlendSpec, features: PatchFeatures) -> None:
        refiner = GalvaNet(**spec.galvanet.model_dump(), classifier=False, masks=1 if spec.speck_net else 2)
        super().__init__(spec, features, refiner)
        self.head = ResidualHead(features.projection.out_features, spec.head_width)
        self.speck_net = SpeckNet(spec.speck_net) if spec.speck_net else None
        self.score_weights, self.map_weights = spec.score, spec.map
        patch_area = self.tile[0] * self.tile[1] / (self.grid[0] * self.grid[1])
        self.blindness = min(1.0, patch_area / spec.score.blind_patch_px**2)
        self.register_buffer("speck_level", torch.zeros(()))

    def evidence(self, features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
        """[B, 1 + D, rows, columns]: the deviation, then the mean residual at about unit spread."""
        residual = residuals(features, nearest, bank).mean(2) * (features.shape[2] ** 0.5 / self.distance_mean)
        return torch.cat([self.deviation(features, nearest, bank), self.on_grid(residual)], 1)

    def specks(self, tiles: Tensor, extents: Tensor) -> tuple[Tensor, Tensor]:
        """The speck network's logits [B, 1, H/4, W/4], and the highest of them in each spot."""
        assert self.speck_net is not None
        logits = self.speck_net(self.image(tiles, extents), self.contrast)
        return logits, F.max_pool2d(logits, 2)[:, 0]

    def forward(
        self, tiles: Tensor, extents: Tensor, features: Tensor, nearest: Tensor, bank: Tensor
    ) -> tuple[Tensor, Tensor]:
        evidence = self.evidence(features, nearest, bank)
        deviation, (local, wide) = evidence[:, :1], self.head(evidence)
        masks = resize(self.refiner(self.refiner_inputs(tiles, extents, deviation))[0], self.map_size)
        specks, speck_spots = (
            self.specks(tiles, extents) if self.speck_net else (masks[:, 1:], self.spots(masks[:, 1:]))
        )
        strip = inside(extents, self.tile, self.grid).to(deviation.dtype)
        side = self.score_weights.surroundings_patches
        surroundings = _mean_around(_mean_around(deviation, strip, side), strip, side)

        anomaly_map = self._map(deviation, masks[:, :1], wide, specks - self.speck_level, surroundings, strip)
        spots = self._spots(deviation, local, wide, speck_spots - self.speck_level, surroundings, strip)
        return anomaly_map, spots * self.novelty(features, nearest, bank)

    def _spots(
        self, deviation: Tensor, local: Tensor, wide: Tensor, specks: Tensor, surroundings: Tensor, strip: Tensor
    ) -> Tensor:
        weights = self.score_weights
        patches = deviation + weights.local * _bounded(local, *weights.head_logits)
        patches = patches + weights.wide * _bounded(wide, *weights.head_logits)
        patches = patches + support(patches, strip, weights.support_patches) + weights.surroundings * surroundings
        spots = enlarge(patches, self.spots_size)[:, 0] + weights.speck * _bounded(specks, *weights.speck_logits)
        likely = weights.likely_speck * _bounded(specks, *weights.likely_speck_logits)
        return spots + self.blindness * (likely + F.relu(specks - weights.sure_speck_logit))

    def _map(
        self, deviation: Tensor, drawn: Tensor, wide: Tensor, specks: Tensor, surroundings: Tensor, strip: Tensor
    ) -> Tensor:
        """The highest of three maps: of local defects, of wide ones, and of specks."""
        weights, side = self.map_weights, self.map_weights.smoothing_patches
        peak = _mean_around(_highest_around(deviation, weights.peak_patches), strip, side)
        local_map = deviation - weights.local_halo * peak - weights.calm * F.relu(weights.calm_below - peak)
        local_map = resize(local_map, self.map_size) + weights.drawn * drawn.sigmoid()
        wide_map = weights.wide_base + weights.wide * _mean_around(wide, strip, side) + surroundings
        wide_map = resize(wide_map - weights.wide_halo * peak, self.map_size)
        speck_map = resize(specks + weights.speck_base, self.map_size)
        return torch.maximum(torch.maximum(local_map, wide_map), speck_map)[:, 0]


def support(x: Tensor, strip: Tensor, side: int) -> Tensor:
    """The logarithm of how many patches nearby are about as high as their peak: a crack has many, a blemish one."""
    shares = (x - _highest_around(x, side)).exp() * strip
    return (_box(shares, side) * side**2).clamp(min=1).log()


def _bounded(logits: Tensor, low: float, high: float) -> Tensor:
    return logits.clamp(low, high) - low


def _box(x: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(x, side, 1, side // 2)


def _mean_around(x: Tensor, strip: Tensor, side: int) -> Tensor:
    return _box(x * strip, side) / _box(strip, side).clamp(min=side**-2)


def _highest_around(x: Tensor, side: int) -> Tensor:
    return F.max_pool2d(x, side, 1, side // 2)
