"""The plain convolution block that the small networks are made of."""

from torch import nn


def convolutions(inputs: int, width: int, *, depth: int = 1, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """`depth` times convolution, batch norm and ReLU. Only the first has the stride."""
    layers: list[nn.Module] = []
    for _ in range(depth):
        # At an even stride, an even kernel keeps the output centred on the pixels that it covers.
        size = kernel + stride - 1
        layers += [nn.Conv2d(inputs, width, size, stride, kernel // 2, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        inputs, stride = width, 1
    return nn.Sequential(*layers)
