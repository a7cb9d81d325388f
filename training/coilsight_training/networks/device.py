"""Where training runs, and how precisely."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from coilsight.cpus import usable_cpus
from coilsight.engines import gpu_install
from coilsight.errors import EngineError
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import stack
from coilsight_training.progress import QUIET_THREAD


def set_up_training(threads: int | None) -> None:
    """Sets the threads of the whole process. A `gpu` install never trains on the CPU unless it is told to."""
    if gpu_install() and not torch.cuda.is_available() and os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        raise EngineError(
            f"this is a gpu install, and torch finds no CUDA device: check that the NVIDIA driver supports CUDA "
            f"{torch.version.cuda} (580 or newer for CUDA 13), or set CUDA_VISIBLE_DEVICES= to fit on the CPU"
        )
    torch.set_num_threads(threads or usable_cpus())
    threadpool_limits(torch.get_num_threads(), "blas")
    cv2.setNumThreads(1)  # its pieces of work are small, and its idle threads would spin against the networks'


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def side_by_side(first: Callable[[], None], second: Callable[[], None]) -> None:
    """A small network's steps are too short to share out well, so on a CPU two of them train at once, each on half."""
    threads = torch.get_num_threads()
    if threads == 1 or training_device().type == "cuda":
        first()
        second()
        return
    torch.set_num_threads(threads // 2)  # a new thread takes this number too
    try:
        with ThreadPoolExecutor(1, QUIET_THREAD) as pool:
            other = pool.submit(second)
            first()
            other.result()
    finally:
        torch.set_num_threads(threads)


def fast_precision() -> torch.autocast:
    """bfloat16 where the hardware has it: emulated, it is slower than fp32."""
    if torch.cuda.is_available():
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def tile_inputs(windows: Sequence[Pixels], tile: tuple[int, int]) -> tuple[Tensor, Tensor]:
    tiles, extents = stack(windows, tile)
    return torch.from_numpy(tiles).to(training_device()), torch.from_numpy(extents).to(training_device())
