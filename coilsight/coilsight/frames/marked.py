"""A reviewed defect on the tile that it was found in. The coil store gives these, and `teach` takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels


@dataclass(frozen=True, eq=False)
class Marked:
    defect: int  # its id, or that of one of its parts
    crop: str
    kind: str  # "good" for a false alarm
    tile: Pixels
    outline: Sequence[NDArray[np.int32]]  # polygons of [x, y], which may reach beyond the tile

    @property
    def name(self) -> str:
        """Another review of the same pixels has another."""
        return f"{self.crop} {self.kind}"

    def mask(self) -> NDArray[np.bool_]:
        return np.asarray(cv2.fillPoly(np.zeros_like(self.tile), self.outline, 1) > 0)
