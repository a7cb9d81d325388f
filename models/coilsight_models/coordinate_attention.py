"""VQGNet's coordinate spatial attention (CSA)."""

import torch
from torch import Tensor, nn


class GhostConvolution(nn.Module):
    """Half of the channels from a 1x1 convolution, and half cheaply from those (VQGNet Eq. 32)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.primary = nn.Conv2d(channels, half, 1)
        self.cheap = nn.Conv2d(half, half, 3, padding=1, groups=half)

    def forward(self, x: Tensor) -> Tensor:
        primary = self.primary(x)
        return torch.cat([primary, self.cheap(primary)], 1)


class CoordinateSpatialAttention(nn.Module):
    """Weighs each position and appends the result to its input, doubling the width (VQGNet Eq. 29-33).

    The channel mean of Eq. 31 passes a sigmoid: unbounded, the product of Eq. 33 is cubic and can overflow fp16.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.coordinate = nn.Conv2d(2, 1, 7, padding=3)
        self.ghost = GhostConvolution(channels)

    def forward(self, x: Tensor) -> Tensor:
        mean = x.mean(1, keepdim=True)
        coordinate = self.coordinate(torch.cat([mean, x.amax(1, keepdim=True)], 1)).sigmoid()
        return torch.cat([x, x * (coordinate * mean.sigmoid()) * self.ghost(x)], 1)
