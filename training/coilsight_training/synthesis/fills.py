"""Fills for synthetic defects. `gray` and `texture` are the paper's; most others are faint, as most real ones are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight_training.synthesis.shapes import perlin_noise

Patch = NDArray[np.floating]
DETAIL_PX = 31
TAIL_PROBABILITY = 0.01  # p of Eq. 9


@dataclass(frozen=True)
class Site:
    """Where a defect goes: the good pixels under it, and what else a fill may draw on."""

    patch: Patch
    donor: NDArray[np.uint8]  # good strip from elsewhere
    mean: float
    std: float
    textures: Sequence[NDArray[np.uint8]]

    @cached_property
    def detail(self) -> Patch:
        """The patch without its shading."""
        return np.asarray(self.patch - cv2.blur(self.patch, (DETAIL_PX, DETAIL_PX)))

    @cached_property
    def grain(self) -> float:
        """The local variation that a fill must exceed to be seen, in gray levels."""
        return max(float(self.detail.std()), 0.02 * self.mean, 1.0)


def out_of_distribution_gray(rng: Generator, mean: float, std: float) -> float:
    """VQGNet Eq. 8-11: a level from either tail of the frame's distribution, on a side that has room for one."""
    reach = -NormalDist().inv_cdf(TAIL_PROBABILITY) * std
    tails = [(low, high) for low, high in ((0, mean - reach), (mean + reach, 255)) if low < high] or [
        (0, 0),
        (255, 255),
    ]
    return float(rng.uniform(*tails[rng.integers(len(tails))]))


def gray(rng: Generator, site: Site) -> Patch:
    """VQGNet Eq. 12."""
    return np.full_like(site.patch, out_of_distribution_gray(rng, site.mean, site.std))


def texture(rng: Generator, site: Site) -> Patch:
    """VQGNet Eq. 13, from the user's pictures, or from ridged noise where there are none."""
    if site.textures:
        picture = site.textures[int(rng.integers(len(site.textures)))].astype(np.float32)
    else:
        field = perlin_noise(rng, 128, (int(rng.integers(2, 24)), int(rng.integers(2, 24))))
        picture = rng.uniform(40, 200) + rng.uniform(10, 70) * np.sin(field * rng.uniform(1, 12))
    return _window(rng, picture, site.patch.shape)


def gain(rng: Generator, site: Site) -> Patch:
    """A stain or a sheen: darker or lighter, with the surface showing through."""
    change = min(0.8, 10 ** rng.uniform(0, 1) * site.grain / max(float(site.patch.mean()), 1.0))
    return site.patch * float(1 + rng.choice([-1, -1, 1]) * change)


def lump(rng: Generator, site: Site) -> Patch:
    """Far darker or lighter than the surface, whatever its grain."""
    return site.patch * float(rng.choice([rng.uniform(0.15, 0.7), rng.uniform(1.4, 2.2)], p=[0.7, 0.3]))


def noise(rng: Generator, site: Site) -> Patch:
    """A rough spot, or one that is streaked along or across the strip."""
    across, along = rng.uniform(0.5, 2) * rng.permutation([1, rng.choice([1, rng.uniform(2, 12)])])
    field = cv2.GaussianBlur(rng.standard_normal(site.patch.shape, np.float32), (0, 0), across, sigmaY=along)
    change = field / float(field.std()) * rng.uniform(0.7, 2.5) + rng.uniform(-1.5, 1)
    return np.asarray(site.patch + change * site.grain)


def blur(rng: Generator, site: Site) -> Patch:
    """A polished or smeared spot."""
    smooth = cv2.GaussianBlur(site.patch, (0, 0), rng.uniform(2, 8))
    return np.asarray(smooth + rng.uniform(-1, 1) * site.grain)


def contrast(rng: Generator, site: Site) -> Patch:
    """The same surface, ground finer or coarser."""
    factor = rng.choice([rng.uniform(0.1, 0.5), rng.uniform(1.6, 2.6)])
    return site.patch + site.detail * float(factor - 1) + rng.uniform(-1, 1) * site.grain


def moved(rng: Generator, site: Site) -> Patch:
    """Good texture from elsewhere, under this spot's shading: each part is normal, and the whole is not."""
    other = _window(rng, np.rot90(site.donor, int(rng.choice([0, 0, 2, 1]))), site.patch.shape)
    relief = other / (cv2.blur(other, (DETAIL_PX, DETAIL_PX)) + 1) - 1
    return np.asarray((site.patch - site.detail) * (1 + relief * rng.uniform(0.7, 1.5)) + rng.normal() * site.grain)


def _window(rng: Generator, picture: NDArray[np.generic], shape: tuple[int, ...]) -> Patch:
    top, left = rng.integers(np.maximum(1, np.subtract(picture.shape, shape)))
    part = picture[top : top + shape[0], left : left + shape[1]].astype(np.float32)
    return np.pad(part, [(0, want - have) for have, want in zip(part.shape, shape, strict=True)], "symmetric")


FILLS: dict[str, Callable[[Generator, Site], Patch]] = {
    fill.__name__: fill for fill in (gray, texture, gain, lump, noise, blur, contrast, moved)
}
