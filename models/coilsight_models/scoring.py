"""The third stage: from patches and their nearest good ones to a map [B, H/2, W/2] and spots [B, H/8, W/8].

The map outlines defects. The highest spot is the frame's score.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from coilsight_models.architecture import ReweightedSpec
from coilsight_models.patch_features import PatchFeatures
from coilsight_models.search import nearest_rows
from coilsight_models.tiles import inside, resize


class Scorer(nn.Module):
    def __init__(self, features: PatchFeatures) -> None:
        super().__init__()
        self.tile, self.grid = features.tile, features.grid
        height, width = self.tile
        self.map_size, self.spots_size = (height // 2, width // 2), (height // 8, width // 8)

    def on_grid(self, patches: Tensor) -> Tensor:
        """[B, N, C] as [B, C, rows, columns]."""
        return torch.unflatten(patches, 1, self.grid).permute(0, 3, 1, 2)

    def spots(self, anomaly_map: Tensor) -> Tensor:
        """The highest mean over 4×4 pixels in each cell of 8×8."""
        return F.max_pool2d(F.avg_pool2d(F.pad(anomaly_map, (0, 1, 0, 1), mode="replicate"), 2, 1), 4)[:, 0]


def residuals(features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
    """[B, N, neighbours, D]"""
    return features[:, :, None] - F.embedding(nearest, bank)


def distances(features: Tensor, nearest: Tensor, bank: Tensor) -> Tensor:
    """[B, N], the mean over the neighbours."""
    distance: Tensor = torch.linalg.vector_norm(residuals(features, nearest, bank), dim=-1).mean(-1)
    return distance


def reweighting(worst: Tensor, its_nearest: Tensor, bank: Tensor, neighbourhood: int) -> Tensor:
    """[B]: the factor of VQGNet Eq. 7 and MKD-IR Eq. 9, from the worst patch and its nearest row, both [B, D]."""
    around = F.embedding(nearest_rows(its_nearest, bank, neighbourhood), bank)  # the row itself comes first
    weight: Tensor = 1 - torch.linalg.vector_norm(worst[:, None] - around, dim=-1).softmax(1)[:, 0]
    return weight


class ReweightedScorer(Scorer):
    """The distance to the bank is the map, and the frame's score its reweighted maximum (VQGNet Eq. 5-7)."""

    def __init__(self, spec: ReweightedSpec, features: PatchFeatures) -> None:
        super().__init__(features)
        self.neighbourhood = spec.neighbourhood

    def forward(
        self, tiles: Tensor, extents: Tensor, features: Tensor, nearest: Tensor, bank: Tensor
    ) -> tuple[Tensor, Tensor]:
        distance = distances(features, nearest, bank)
        anomaly_map = resize(self.on_grid(distance[..., None]), self.map_size)
        spots = self.spots(anomaly_map)
        if self.neighbourhood > 1:
            first = torch.arange(len(distance), device=bank.device) * distance.shape[1]
            worst = first + (distance * inside(extents, self.tile, self.grid).flatten(1)).argmax(1)
            row = F.embedding(nearest[..., 0].flatten()[worst], bank)
            spots = spots * reweighting(features.flatten(0, 1)[worst], row, bank, self.neighbourhood)[:, None, None]
        return anomaly_map[:, 0], spots
