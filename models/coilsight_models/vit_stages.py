"""ViT-Query's backbone: a timm ViT, read at several depths."""

from collections.abc import Mapping, Sequence
from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from coilsight_models.unpadding import Unpadding, take


class ViTStages(nn.Module):
    """The patch tokens after each of `layers` (VQGNet Eq. 1). Blocks after the last are dropped."""

    def __init__(self, name: str, layers: Sequence[int], grid: tuple[int, int], weights: Mapping[str, Any]) -> None:
        super().__init__()
        with torch.device("meta"):
            outline = timm.create_model(name)
        if not isinstance(outline, VisionTransformer) or max(layers) > len(outline.blocks):
            raise ValueError(f"{name} is not a timm VisionTransformer with {max(layers)} blocks")
        self.patch_px: int = outline.patch_embed.patch_size[0]
        size = grid[0] * self.patch_px, grid[1] * self.patch_px
        vit: Any = timm.create_model(name, img_size=size, dynamic_img_size=False, **weights)
        vit.blocks, vit.head, vit.attn_pool = vit.blocks[: max(layers)], nn.Identity(), None
        self.vit, self.layers, self.grid = vit, tuple(layers), grid
        self.mean, self.std = vit.pretrained_cfg["mean"], vit.pretrained_cfg["std"]
        self.width: int = vit.embed_dim * len(layers)

    def forward(self, image: Tensor, used: Tensor) -> list[Tensor]:
        """[B, C, rows, columns] for each stage. `used` counts the rows and columns of patches that are strip."""
        vit, places = self.vit, Unpadding.of(used, self.grid, self.vit.num_prefix_tokens)
        x = vit.norm_pre(take(vit._pos_embed(take(vit.patch_embed(image), places.stretch)), places.repeat))
        stages = []
        for layer, block in enumerate(vit.blocks, 1):
            x = block(x)
            if layer in self.layers:
                stages.append(vit.norm(take(x, places.restore)).unflatten(1, self.grid).permute(0, 3, 1, 2))
        return stages
