"""Finds defects that repeat along the strip, as those from a damaged roll do.

Within a band of the strip, the steps between defects pile up at a roll's period and its multiples, even where most
marks were missed. A period counts when chance would hardly give such a pile. Its marks are those that chain together.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import gammainc

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

PERIODS_M = 0.02, 30.0  # rolling stretches the period of a mark from further up the line
BAND_MM = 100.0  # bands overlap by half
# Strip wanders, so two marks may lie this far apart across it: at least, for each metre between them, and at most.
SWAY_MM, SWAY_MM_PER_M, MAX_SWAY_MM = 10.0, 6.0, 65.0
NEIGHBOURS = 24  # that each defect is paired with, ahead of it in its band
MULTIPLES = np.arange(1, 5)[:, None]  # of the period, whose steps vote for it
MAX_TURNS = 16  # without a mark, that a chain may bridge
GRID = 0.0005  # periods are tried this share apart
# How exactly a step must fit, as metres plus a share of the period: for a good encoder, and for one that slips.
TOLERANCES = (0.002, 0.0015), (0.0, 0.015)
MAX_TOLERANCE = 0.04  # of the period
SURROUNDINGS = 0.2  # of the period, on each side of a pile: the steps there tell what chance gives
MAX_CHANCE = 1e-9  # for one period in one band. Some 100,000 are tried on a coil, and steps are not independent
MIN_PILE = 0.25  # at a period's fractions, against that at its multiples
MOSTLY = 0.75
MIN_MARKS = 4
STRAY_LINKS = 0.1  # a chain bridges no more turns than gives a stray defect this many links
MAX_TRIES = 4  # in one band


@dataclass(frozen=True)
class _Pairs:
    first: Indices
    second: Indices
    step_m: Floats

    @classmethod
    def of(cls, along: Floats, across: Floats, neighbours: int) -> "_Pairs":
        """`along` is sorted."""
        found = []
        for lag in range(1, min(neighbours + 1, len(along))):
            step = along[lag:] - along[:-lag]
            sway = np.minimum(SWAY_MM + SWAY_MM_PER_M * step, MAX_SWAY_MM)
            first = np.flatnonzero((np.abs(across[lag:] - across[:-lag]) <= sway) & (step > PERIODS_M[0] / 2))
            found.append((first, first + lag, step[first]))
        return cls(*map(np.concatenate, zip(*found, strict=True)))


def _fundamental(steps: Floats, period: float, reach: float) -> float:
    """A multiple of the true period gets as many votes as that does. Then steps pile up at its fractions too."""

    def piles(middles: NDArray[np.floating]) -> tuple[int, float]:
        near, around = (
            int((np.searchsorted(steps, middles + far) - np.searchsorted(steps, middles - far)).sum())
            for far in (reach, 4 * reach)
        )
        return near, max(around - near, 1) / 3

    votes, chance = piles(period * MULTIPLES[:, 0])
    for parts in range(min(MAX_TURNS, int(period / PERIODS_M[0]), int(period / reach / 8)), 1, -1):
        turns = np.arange(1, len(MULTIPLES) * parts)
        turns = turns[np.gcd(turns, parts) == 1]
        near, expected = piles(turns * period / parts)
        as_high = (near - expected) / len(turns) > MIN_PILE * (votes - chance) / len(MULTIPLES)
        if as_high and gammainc(max(near, 1), expected) < MAX_CHANCE ** (1 / 3):
            return period / parts
    return period


def _likeliest(steps: Floats) -> tuple[float, float, float] | None:
    """A period, how exactly its steps fit, and the share of all steps that fit one multiple of it by chance."""
    steps = np.sort(steps)
    some = steps[:: 1 + len(steps) // 20_000]
    periods = np.exp(GRID * np.unique(np.rint(np.log(some / MULTIPLES[:2]) / GRID)))
    periods = periods[(periods >= PERIODS_M[0]) & (periods <= PERIODS_M[1])]
    if not len(periods):
        return None

    def near(reach: Floats) -> Indices:
        middles = MULTIPLES * periods
        return np.asarray((np.searchsorted(steps, middles + reach) - np.searchsorted(steps, middles - reach)).sum(0))

    best, around = None, near(SURROUNDINGS * periods)
    for metres, share in TOLERANCES:
        reach = np.minimum(metres + share * periods, MAX_TOLERANCE * periods)
        votes = near(reach)
        evenly = 2 * len(MULTIPLES) * reach * len(steps) / steps[-1]
        expected = np.maximum((around - votes) * reach / (SURROUNDINGS * periods - reach), evenly)
        # The likelihood ratio ranks them, since the chance itself rounds to zero for a plain roll and its fractions.
        strength = np.where(votes > expected, votes * np.log(np.maximum(votes, 1) / expected) - votes + expected, 0)
        at = strength.argmax()
        if gammainc(max(votes[at], 1), expected[at]) < MAX_CHANCE and (best is None or strength[at] > best[0]):
            best = strength[at], periods[at], reach[at], expected[at] / len(MULTIPLES)
    return None if best is None else (_fundamental(steps, best[1], best[2]), best[2], best[3])


def _chains(along: Floats, across: Floats, period: float, reach: float, strays: float) -> tuple[float, Indices]:
    """The exact period, and its marks. `strays` is how many links chance gives a defect for each turn."""
    pairs = _Pairs.of(along, across, 4 * NEIGHBOURS)
    turns = np.rint(pairs.step_m / period)
    bridged = np.clip(STRAY_LINKS / strays, len(MULTIPLES), MAX_TURNS)
    for most in (len(MULTIPLES), bridged):
        fits = (np.abs(pairs.step_m - turns * period) <= reach) & (turns >= 1) & (turns <= most)
        period = float(pairs.step_m[fits].sum() / turns[fits].sum()) if fits.any() else period
    links = coo_array((fits[fits], (pairs.first[fits], pairs.second[fits])), shape=(len(along),) * 2)
    labels = connected_components(links, directed=False)[1]
    # A chain counts by its turns: two clusters of defects link to each other, and are no roll.
    origin = np.full(labels.max() + 1, np.inf)
    np.minimum.at(origin, labels, along)
    turn, divisor = np.rint((along - origin[labels]) / period).astype(int), np.zeros(len(origin), int)
    np.gcd.at(divisor, labels, turn)  # a chain of every third turn alone is another roll's
    marks = np.bincount(np.unique([labels, turn], axis=1)[0]) * (divisor == 1)
    by_chance = 1 + np.log(len(along)) / -np.log(min(2 * strays * bridged, 0.8))
    chained = marks[labels] >= max(MIN_MARKS, by_chance)
    # Among many strays, half the true period can win the vote. Then nearly every link spans an even number of turns.
    spans = turns[fits & chained[pairs.first]]
    if len(spans) > MAX_TURNS and np.mean(spans % 2 == 0) > MOSTLY:
        return _chains(along, across, 2 * period, reach, strays)
    return period, np.flatnonzero(chained)


def find_periods(along_m: Floats, across_mm: Floats) -> list[tuple[float, Indices]]:
    """(the period in metres, which defects have it), from the centres of one side's defects."""
    order = np.argsort(along_m)
    along, across = along_m[order], across_mm[order]
    free = ~np.isnan(along + across)
    found: list[tuple[float, Indices]] = []
    middles, counts = np.unique(np.rint(across[free] / (BAND_MM / 2)) * BAND_MM / 2, return_counts=True)
    for middle in middles[np.argsort(-counts, kind="stable")]:
        for _ in range(MAX_TRIES):
            band = np.flatnonzero(free & (np.abs(across - middle) <= BAND_MM / 2))
            steps = _Pairs.of(along[band], across[band], NEIGHBOURS).step_m if len(band) >= MIN_MARKS else np.empty(0)
            if not (len(steps) and (likeliest := _likeliest(steps))):
                break
            wider = np.flatnonzero(free & (np.abs(across - middle) <= BAND_MM))
            period, marks = _chains(along[wider], across[wider], *likeliest[:2], likeliest[2] / len(band))
            if not len(marks):
                break
            free[wider[marks]] = False
            _add(found, period, wider[marks], across)
    return [(period, order[marks]) for period, marks in found]


def _add(found: list[tuple[float, Indices]], period: float, marks: Indices, across: Floats) -> None:
    """Marks that have wandered into another band, or of which only every other one is left, are still one roll's."""
    for at, (known, others) in enumerate(found):
        turns = np.rint(period / known)
        apart = max(across[marks].min() - across[others].max(), across[others].min() - across[marks].max())
        if turns in MULTIPLES and abs(period / known - turns) <= TOLERANCES[-1][1] / 2 and apart <= MAX_SWAY_MM / 2:
            found[at] = known, np.union1d(others, marks)
            return
    found.append((period, marks))
