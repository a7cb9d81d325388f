"""Tiles with synthetic defects. Each costs a pass through the backbone, so they are made once and cropped often."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from numpy.random import Generator
from torch import Tensor

from coilsight.frames.folders import find_images
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels
from coilsight.inspection.masks import Mask
from coilsight_training.bank.memory import Memory
from coilsight_training.progress import track
from coilsight_training.settings import Anomalies
from coilsight_training.synthesis.generator import AnomalyGenerator, random_sizes

MAX_TEXTURES = 200
ATTEMPTS = 4  # a defect may come out too faint to be kept
MAX_DAMAGED_SHARE = 0.6  # beyond this, the good part of a tile would be the odd one
WIDE = AnomalyGenerator(
    ("perlin", "ellipse", "rectangle", "band", "band", "band"),
    ("gain", "noise", "noise", "blur", "contrast", "moved", "moved"),
    soft=True,
)

Painter = Callable[[Generator, Pixels, Pixels], tuple[Pixels, Mask]]


@dataclass(frozen=True)
class Sample:
    pixels: Pixels
    truth: Mask
    searched: tuple[Tensor, Tensor, Tensor]  # see Memory.searched


def make_generator(settings: Anomalies) -> AnomalyGenerator:
    paths = find_images([Path(settings.textures)]) if settings.textures else []
    textures = [Frame.read(path).pixels[:512, :512].copy() for path in paths[:: 1 + len(paths) // MAX_TEXTURES]]
    return AnomalyGenerator(settings.shapes, settings.fills, settings.soft, textures)


def damage(
    generator: AnomalyGenerator, rng: Generator, pixels: Pixels, donor: Pixels | None = None
) -> tuple[Pixels, Mask]:
    """Several local defects of mixed sizes."""
    side = max(math.sqrt(pixels.size), 32)
    sizes = random_sizes(rng, int(rng.integers(2, 5 + int(side) // 100)), max(5, side / 80), side / 2.5)
    return generator.paint(rng, pixels, sizes, donor)


def damage_widely(rng: Generator, pixels: Pixels, donor: Pixels) -> tuple[Pixels, Mask]:
    """One faint change of finish over much of the tile."""
    side = max(math.sqrt(pixels.size), 32)
    return WIDE.paint(rng, pixels, random_sizes(rng, 1, side / 3, 1.3 * side), donor)


def make_pool(memory: Memory, paint: Painter, size: int, rng: Generator) -> list[Sample]:
    pool, frames = [], memory.frames
    for _ in track(range(size), "Making synthetic defects"):
        view, donor = frames.varied_view(rng), frames.varied_view(rng, cut_share=0)
        for _ in range(ATTEMPTS):
            pixels, truth = paint(rng, view.pixels, donor.pixels)
            if 0 < truth.mean() < MAX_DAMAGED_SHARE:
                break
        pool.append(Sample(pixels, truth, memory.searched(view.frame, memory.path.encode(pixels))))
    return pool
