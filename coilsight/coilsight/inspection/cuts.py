"""Good strip scores higher in a tile that is cut short, since the backbone sees less around each patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coilsight.inspection.tiling import Map


@dataclass(frozen=True)
class CutAllowance:
    whole: tuple[int, int]  # the least height and width that the good frames' own tiles show
    excess: tuple[tuple[float, ...], ...]  # in the networks' units, by the halvings of height and of width
    # The sizes at which that was measured, as how often a whole tile's height and width are halved.
    halvings: tuple[tuple[float, ...], tuple[float, ...]]

    def apply(self, spots: Map, shape: Sequence[int]) -> Map:
        """A tile's spots, less what good strip of that size scores in excess."""
        if shape[0] >= self.whole[0] and shape[1] >= self.whole[1]:
            return spots
        down, across = np.log2(np.divide(self.whole, shape))
        excess = np.interp(down, self.halvings[0], [np.interp(across, self.halvings[1], row) for row in self.excess])
        return spots - np.float32(excess)
