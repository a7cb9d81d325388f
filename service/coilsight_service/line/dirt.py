"""Finds defects that keep their place in a camera's picture while the strip moves on, as dirt on its lens does."""

import numpy as np
from scipy.ndimage import label
from scipy.special import gammainc

from coilsight_service.line.periods import MAX_CHANCE, Floats, Indices

CELL_MM = 2.0  # an outline's middle moves by less than this from frame to frame
MIN_FRAMES = 4
# Of the steps from one sighting to the next, the share that lead to the very next frame. A roll whose period is a
# whole number of frames keeps its place in the picture too, and has no such steps.
MIN_NEXT_FRAME_SHARE = 0.2
MAX_CELLS = 1000  # along one side of a picture


def find_dirt(frame_m: Floats, down_mm: Floats, across_mm: Floats, length_m: float) -> list[Indices]:
    """Groups among one camera's defects, given the position of each one's frame and its place in that frame."""
    if len(frame_m) < MIN_FRAMES:
        return []
    places = np.stack([down_mm - down_mm.min(), across_mm - across_mm.min()])
    cells = (places / max(CELL_MM, places.max() / MAX_CELLS)).astype(int) + 1
    counts = np.zeros(cells.max(1) + 2, int)
    np.add.at(counts, tuple(cells), 1)
    blocks = counts[:-1, :-1] + counts[1:, :-1] + counts[:-1, 1:] + counts[1:, 1:]
    # Defects often keep to one lane, so chance is reckoned along each lane of the picture.
    expected = blocks.sum(0) / max(len(blocks), 1000 * length_m / CELL_MM)
    crowded = blocks >= MIN_FRAMES
    crowded[crowded] = gammainc(blocks[crowded], expected[np.nonzero(crowded)[1]]) < MAX_CHANCE**0.5
    spots = label(crowded)[0]
    owner = np.max([spots[cells[0] - up, cells[1] - left] for up in (0, 1) for left in (0, 1)], 0)
    groups = []
    for members in (np.flatnonzero(owner == number) for number in np.unique(owner[owner > 0])):
        steps = np.diff(np.unique(frame_m[members]))
        if np.sum(steps < 1.5 * length_m) >= max(MIN_FRAMES - 1, MIN_NEXT_FRAME_SHARE * len(steps)):
            groups.append(members)
    return groups
