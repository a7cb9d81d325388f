"""The parts of a rectangle of strip that no inspected box covers.

A box is [from, to] along the strip in metres, then [from, to] across it in millimetres.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]
Hole = tuple[float, float, float, float, str]  # a box, and why it is not covered

UNITS = np.array([1e6, 1e6, 100, 100])  # whole numbers of these keep rounding from opening gaps between boxes
MISSED = "missed"


def _joined(boxes: NDArray[np.int64], slack: int) -> NDArray[np.int64]:
    """Boxes that are alike across, and follow each other within `slack`, become one."""
    if not len(boxes):
        return boxes
    boxes = boxes[np.lexsort((boxes[:, 0], boxes[:, 3], boxes[:, 2]))]
    other = np.append(True, (boxes[1:, 2:] != boxes[:-1, 2:]).any(1))
    # Each group is moved beyond the one before it, so that one running maximum serves all.
    shift = np.cumsum(other) * (boxes[:, 1].max() - boxes[:, 0].min() + slack + 1)
    reached = np.maximum.accumulate(boxes[:, 1] + shift)
    firsts = np.flatnonzero(np.append(True, boxes[1:, 0] + shift[1:] > reached[:-1] + slack))
    joined = boxes[firsts]
    joined[:, 1] = np.maximum.reduceat(boxes[:, 1], firsts)
    return joined


def _holes_along(layers: list[NDArray[np.int64]], length: int, slack: int) -> Iterable[tuple[int, int, int]]:
    """(from, to, the first layer that covers it), for all that layer 0 does not cover."""
    spans = [_joined(layer * np.array([1, 1, 0, 0], np.int64), slack)[:, :2] for layer in layers]
    cuts = np.unique(np.concatenate([[0, length], *(span.ravel() for span in spans)]))
    covering = np.full(len(cuts) - 1, len(layers))
    for number, span in reversed(list(enumerate(spans))):
        covering[np.searchsorted(span.ravel(), cuts[:-1], "right") % 2 == 1] = number
    firsts = np.flatnonzero(np.diff(covering, prepend=-1))
    froms, tos = cuts[firsts], np.append(cuts[firsts[1:]], length)
    kept = (covering[firsts] > 0) & ((tos - froms > slack) | (len(firsts) == 1))
    return zip(froms[kept].tolist(), tos[kept].tolist(), covering[firsts][kept].tolist(), strict=True)


def find_gaps(
    inspected: Boxes,
    doubtful: Mapping[str, Boxes],
    length_m: float,
    across: tuple[float, float],
    slack_m: float,
    borders: Iterable[float] = (),
) -> list[Hole]:
    """`doubtful` gives the reasons for gaps other than `missed`. No gap runs across any of the `borders`."""
    low, high = np.rint(np.array([[0, 0, across[0], across[0]], [length_m, length_m, across[1], across[1]]]) * UNITS)
    if (low >= high).any():
        return []
    slack, layers = round(slack_m * UNITS[0]), []
    for boxes in (inspected, *doubtful.values()):
        whole = np.clip(np.rint(boxes * UNITS), low, high).astype(np.int64)
        layers.append(_joined(whole[(whole[:, 0] < whole[:, 1]) & (whole[:, 2] < whole[:, 3])], slack))
    walls = {int(np.clip(round(border * UNITS[2]), low[2], high[2])) for border in (*across, *borders)}
    cuts = np.unique(np.concatenate([list(walls), *(layer[:, 2:].ravel() for layer in layers)])).tolist()

    # The strip is cut into ribbons that every box either spans or misses. A gap goes on through those that share it.
    found: list[list[int]] = []
    growing: dict[tuple[int, int, int], list[int]] = {}
    for left, right in pairwise(cuts):
        here = [layer[(layer[:, 2] <= left) & (layer[:, 3] >= right)] for layer in layers]
        before, growing = {} if left in walls else growing, {}
        for hole in _holes_along(here, int(high[0]), slack):
            if hole not in before:
                found.append([*hole[:2], left, right, hole[2]])
            growing[hole] = before.get(hole) or found[-1]
            growing[hole][3] = right
    reasons = ["", *doubtful, MISSED]
    along, side = UNITS[1:3].tolist()
    return sorted((a / along, b / along, c / side, d / side, reasons[why]) for a, b, c, d, why in found)
