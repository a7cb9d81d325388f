"""Where training runs, and how precisely."""

from collections.abc import Sequence

import torch
from torch import Tensor

from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import stack


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_precision() -> torch.autocast:
    """bfloat16 where the hardware has it: emulated, it is slower than fp32."""
    if torch.cuda.is_available():
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def tile_inputs(windows: Sequence[Pixels], tile: tuple[int, int]) -> tuple[Tensor, Tensor]:
    tiles, extents = stack(windows, tile)
    return torch.from_numpy(tiles).to(training_device()), torch.from_numpy(extents).to(training_device())
