"""Paints synthetic defects on a good frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight_training.synthesis.fills import FILLS, Site
from coilsight_training.synthesis.shapes import SHAPES, Mask

MARGIN_PX = 4
MOTTLED_SHARE = 0.4


@dataclass(frozen=True)
class AnomalyGenerator:
    """VQGNet Eq. 14-15. With `soft`, a defect's border fades and the surface may show through it."""

    shapes: Sequence[str]
    fills: Sequence[str]
    soft: bool
    textures: Sequence[NDArray[np.uint8]] = ()
    visible: float = 0.4  # the least mean change that a wide defect makes, in units of the surface's grain
    min_contrast: float = 0.0  # the least that any defect makes, as a share of the brightness under it

    def paint(
        self, rng: Generator, frame: NDArray[np.uint8], sizes: Sequence[int], donor: NDArray[np.uint8] | None = None
    ) -> tuple[NDArray[np.uint8], Mask]:
        """A copy of the frame with one defect for each size, and the mask of those that can be seen.

        The `moved` fill takes its texture from `donor`, or else from the frame itself.
        """
        donor = frame if donor is None else donor
        painted, truth = frame.copy(), np.zeros(frame.shape, bool)
        mean, std = (float(x.item()) for x in cv2.meanStdDev(frame))
        for size in sorted(sizes, reverse=True):
            window, mask = _place(rng, SHAPES[rng.choice(self.shapes)](rng, size), frame.shape)
            if not mask.any():
                continue
            site = Site(painted[window].astype(np.float32), donor, mean, std, self.textures)
            filled = np.clip(FILLS[rng.choice(self.fills)](rng, site), 0, 255)
            change = (filled - site.patch) * self._opacity(rng, mask)
            # A label on a change that drowns in the surface's grain would teach the network to alarm on good strip.
            needed = max(site.grain * (self.visible + 5 / np.sqrt(mask.sum())), self.min_contrast * site.patch.mean())
            if np.abs(change[mask]).mean() >= needed:
                painted[window] = np.rint(site.patch + change)
                truth[window] |= mask
        return painted, truth

    def _opacity(self, rng: Generator, mask: Mask) -> NDArray[np.floating]:
        opacity = mask.astype(np.float32)
        if not self.soft:
            return opacity
        faded = cv2.GaussianBlur(opacity, (0, 0), rng.uniform(0.4, 0.8 + np.sqrt(mask.sum()) / 50))
        if rng.random() < MOTTLED_SHARE:
            cells = 2 + np.array(mask.shape) // rng.integers(3, 16)
            faded *= cv2.resize(rng.uniform(-0.2, 1.5, cells), mask.shape[::-1]).clip(0.1, 1)
        return np.asarray(faded / faded.max() * min(1.0, rng.uniform(0.4, 1.3)), np.float32)


def _place(rng: Generator, shape: Mask, bounds: tuple[int, ...]) -> tuple[tuple[slice, ...], Mask]:
    """Centres a shape on a random pixel, so that defects also cross borders, and cuts off what sticks out."""
    shape = np.pad(shape, MARGIN_PX)
    window, inside = [], []
    for side, bound in zip(shape.shape, bounds, strict=True):
        start = int(rng.integers(bound)) - side // 2
        window.append(slice(max(start, 0), min(start + side, bound)))
        inside.append(slice(window[-1].start - start, window[-1].stop - start))
    return tuple(window), shape[tuple(inside)]


def random_sizes(rng: Generator, count: int, smallest: float, largest: float) -> list[int]:
    """As many specks as patches: uniform on a log scale."""
    return [round(size) for size in np.exp(rng.uniform(np.log(smallest), np.log(largest), count))]
