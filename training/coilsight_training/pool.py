"""Tiles with synthetic defects. Each costs a pass through the backbone, so they are made once and cropped often."""

import math
from dataclasses import dataclass
from pathlib import Path

from numpy.random import Generator
from torch import Tensor

from coilsight.folders import find_images
from coilsight.frame import Frame
from coilsight.masks import Mask
from coilsight.pixels import Pixels
from coilsight.settings import Anomalies
from coilsight_models.patch_features import PatchFeatures
from coilsight_training.anomalies.generator import AnomalyGenerator, random_sizes
from coilsight_training.good_frames import GoodFrames
from coilsight_training.memory import encode
from coilsight_training.progress import track

MAX_TEXTURES = 200


@dataclass(frozen=True)
class Sample:
    frame: int
    pixels: Pixels
    truth: Mask
    features: Tensor  # [N, D]


def make_generator(settings: Anomalies) -> AnomalyGenerator:
    paths = find_images([Path(settings.textures)]) if settings.textures else []
    textures = [Frame.read(path).pixels[:512, :512].copy() for path in paths[:: 1 + len(paths) // MAX_TEXTURES]]
    return AnomalyGenerator(settings.shapes, settings.fills, settings.soft, textures)


def damage(generator: AnomalyGenerator, rng: Generator, pixels: Pixels) -> tuple[Pixels, Mask]:
    """Several defects of mixed sizes, and at times one that covers much of the tile."""
    side = max(math.sqrt(pixels.size), 32)
    sizes = random_sizes(rng, int(rng.integers(2, 5 + int(side) // 100)), max(5, side / 80), side / 3)
    return generator.paint(rng, pixels, sizes + random_sizes(rng, int(rng.random() < 0.4), side / 3, 1.3 * side))


def make_pool(
    network: PatchFeatures, frames: GoodFrames, generator: AnomalyGenerator, size: int, rng: Generator
) -> list[Sample]:
    pool = []
    for _ in track(range(size), "Making synthetic defects"):
        view = frames.varied_view(rng)
        pixels, truth = damage(generator, rng, view.pixels)
        pool.append(Sample(view.frame, pixels, truth, encode(network, pixels)))
    return pool
