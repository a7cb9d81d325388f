"""Shapes of synthetic defects. Each is a boolean array cut to its own bounds, about `size` pixels long."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def perlin_noise(rng: Generator, size: int, cells: tuple[int, int]) -> NDArray[np.float32]:
    """Gradient noise on a lattice of `cells`, within [-1, 1] and zero at the lattice's corners."""
    angles = rng.uniform(0, 2 * np.pi, (cells[0] + 1, cells[1] + 1))
    rows, down = np.divmod(np.arange(size)[:, None] * cells[0] / size, 1)
    columns, across = np.divmod(np.arange(size)[None, :] * cells[1] / size, 1)

    def fade(distance: NDArray[np.float64]) -> NDArray[np.float64]:
        t = 1 - np.abs(distance)
        return np.asarray(t**3 * (t * (6 * t - 15) + 10))

    noise = np.zeros((size, size), np.float32)
    for dy, dx in np.ndindex(2, 2):
        angle = angles[rows.astype(int) + dy, columns.astype(int) + dx]
        slope = np.sin(angle) * (down - dy) + np.cos(angle) * (across - dx)
        noise += np.sqrt(2) * slope * fade(down - dy) * fade(across - dx)
    return noise


def perlin(rng: Generator, size: int) -> Mask:
    """The largest few regions of thresholded Perlin noise, scaled to size."""
    cells = int(rng.integers(2, 6)), int(rng.integers(2, 6))
    noise = perlin_noise(rng, 64, cells) + 0.3 * perlin_noise(rng, 64, (8, 8))
    above = (noise > rng.uniform(0.1, 0.5) * noise.max()).astype(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(above)
    largest = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[: rng.choice([1, 1, 3])]
    regions = _trim(np.isin(labels, largest)).astype(np.float32)
    height, width = (max(2, round(side * size / max(regions.shape))) for side in regions.shape)
    scaled = cv2.resize(cv2.blur(regions, (3, 3)), (width, height))
    return _trim(np.greater_equal(scaled, 0.5 * scaled.max()))


def ellipse(rng: Generator, size: int) -> Mask:
    canvas = np.zeros((size + 2, size + 2), np.uint8)
    axes = size, max(2, size * rng.uniform(0.25, 1))
    cv2.ellipse(canvas, ((size / 2, size / 2), axes, rng.uniform(0, 180)), 1, cv2.FILLED)
    return _trim(canvas > 0)


def rectangle(rng: Generator, size: int) -> Mask:
    """Along or across the strip, as marks from rolls and guides are."""
    return np.ones(rng.permutation([size, max(2, round(size * rng.uniform(0.05, 1)))]), bool)


def band(rng: Generator, size: int) -> Mask:
    """Several times as long as `size`, so that a large one crosses the whole tile, as a change of finish does."""
    length, width = 4 * size, max(2, size * rng.uniform(0.1, 0.6))
    border = np.cumsum(rng.normal(rng.normal(0, 0.03), 0.3, length))
    depth = np.arange(round(width + np.ptp(border)) + 1)[:, None] - (border - border.min())
    mask = (depth >= 0) & (depth < width)
    return _trim(mask if rng.random() < 0.6 else mask.T)


def scratch(rng: Generator, size: int) -> Mask:
    """A thin line that wanders more or less."""
    heading = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi), rng.uniform(0, np.pi)])
    headings = heading + np.cumsum(rng.normal(0, rng.uniform(0, 0.3), 16))
    path = np.cumsum(np.stack([np.cos(headings), np.sin(headings)], 1), 0) * size / 10
    thickness = int(rng.integers(2, 4 + size // 30))
    points = (path - path.min(0)).astype(np.int32) + thickness
    canvas = np.zeros(points.max(0)[::-1] + thickness + 1, np.uint8)
    cv2.polylines(canvas, [points], False, 1, thickness)
    return _trim(canvas > 0)


def _trim(mask: Mask) -> Mask:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return mask[y : y + height, x : x + width]


SHAPES: dict[str, Callable[[Generator, int], Mask]] = {
    shape.__name__: shape for shape in (perlin, ellipse, rectangle, band, scratch)
}
