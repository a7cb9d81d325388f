"""`line`'s third stage. docs/methods.md gives the reason for each term."""

import torch
from torch import Tensor
from torch.nn import functional as F

from coilsight_models.galvanet import GalvaNet
from coilsight_models.refined_scoring import RefiningScorer
from coilsight_models.residual_head import ResidualHead
from coilsight_models.scoring import residuals
from coilsight_models.tiles import enlarge, inside, resize

BLIND_PATCH_PX = 32  # in patches this large, the backbone sees nothing of a speck
SUPPORT_PATCHES = 9


class BlendingScorer(RefiningScorer):
    """Adds up the deviation, the residual head's two logits and GalvaNet's two masks, of local defects and of specks.

    The deviation is the best judge of frames, and finds what no synthetic defect resembles, so it leads the score.
    The networks draw the best outlines, so they lead the map.
    """

    outline_level = 10.0
    speck_level: Tensor  # the speck logit that few good tiles exceed

    def __init__(self, tile: tuple[int, int], grid: tuple[int, int], refiner: GalvaNet, head: ResidualHead) -> None:
        super().__init__(tile, grid, refiner)
        self.head = head
        self.blindness = min(1.0, tile[0] * tile[1] / (grid[0] * grid[1] * BLIND_PATCH_PX**2))
        self.register_buffer("speck_level", torch.zeros(()))

    def evidence(self, features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
        """[B, 1 + D, rows, columns]: the deviation, then the mean residual at about unit spread."""
        residual = residuals(features, nearest, bank).mean(2) * (features.shape[2] ** 0.5 / self.distance_mean)
        return torch.cat([self.deviation(features, nearest, bank), self.on_grid(residual)], 1)

    def masks(self, tiles: Tensor, extents: Tensor, deviation: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [B, 1, H/2, W/2] of local defects, and of specks."""
        logits = resize(self.refiner(self.refiner_inputs(tiles, extents, deviation))[0], self.map_size)
        return logits[:, :1], logits[:, 1:]

    def forward(
        self, tiles: Tensor, extents: Tensor, features: Tensor, nearest: Tensor, bank: Tensor
    ) -> tuple[Tensor, Tensor]:
        evidence = self.evidence(features, nearest, bank)
        deviation, (local, wide) = evidence[:, :1], self.head(evidence)
        drawn, specks = self.masks(tiles, extents, deviation)
        strip = inside(extents, self.tile, self.grid).to(deviation.dtype)
        surroundings = _mean_around(_mean_around(deviation, strip, 7), strip, 7)

        peak = _mean_around(_highest_around(deviation, 5), strip, 3)
        local_map = resize(deviation - 0.18 * peak - 2.5 * F.relu(5 - peak), self.map_size) + 10.8 * drawn.sigmoid()
        wide_map = resize(9 + 0.6 * _mean_around(wide, strip, 3) + surroundings - 0.3 * peak, self.map_size)
        anomaly_map = torch.maximum(torch.maximum(local_map, wide_map), specks + (7 - self.speck_level))

        patches = deviation + 0.35 * _bounded(local, -6, 4) + 0.1 * _bounded(wide, -6, 4)
        patches = patches + support(patches, strip) + 0.3 * surroundings
        speck = self.spots(specks) - self.speck_level
        spots = enlarge(patches, self.spots_size)[:, 0] + 0.4 * _bounded(speck, -5, 4)
        spots = spots + self.blindness * F.relu(speck - 3)
        return anomaly_map[:, 0], spots * self.novelty(features, nearest, bank)


def support(x: Tensor, strip: Tensor) -> Tensor:
    """The logarithm of how many patches nearby are about as high as their peak: a crack has many, a blemish one."""
    shares = (x - _highest_around(x, SUPPORT_PATCHES)).exp() * strip
    return (_box(shares, SUPPORT_PATCHES) * SUPPORT_PATCHES**2).clamp(min=1).log()


def _bounded(logits: Tensor, low: float, high: float) -> Tensor:
    return logits.clamp(low, high) - low


def _box(x: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(x, side, 1, side // 2)


def _mean_around(x: Tensor, strip: Tensor, side: int) -> Tensor:
    return _box(x * strip, side) / _box(strip, side).clamp(min=side**-2)


def _highest_around(x: Tensor, side: int) -> Tensor:
    return F.max_pool2d(x, side, 1, side // 2)
