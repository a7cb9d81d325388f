"""MKD-IR's two backbones: the VGG-16 teacher, and its thin student."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import timm
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

# VGG-16's five blocks, as (convolutions, width)
VGG_BLOCKS = ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512))


class VGGStages(nn.Module):
    """Five blocks, each read after its pooling. `layers` are those that feed the bank (MKD-IR section 3.3.1)."""

    mean, std = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    def __init__(self, blocks: Sequence[nn.Sequential], layers: Sequence[int]) -> None:
        super().__init__()
        if not 2 <= min(layers) <= max(layers) <= len(VGG_BLOCKS):
            raise ValueError(f"a VGG's layers are its blocks 2 to 5, got {list(layers)}")
        self.blocks = nn.ModuleList(block.append(nn.MaxPool2d(2, ceil_mode=True)) for block in blocks)
        self.layers = tuple(layers)
        self.patch_px: int = 2 ** min(layers)
        self.width = sum(VGG_BLOCKS[layer - 1][1] for layer in layers)

    @classmethod
    def teacher(cls, name: str, layers: Sequence[int], weights: Mapping[str, Any]) -> Self:
        if not name.startswith("vgg16."):
            raise ValueError(f"the teacher must be a timm VGG-16, such as vgg16.tv_in1k, got {name}")
        vgg: Any = timm.create_model(name, features_only=True, **weights)
        steps = (step for step in vgg.values() if not isinstance(step, nn.MaxPool2d))
        return cls([nn.Sequential(*(next(steps) for _ in range(2 * depth))) for depth, _ in VGG_BLOCKS], layers)

    @classmethod
    def student(cls, widths: Sequence[int], layers: Sequence[int]) -> Self:
        """MKD-IR sections 3.2 and 3.5. From the second on, a block ends at the teacher's width, to be matched with it.

        No bias is learnt, in batch norm either: on frames that all look alike, a bias could match the teacher blindly.
        A block's last convolution has no batch norm, which would force the teacher's sparse channels to be all alike.
        """
        blocks: list[nn.Sequential] = []
        inputs = 3
        for width, (depth, matched) in zip(widths, VGG_BLOCKS, strict=True):
            block, outputs = nn.Sequential(), matched if blocks else width
            for _ in range(depth - 1):
                convolution = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
                block.extend(nn.Sequential(convolution, nn.BatchNorm2d(width, affine=False), nn.ReLU()))
                inputs = width
            blocks.append(block.extend(nn.Sequential(nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.ReLU())))
            inputs = outputs
        return cls(blocks, layers)

    def pooled(self, image: Tensor, layers: Sequence[int]) -> list[Tensor]:
        outputs = []
        for block in list(self.blocks)[: max(layers)]:
            image = block(image)
            outputs.append(image)
        return [outputs[layer - 1] for layer in layers]

    def forward(self, image: Tensor, used: Tensor) -> list[Tensor]:
        return self.pooled(image, self.layers)
