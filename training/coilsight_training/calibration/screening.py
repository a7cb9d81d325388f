"""Finds the frames in a folder that are unlikely to be good. The numbers were chosen on the measured sets."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coilsight.inspection.tiling import SPOT_STRIDE, cells
from coilsight_training.bank.encoded import Encoded
from coilsight_training.calibration.growing import Frames, Scored, growth_of, peak
from coilsight_training.progress import track

DEFECTIVE = "it looks defective beside the others"
MIN_FRAMES = 8  # fewer say too little about the spread
ODD_SPREADS = 6.0  # good frames' scores have a long tail, which must stay in to set the threshold
MIN_ODD_RATIO = 1.25  # to the median, for frames so alike that their spread is next to nothing
ODD_FRACTION = 0.02  # at most this share, plus the next number, is left out at once
ODD_EXTRA = 2

# For folders with many defective frames. A frame's oddness is how many spreads its grown score lies over the level.
MIN_UNSORTED_FRAMES = 20
CALM_SHARE = 0.62  # of the frames, which are taken to be good to begin with
RANDOM_ROWS = 2048  # so few that a rare patch is seldom among them
FAINT, SUSPECT, ODD = 2, 4, 10
# A clean folder has up to 12% of odd frames, with harmless blemishes, and then more faint ones than odd ones.
UNSORTED_SHARE = 0.14
MIN_GROUP = 4  # so many odd frames are a group, if they outnumber the faint ones by one of the next factors
GAP_BY_FEATURES, GAP_BY_SCORE = 1.5, 4


def odd_ones(scores: dict[int, float]) -> list[int]:
    """The few strays in a clean folder."""
    values = np.array(list(scores.values()))
    if len(values) < MIN_FRAMES:
        return []
    median, high = np.quantile(values, [0.5, 0.85])  # one standard deviation apart, were the scores normal
    limit = max(median + ODD_SPREADS * (high - median), MIN_ODD_RATIO * median)
    worst = sorted(scores, key=scores.__getitem__, reverse=True)[: ODD_EXTRA + int(ODD_FRACTION * len(values))]
    return [frame for frame in worst if scores[frame] > limit]


def _calmest(scored: Frames) -> list[int]:
    return sorted(scored, key=lambda frame: peak(scored[frame]))[: round(CALM_SHARE * len(scored))]


def _oddness(scored: Frames) -> NDArray[np.float64]:
    growth = growth_of([scored[frame] for frame in _calmest(scored)])
    return np.array([(peak(tiles, growth) - growth.level) / growth.spread for tiles in scored.values()])


def _stand_apart(oddness: NDArray[np.float64], gap: float) -> bool:
    odd = oddness > ODD
    return bool(odd.sum() >= max(MIN_GROUP, gap * float(((oddness > FAINT) & ~odd).sum())))


def _against_random_rows(encoded: Encoded, sources: list[int], rng: Generator) -> Frames:
    """A coreset picks the defects first. A random bank hardly holds any, so it can judge its own frames."""
    frames, owners = encoded.frames, np.sort(rng.choice(sources, RANDOM_ROWS))
    drawn = []
    for frame, count in zip(*np.unique(owners, return_counts=True), strict=True):
        patches = np.concatenate([grid.reshape(-1, grid.shape[-1]) for grid in encoded.on_strip(frame)])
        drawn.append(patches[rng.integers(len(patches), size=count)])
    rows = np.concatenate(drawn)
    scored: dict[int, list[Scored]] = {}
    lengths = (rows**2).sum(1)
    for frame in track(frames.kept, "Sorting frames"):
        others, scored[frame] = np.where(np.isin(owners, frames.twins(frame)), np.inf, lengths).astype(np.float32), []
        for grid, window in zip(encoded.on_strip(frame), frames.windows(frame), strict=True):
            patches = grid.reshape(-1, grid.shape[-1])
            squares = (others - 2 * patches @ rows.T).min(1) + (patches**2).sum(1)
            size = [cells(side, SPOT_STRIDE) for side in window.shape[::-1]]
            spots = cv2.resize(np.sqrt(squares.clip(0, 1e6)).reshape(grid.shape[:2]), size)
            scored[frame].append(Scored.of(spots, window))
    return scored


def sort_by_features(encoded: Encoded, rng: Generator) -> None:
    """Before anything is learnt from the frames.

    Suspect frames stay out of the bank, where a defect would hide its like. They still count for the threshold, which
    would be far too low without the good frames among them.
    """
    frames, kept = encoded.frames, list(encoded.frames.kept)
    if len(kept) < MIN_UNSORTED_FRAMES:
        return
    oddness = _oddness(_against_random_rows(encoded, _calmest(_against_random_rows(encoded, kept, rng)), rng))
    frames.unsorted = bool(np.mean(oddness > ODD) > UNSORTED_SHARE) or _stand_apart(oddness, GAP_BY_FEATURES)
    for frame, own in zip(kept, oddness, strict=True) if frames.unsorted else ():
        if own > ODD:
            frames.leave_out(frame, DEFECTIVE)
        elif own > SUSPECT:
            frames.suspect.add(frame)


def defective_by_score(scored: Frames) -> list[int]:
    """With the trained networks, which also see specks."""
    strays = odd_ones({frame: peak(tiles) for frame, tiles in scored.items()})
    if len(scored) < MIN_UNSORTED_FRAMES:
        return strays
    oddness = _oddness(scored)
    apart = _stand_apart(oddness, GAP_BY_SCORE)
    return [frame for frame, own in zip(scored, oddness, strict=True) if (own > ODD and apart) or frame in strays]
