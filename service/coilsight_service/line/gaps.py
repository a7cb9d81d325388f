"""The stretches of a coil that a camera did not inspect."""

import numpy as np
from numpy.typing import NDArray

JITTER = 0.02  # of a frame's length: the encoder's, not a gap


def find_gaps(stretches: NDArray[np.float64], coil_length_m: float | None) -> list[tuple[float, float, str]]:
    """(from, to, "missed" or "undecided"), from rows of (position, length, whether undecided).

    A frame's length is NaN when its recipe has no scale, and is then taken as the usual step between positions.
    """
    starts, lengths, undecided = stretches[np.argsort(stretches[:, 0])].T
    if np.isnan(lengths).any():
        step = np.quantile(np.diff(starts), 0.5, method="lower") if len(starts) > 1 else 0.0
        lengths = np.where(np.isnan(lengths), step, lengths)
    stops = starts + lengths
    slack = max(JITTER * float(np.median(lengths)) if len(lengths) else 0.0, 1e-6)

    # Cut the coil at every frame's ends, and ask of each piece who covers it.
    cuts = np.unique(np.concatenate([starts, stops, [0.0, coil_length_m or 0.0]]))

    def covered(some: NDArray[np.bool_]) -> NDArray[np.bool_]:
        begun, ended = (np.searchsorted(np.sort(ends[some]), cuts[:-1], "right") for ends in (starts, stops))
        return np.greater(begun, ended)

    inspected, seen = covered(undecided == 0), covered(undecided == 1)
    gaps: list[tuple[float, float, str]] = []
    for why, pieces in (("missed", ~inspected & ~seen), ("undecided", ~inspected & seen)):
        froms, tos = cuts[np.flatnonzero(np.diff(pieces, prepend=False, append=False))].reshape(-1, 2).T
        if why == "undecided" and len(froms):
            apart = froms[1:] - tos[:-1] > slack
            froms, tos = froms[np.append(True, apart)], tos[np.append(apart, True)]
        wide = tos - froms > slack
        gaps += [(round(a, 6), round(b, 6), why) for a, b in zip(froms[wide].tolist(), tos[wide].tolist(), strict=True)]
    return sorted(gaps)
