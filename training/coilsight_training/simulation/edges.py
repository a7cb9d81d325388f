"""The strip's edge against a dark background, clean or torn. All are left edges: mirror a frame for a right one."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight_training.simulation.spangle import Surface

Metal = NDArray[np.bool_]  # where there is strip

BACKGROUND = 0.1  # of the strip's reflectance
MAX_SKEW = 0.028  # columns a row: 1.6°
WANDER_PX, WANDER_ROWS = 4, (700, 3000)  # a sway on top of the skew, and its period


def edge_line(rng: Generator, rows: int, middle: float) -> Surface:
    """The edge's column in each row."""
    along = np.arange(rows) - rows / 2
    sway = WANDER_PX * np.sin(2 * np.pi * (along / rng.uniform(*WANDER_ROWS) + rng.random())) * rng.random()
    return np.asarray(middle + rng.uniform(-MAX_SKEW, MAX_SKEW) * along + sway)


def strip_within(edge: Surface, columns: int) -> Metal:
    return np.asarray(np.arange(columns) + 0.5 > edge[:, None])


def on_background(surface: Surface, metal: Metal, blur_px: float) -> Surface:
    share = cv2.GaussianBlur(metal.astype(np.float32), (0, 0), blur_px)
    return np.asarray(BACKGROUND + share * (surface - BACKGROUND), np.float32)


def _cut(metal: Metal, edge: Surface, depths: Surface) -> None:
    metal &= strip_within(edge + depths, metal.shape[1])


def _from_somewhere(rng: Generator, edge: Surface) -> Surface:
    return np.asarray(np.arange(len(edge)) - int(rng.uniform(0.2, 0.8) * len(edge)), float)


def notch(rng: Generator, metal: Metal, edge: Surface, depth_px: float) -> None:
    along = _from_somewhere(rng, edge) / (depth_px * rng.uniform(0.7, 3))
    _cut(metal, edge, depth_px * np.sqrt(np.clip(1 - along**2, 0, 1)))


def crack(rng: Generator, metal: Metal, edge: Surface, depth_px: float) -> None:
    _cut(metal, edge, depth_px * (np.abs(_from_somewhere(rng, edge)) <= 1))


def saw(rng: Generator, metal: Metal, edge: Surface, depth_px: float) -> None:
    _cut(metal, edge, depth_px * np.abs(2 * (np.arange(len(edge)) / rng.uniform(16, 60) % 1) - 1))


def hole(rng: Generator, metal: Metal, edge: Surface, size_px: float) -> None:
    inward = np.arange(metal.shape[1]) - edge[:, None] - size_px / 2 - rng.uniform(3, 18)
    metal &= np.hypot(_from_somewhere(rng, edge)[:, None], inward) > size_px / 2


EDGE_DAMAGE = {"notch": notch, "crack": crack, "saw": saw, "hole": hole}
