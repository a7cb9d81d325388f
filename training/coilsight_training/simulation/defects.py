"""The defects of galvanized strip that VQGNet's data set names. Each changes a surface in place and gives its mask."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight_training.simulation.spangle import Surface, clouds

Mask = NDArray[np.bool_]


def _spot(rng: Generator, surface: Surface) -> tuple[int, int]:
    return int(rng.integers(12, surface.shape[0] - 12)), int(rng.integers(12, surface.shape[1] - 12))


def _offsets(surface: Surface, centre: tuple[float, float]) -> tuple[Surface, Surface]:
    y, x = np.arange(len(surface), dtype=np.float32)[:, None], np.arange(surface.shape[1], dtype=np.float32)
    return y - np.float32(centre[0]), x - np.float32(centre[1])


def dross(rng: Generator, surface: Surface, size_px: float, centre: tuple[float, float] | None = None) -> Mask:
    """A dull lump of iron-zinc, with a glint on the side of the lamp."""
    dy, dx = _offsets(surface, centre or _spot(rng, surface))
    reach = np.hypot(dy * rng.uniform(1, 1.3), dx) / (size_px / 2) + 0.12 * clouds(
        rng, surface.shape, max(2, size_px / 4)
    )
    mask: Mask = reach <= 1
    glint = np.exp(-((dx + size_px / 5) ** 2 + dy**2) / (size_px / 7) ** 2)
    lump = rng.uniform(0.3, 0.55) * (1 + 0.2 * clouds(rng, surface.shape, 2)) + rng.uniform(0, 0.9) * glint
    surface[mask] = lump[mask]
    return mask


def whiskers(rng: Generator, surface: Surface, size_px: float) -> Mask:
    """Fine curved hairs of oxide that fan out from a point."""
    canvas, (y, x) = np.zeros(surface.shape, np.uint8), _spot(rng, surface)
    direction, steps = rng.uniform(0, 2 * np.pi), np.linspace(0, 1, 12)
    for _ in range(1 + int(size_px // 30)):
        bearing = direction + rng.normal(0, 0.35) + rng.normal(0, 0.4) * steps
        hair = np.stack([x + (size_px - 2) * steps * np.cos(bearing), y + (size_px - 2) * steps * np.sin(bearing)], 1)
        cv2.polylines(canvas, [hair.round().astype(np.int32)], False, 1, 2)
    mask: Mask = canvas > 0
    surface[mask] *= rng.uniform(0.35, 0.6)
    return mask


def oil_spot(rng: Generator, surface: Surface, size_px: float) -> Mask:
    """A film that darkens the spangle without hiding it, darkest at its rim."""
    dy, dx = _offsets(surface, _spot(rng, surface))
    reach = np.hypot(dy / rng.uniform(1, 1.6), dx) / (size_px / 2) + 0.13 * clouds(rng, surface.shape, size_px / 3)
    film = np.clip((1 - reach) * 12 + 0.5, 0, 1)
    surface *= 1 - rng.uniform(0.25, 0.42) * film - 0.15 * np.exp(-(((reach - 0.93) / 0.05) ** 2))
    return np.asarray(reach <= 1)


def stripe(rng: Generator, surface: Surface, size_px: float) -> Mask:
    """A band across the strip, where the coating sagged."""
    dy, dx = _offsets(surface, _spot(rng, surface))
    depth = np.abs(dy + rng.normal(0, 0.01) * dx + 1.2 * clouds(rng, surface.shape, 60)) / (size_px / 2)
    band = np.clip((1 - depth) * 4 + 0.5, 0, 1)
    tone = rng.choice([0.62, 1.4]) + 0.05 * np.sin(dy * 1.3)
    surface += 0.7 * band * (tone - surface)
    return np.asarray(depth <= 1)


def notch_mark(rng: Generator, surface: Surface, size_px: float) -> Mask:
    """A gouge with one wall in shadow and one lit."""
    dy, dx = _offsets(surface, _spot(rng, surface))
    angle = rng.uniform(0, np.pi)
    along = (dx * np.cos(angle) + dy * np.sin(angle)) / (size_px / 2)
    aside = (dy * np.cos(angle) - dx * np.sin(angle)) / (size_px / rng.uniform(8, 14)) + rng.uniform(-1, 1) * along**2
    mask: Mask = along**2 + np.abs(aside) <= 1
    walls = 0.95 + 0.6 * np.tanh(4 * aside - 1) + 0.08 * clouds(rng, surface.shape, 2)
    surface[mask] = walls[mask]
    return mask


# kind: (how it is drawn, its least and greatest size in pixels)
DEFECTS: dict[str, tuple[Callable[[Generator, Surface, float], Mask], float, float]] = {
    "tiny_dross": (dross, 4, 10),
    "tiny_whisker": (whiskers, 4, 10),
    "dross": (dross, 14, 60),
    "whiskers": (whiskers, 40, 160),
    "oil_spot": (oil_spot, 40, 180),
    "stripe": (stripe, 10, 40),
    "notch_mark": (notch_mark, 40, 140),
}
