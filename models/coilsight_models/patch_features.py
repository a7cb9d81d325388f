"""The first stage: one vector for each patch of a tile."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from coilsight_models.architecture import Architecture
from coilsight_models.tiles import relative_brightness, resampling_matrix, resize
from coilsight_models.vgg_stages import VGGStages
from coilsight_models.vit_stages import ViTStages


def aggregate(stages: Sequence[Tensor], radii: Sequence[int], grid: tuple[int, int], unit_length: bool) -> Tensor:
    """[B, N, D]: every stage's r×r neighbourhood means, side by side (VQGNet Eq. 2-4, MKD-IR Eq. 1-3).

    With `unit_length` every part weighs the same, and the whole has length 1.
    """
    parts = []
    for stage in stages:
        for r in radii:
            part = resize(F.avg_pool2d(stage, r, 1, r // 2, count_include_pad=False) if r > 1 else stage, grid)
            tokens = part.permute(0, 2, 3, 1).flatten(1, 2)
            parts.append(F.normalize(tokens, dim=-1, eps=1e-4) if unit_length else tokens)
    joined = torch.cat(parts, -1)
    return joined * len(parts) ** -0.5 if unit_length else joined


class PatchFeatures(nn.Module):
    """Scales a tile for the backbone, aggregates its stages, and projects them on the good patches' main components."""

    down: Tensor
    across: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, backbone: ViTStages | VGGStages, architecture: Architecture) -> None:
        super().__init__()
        tile, grid, width = architecture.tile, architecture.grid, backbone.width * len(architecture.radii)
        self.backbone, self.tile, self.grid = backbone, tile, grid
        self.radii, self.unit_length, self.mid_gray = (
            architecture.radii,
            architecture.unit_length,
            architecture.mid_gray,
        )
        self.projection = nn.Linear(width, min(architecture.dimensions, width))
        self.register_buffer("down", resampling_matrix(tile[0], grid[0] * backbone.patch_px))
        self.register_buffer("across", resampling_matrix(tile[1], grid[1] * backbone.patch_px).T.contiguous())
        self.register_buffer("mean", torch.tensor(backbone.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(backbone.std).view(1, 3, 1, 1))

    def image(self, tiles: Tensor) -> Tensor:
        """[B, 3, h, w], as the backbone takes it."""
        # Runtimes are fastest with the constant on the right of a product.
        scaled = ((relative_brightness(tiles, self.down.dtype) @ self.across).mT @ self.down.T).mT
        return ((scaled.to(self.mean.dtype) + 1) * self.mid_gray - self.mean) / self.std

    def used(self, extents: Tensor) -> Tensor:
        """[B, 2]: the rows and columns of patches that show any strip. A sliver must not go unseen."""
        sizes = zip(extents.unbind(1), self.grid, self.tile, strict=True)
        return torch.stack([(extent * patches + side - 1) // side for extent, patches, side in sizes], 1)

    def unprojected(self, tiles: Tensor, extents: Tensor) -> Tensor:
        return aggregate(self.backbone(self.image(tiles), self.used(extents)), self.radii, self.grid, self.unit_length)

    def forward(self, tiles: Tensor, extents: Tensor) -> Tensor:
        features: Tensor = self.projection(self.unprojected(tiles, extents))
        return features
