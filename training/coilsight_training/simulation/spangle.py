"""Good galvanized strip: zinc crystals with dendrites, under uneven light."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Surface = NDArray[np.floating]

# VQGNet's four densities, from large spangle to small, as a crystal's mean width.
CRYSTAL_WIDTHS_PX = (170, 110, 70, 42)
ARMS = 6  # zinc is hexagonal


def clouds(rng: Generator, shape: tuple[int, ...], size_px: float) -> Surface:
    """Smooth noise of about unit spread, with features `size_px` wide."""
    knots = rng.standard_normal([int(side / size_px) + 3 for side in shape], np.float32)
    return np.asarray(cv2.resize(knots, None, fx=size_px, fy=size_px, interpolation=cv2.INTER_CUBIC), np.float32)[
        : shape[0], : shape[1]
    ]


def spangle(rng: Generator, shape: tuple[int, int], crystal_px: float) -> Surface:
    """Reflectance around 1. Each crystal grows from a nucleus until it meets its neighbours."""
    count = max(2, round(shape[0] * shape[1] / crystal_px**2))
    unseeded = np.ones(shape, np.uint8)
    unseeded[rng.integers(shape[0], size=count), rng.integers(shape[1], size=count)] = 0
    nucleus_y, nucleus_x = (axis.astype(np.float32) for axis in np.nonzero(unseeded == 0))
    _, nearest = cv2.distanceTransformWithLabels(unseeded, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)

    # Dendrites interlock, which makes the borders ragged.
    y, x = (
        axis + crystal_px / 18 * clouds(rng, shape, crystal_px / 3) + 1.2 * clouds(rng, shape, 5)
        for axis in np.indices(shape, np.float32)
    )
    crystal = nearest[np.clip(y, 0, shape[0] - 1).astype(int), np.clip(x, 0, shape[1] - 1).astype(int)] - 1

    def each_crystal(low: float, high: float) -> Surface:
        return np.asarray(rng.uniform(low, high, count).astype(np.float32)[crystal])

    y, x = np.indices(shape, np.float32) + 0.9 * np.stack([clouds(rng, shape, 11), clouds(rng, shape, 11)])
    dy, dx = y - nucleus_y[crystal], x - nucleus_x[crystal]
    radius, pitch = np.hypot(dy, dx), 2 * np.pi / ARMS
    turns = (np.arctan2(dy, dx) + each_crystal(0, pitch)) / pitch
    arm = np.rint(turns)
    along, aside = radius * np.cos((turns - arm) * pitch), radius * np.sin((turns - arm) * pitch)

    # Each half of an arm tilts its own way, and side branches leave the arm at 60 degrees, like a feather's barbs.
    facet = (2 * arm.astype(int) + (aside > 0)) % (2 * ARMS)
    tilt = rng.normal(0, 0.055, (count, 2 * ARMS)).astype(np.float32)[crystal, facet]
    phase = (along - np.abs(aside) / np.tan(pitch, dtype=np.float32)) / each_crystal(4.5, 9)
    barbs = np.sin(2 * np.pi * phase + 1.3 * clouds(rng, shape, 16)) * (1 + 0.5 * clouds(rng, shape, 9))
    relief = each_crystal(0.015, 0.07) * (barbs + 1.6 * np.exp(-(aside**2) / 2))

    groove = cv2.morphologyEx(crystal.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
    grain = 0.02 * clouds(rng, shape, 2)
    return np.asarray((each_crystal(0.76, 1.24) + tilt + relief + grain) * (1 - 0.1 * groove), np.float32)


def photograph(rng: Generator, surface: Surface, *, lamp: float | None = None) -> NDArray[np.uint8]:
    """Two line lamps beside the strip, a slightly soft lens, and sensor noise."""
    across = np.linspace(-1, 1, surface.shape[1], dtype=np.float32)
    light = 1 + rng.uniform(-0.12, 0.12) * across + rng.uniform(-0.16, 0.06) * across**2
    light = light * (1 + 0.03 * clouds(rng, surface.shape, 300)) * (lamp or rng.uniform(105, 150))
    image = cv2.GaussianBlur((surface * light).astype(np.float32), (0, 0), 0.6)
    return np.asarray(np.clip(image + 1.6 * rng.standard_normal(surface.shape, np.float32), 0, 255), np.uint8)
