"""ViT-Query's backbone: a timm ViT, read at several depths."""

from collections.abc import Mapping
from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from coilsight_models.architecture import ViTSpec
from coilsight_models.unpadding import Unpadding, take


class ViTStages(nn.Module):
    """The patch tokens after each of `layers` (VQGNet Eq. 1). Blocks after the last are dropped.

    A tile may be seen as several windows, which the paper does not do. The ViT is built for one window.
    """

    def __init__(self, spec: ViTSpec, grid: tuple[int, int], weights: Mapping[str, Any]) -> None:
        super().__init__()
        name, layers = spec.name, spec.layers
        with torch.device("meta"):
            outline = timm.create_model(name)
        if not isinstance(outline, VisionTransformer) or max(layers) > len(outline.blocks):
            raise ValueError(f"{name} is not a timm VisionTransformer with {max(layers)} blocks")
        self.patch_px: int = outline.patch_embed.patch_size[0]
        size = spec.window[0] * self.patch_px, spec.window[1] * self.patch_px
        vit: Any = timm.create_model(name, img_size=size, dynamic_img_size=False, **weights)
        vit.patch_embed.strict_img_size = False  # it embeds the whole tile at once
        vit.blocks, vit.head, vit.attn_pool = vit.blocks[: max(layers)], nn.Identity(), None
        self.vit, self.layers, self.grid, self.window = vit, layers, grid, spec.window
        self.mean, self.std = vit.pretrained_cfg["mean"], vit.pretrained_cfg["std"]
        self.width: int = vit.embed_dim * len(layers)

    def forward(self, image: Tensor, used: Tensor) -> list[Tensor]:
        """[B, C, rows, columns] for each stage. `used` counts the rows and columns of patches that are strip."""
        vit, prefix = self.vit, self.vit.num_prefix_tokens
        places = Unpadding.of(used, self.grid, self.window, prefix)
        batch, in_window, width = image.shape[0], self.window[0] * self.window[1], vit.embed_dim
        x = vit._pos_embed(take(vit.patch_embed(image), places.stretch).reshape(-1, in_window, width))
        x = vit.norm_pre(take(x.reshape(batch, -1, width), places.repeat)).reshape(-1, prefix + in_window, width)
        stages = []
        for layer, block in enumerate(vit.blocks, 1):
            x = block(x)
            if layer in self.layers:
                patches = vit.norm(take(x.reshape(batch, -1, width), places.restore))
                stages.append(patches.unflatten(1, self.grid).permute(0, 3, 1, 2))
        return stages
