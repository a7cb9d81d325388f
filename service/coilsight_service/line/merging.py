"""Joins the parts of a defect that runs across frames or cameras."""

import numpy as np
from numpy.typing import NDArray

REACH_MM = 5.0
FADE_SHARE, MAX_FADE_MM = 0.25, 25.0
PARTS_AT_ONCE = 1024


def with_fade(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Lengthens the boxes that are far longer than wide: a scratch fades in and out, and is still one scratch."""
    length, width = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 2]
    fade = np.clip(FADE_SHARE * (length - 2 * width), 0, MAX_FADE_MM)
    return np.asarray(boxes + fade[:, None] * [-1, 1, 0, 0])


def merge(boxes: NDArray[np.float64]) -> NDArray[np.intp]:
    """A label for each box (from and to along, from and to across, in mm). Boxes within reach of each other share one.

    A box with a NaN cannot be placed, and stays alone.
    """
    labels = np.arange(len(boxes))
    placed = np.flatnonzero(~np.isnan(boxes).any(1))
    order = placed[np.argsort(boxes[placed, 0], kind="stable")]
    first, last, left, right = boxes[order].T
    # In this order, the boxes that may touch one are the next few.
    followers = np.searchsorted(first, last + REACH_MM, "right") - np.arange(len(order)) - 1
    pairs = [np.empty((2, 0), np.intp)]
    for at in range(0, len(order), PARTS_AT_ONCE):
        counts = followers[at : at + PARTS_AT_ONCE]
        a = np.repeat(np.arange(at, at + len(counts)), counts)
        b = a + 1 + np.arange(len(a)) - np.repeat(counts.cumsum() - counts, counts)
        touching = (left[b] <= right[a] + REACH_MM) & (left[a] <= right[b] + REACH_MM)
        pairs.append(order[np.stack([a, b])[:, touching]])

    ends = np.concatenate(pairs, 1)
    while (labels[ends[0]] != labels[ends[1]]).any():
        np.minimum.at(labels, labels[ends].max(0), labels[ends].min(0))
        while (labels[labels] != labels).any():
            labels = labels[labels]
    return labels
