"""VQGNet's multi-scale biaxial cross-attention (MBCA)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STRIP_LENGTHS = (7, 11, 21)


class StripConvolution(nn.Module):
    """Depthwise strips of three lengths along the rows, summed and mixed (VQGNet Eq. 18-19)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.strips = nn.ModuleList(
            nn.Conv2d(channels, channels, (1, n), padding=(0, n // 2), groups=channels) for n in STRIP_LENGTHS
        )
        self.mix = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        with torch.autocast("cpu", enabled=False):  # oneDNN can hang on a long depthwise kernel in bfloat16
            strips = sum(strip(x.to(self.norm.weight.dtype)) for strip in self.strips)
        mixed: Tensor = self.mix(strips)
        return mixed


def attend_rows(queries: Tensor, values: Tensor, heads: int) -> Tensor:
    """Cross-attention in which a token is a whole row (VQGNet Eq. 20-21). Keys are the values at unit length."""
    batch, channels, height, width = values.shape

    def rows(x: Tensor) -> Tensor:  # [B, heads, H, C / heads * W]
        return x.reshape(batch, heads, -1, height, width).transpose(2, 3).flatten(3)

    weights = F.normalize(rows(queries), dim=-1) @ F.normalize(rows(values), dim=-1).transpose(2, 3)
    attended = weights.softmax(-1) @ rows(values)
    return attended.reshape(batch, heads, height, -1, width).transpose(2, 3).reshape(batch, channels, height, width)


def cross_gate(a: Tensor, b: Tensor) -> Tensor:
    """Each branch's softmaxed channel means weigh the other's features, giving one gate (VQGNet Eq. 23-27)."""

    def weigh(x: Tensor, by: Tensor) -> Tensor:
        return (by.mean((2, 3), keepdim=True).softmax(1) * x).sum(1, keepdim=True)

    return torch.sigmoid(weigh(a, b) + weigh(b, a))


class BiaxialCrossAttention(nn.Module):
    """Gates groups of channels by what rows and columns see in each other (VQGNet Eq. 18-28).

    Table 1 keeps the width, while Eq. 28 doubles it: a 1x1 convolution brings it back.
    """

    def __init__(self, channels: int, groups: int = 4, heads: int = 2) -> None:
        super().__init__()
        if channels % (groups * heads):
            raise ValueError(f"MBCA needs a width that {groups * heads} divides, got {channels}")
        self.width, self.heads = channels // groups, heads
        self.along_x, self.along_y = StripConvolution(self.width), StripConvolution(self.width)
        self.from_x, self.from_y = nn.Conv2d(self.width, self.width, 1), nn.Conv2d(self.width, self.width, 1)
        self.local = nn.Conv2d(self.width, self.width, 3, padding=1)
        self.fuse = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        grouped = x.reshape(-1, self.width, *x.shape[2:])
        f_x, f_y = self.along_x(grouped), self.along_y(grouped.mT).mT
        rows = attend_rows(f_y, f_x, self.heads)
        columns = attend_rows(f_x.mT, f_y.mT, self.heads).mT
        biaxial = self.from_x(rows) + self.from_y(columns) + grouped
        gated = grouped * cross_gate(biaxial, self.local(grouped))
        fused: Tensor = self.fuse(torch.cat([gated.reshape(x.shape), x], 1))
        return fused
