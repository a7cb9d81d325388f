"""Joins the parts of a defect that runs across frames or cameras."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

REACH_MM = 5.0
FADE_SHARE, MAX_FADE_MM = 0.25, 25.0
STEP_MM = 0.25  # sides of boxes are rounded to this, which bounds the work that a wide one takes


def with_fade(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Lengthens the boxes that are far longer than wide: a scratch fades in and out, and is still one scratch."""
    length, width = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 2]
    fade = np.clip(FADE_SHARE * (length - 2 * width), 0, MAX_FADE_MM)
    return np.asarray(boxes + fade[:, None] * [-1, 1, 0, 0])


def merge(boxes: NDArray[np.float64], layers: NDArray[np.int64]) -> NDArray[np.int64]:
    """A label for each box (from and to along, from and to across, in mm). Boxes within reach of each other share one.

    Boxes of different layers never do. A box with a NaN cannot be placed, and stays alone.
    """
    placed = np.flatnonzero(~np.isnan(boxes).any(1))
    order = placed[np.lexsort((boxes[placed, 0], layers[placed]))]
    first, last = boxes[order, 0], boxes[order, 1] + REACH_MM
    sides, ranks = np.unique(np.rint((boxes[order, 2:] + [0, REACH_MM]) / STEP_MM), return_inverse=True)
    # A sweep along the strip. At each place across it, all boxes that still reach the sweep are joined already, so
    # the one that reaches furthest stands for them.
    reach, owner = np.full(len(sides), -np.inf), np.zeros(len(sides), np.int64)
    ends: tuple[list[int], list[int]] = [], []
    layer = None
    columns = (order, layers[order], first, last, *ranks.reshape(-1, 2).T)
    for box, own_layer, start, stop, left, right in zip(*(column.tolist() for column in columns), strict=True):
        if own_layer != layer:
            layer, reach[:] = own_layer, -np.inf
        reaches, owners = reach[left : right + 1], owner[left : right + 1]
        touched = set(owners[reaches >= start].tolist())
        if touched:
            ends[0].extend(touched)
            ends[1].extend([box] * len(touched))
            # All of these are one defect now, so this box can stand for them.
            np.maximum(reaches, stop, out=reaches)
        else:
            reaches[:] = stop
        owners[:] = box
    links = coo_array((np.ones(len(ends[0]), bool), np.array(ends, np.int64)), shape=(len(boxes),) * 2)
    return np.asarray(connected_components(links, directed=False)[1], np.int64)
