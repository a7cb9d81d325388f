"""Learns from examples, on the recipe's own features: a finder for patches, and a classifier for whole defects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from coilsight.engines import Outputs
from coilsight.inspection.defects import outline
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.kinds import Kinds, KindsSpec, Rows, core_of, describe, extremes
from coilsight.inspection.result import THRESHOLD
from coilsight.inspection.tiling import MAP_STRIDE, patches_of_spots, spots_on_strip
from coilsight.recipes.manifest import Thresholds
from coilsight.recipes.recipe import CALIBRATION
from coilsight_training.calibration.growing import level_and_spread
from coilsight_training.examples.keeping import Kept
from coilsight_training.progress import track

# These were chosen on the measured sets. docs/methods.md explains them.
CORE_SHARE = 0.45
BASE_SHARE = 0.6  # of a good frame's usual highest spot
FINDER_PENALTY, CLASSIFIER_PENALTY = 0.1, 0.01  # on the squared weights
DEFECT_WEIGHT = 1000  # all examples together weigh as much as this many rows of the bank
FINDER_QUANTILE = 0.99  # of the bank's rows, which the finder leaves alone
FINDER_SPREADS = 1.5  # what it adds to a spot, for each standard deviation of those rows' logits
OUTLINE_SHARES = 0, 0.025, 0.05, 0.1, 0.2  # and to the map, of the outline's level: one is chosen for each recipe
LIKENESS_QUANTILE, LIKENESS_MARGIN, MIN_LIKENESS_RANGE = 0.05, 0.95, (0.3, 0.75)
MIN_HARMLESS_CONFIDENCE, MAX_HARMFUL_PATCH = 0.55, 0.95
EXTREMES_MARGIN = 0.15  # in the logarithm: a harmless mark may be this much darker or brighter than any example was


def logistic(rows: Rows, labels: NDArray[Any], weights: NDArray[Any], penalty: float) -> Rows:
    """[D + 1, classes], whose last row is the bias."""
    inputs, truth = np.column_stack([rows, np.ones(len(rows))]), np.eye(labels.max() + 1)[labels]

    def loss(flat: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        matrix = flat.reshape(inputs.shape[1], -1)
        chances, shrunk = log_softmax(inputs @ matrix, 1), np.vstack([matrix[:-1], 0 * matrix[-1]])
        slope = inputs.T @ (weights[:, None] * (np.exp(chances) - truth)) + penalty * shrunk
        return float(-weights @ (chances * truth).sum(1) + penalty * (shrunk**2).sum() / 2), slope.ravel()

    best = minimize(
        loss, np.zeros(inputs.shape[1] * truth.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 300}
    )
    return np.asarray(best.x.reshape(inputs.shape[1], -1), np.float32)


def _finder(bank: Rows, defects: Sequence[Rows]) -> Rows:
    """[D + 1]: a logit in standard deviations of the bank's own, and above 0 for hardly any of its rows."""
    if not defects:
        return np.zeros(bank.shape[1] + 1, np.float32)
    scale = np.sqrt(bank.var(0).sum())
    weights = [np.ones(len(bank)), *(np.full(len(one), DEFECT_WEIGHT / len(one) / len(defects)) for one in defects)]
    rows = np.concatenate([bank, *defects]) / scale
    matrix = logistic(
        rows, (np.arange(len(rows)) >= len(bank)).astype(int), np.concatenate(weights), 2 * FINDER_PENALTY
    )
    direction = matrix[:-1, 1] - matrix[:-1, 0]
    logits = bank @ direction
    return np.asarray(np.append(direction, -np.quantile(logits, FINDER_QUANTILE)) / logits.std(), np.float32)


def _min_likeness(described: Rows, owners: NDArray[Any]) -> float:
    """A little under how alike nearly every example is to the nearest of the others."""
    likeness = np.where(owners[:, None] == owners, -1, described @ described.T).max(1)
    return float(np.clip(LIKENESS_MARGIN * np.quantile(likeness, LIKENESS_QUANTILE), *MIN_LIKENESS_RANGE))


def _outline_gain(kinds: Kinds, outlined: Sequence[tuple[Kept, Outputs]], inspector: Inspector) -> float:
    """The one that best redraws the examples' own outlines. The finder helps with boxes, and blurs a thin crack."""
    gains = np.array(OUTLINE_SHARES) * inspector.thresholds.pixel
    overlap = np.zeros((len(gains), 2))
    for one, outputs in outlined:
        own = np.s_[: len(one.cells), : one.cells.shape[1]]
        plain, likeness = outputs["map"][own], kinds.likeness(outputs["features"], outputs["map"].shape)[own]
        spots = inspector.spots(outputs, one.tile)[spots_on_strip(one.tile.shape)] / inspector.thresholds.frame
        spots.flat[np.where(one.spots, spots, -np.inf).argmax()] += THRESHOLD  # so that it alarms
        for row, gain in zip(overlap, gains.tolist(), strict=True):
            mask = outline(spots, plain + gain * likeness, inspector.thresholds.pixel, one.tile.shape, 0, 0).mask
            drawn = mask[::MAP_STRIDE, ::MAP_STRIDE]
            row += 2 * (drawn & one.cells).sum(), drawn.sum() + one.cells.sum()
    return float(gains[(overlap[:, 0] / overlap[:, 1].clip(1)).argmax()])


def learn_kinds(inspector: Inspector, kept: Sequence[Kept], harmless: Sequence[str]) -> Kinds:
    """Each example is shown four ways round, since nothing is up or left on a strip."""
    recipe, manifest = inspector.recipe, inspector.recipe.manifest
    calibration, names = recipe.arrays(CALIBRATION, inspector.precision), sorted({one.kind for one in kept})
    usual = np.median(calibration["top_spots"].max(1) if "top_spots" in calibration else calibration["scores"])
    finds = "top_spots" in calibration  # a recipe of format 1 could not tell what a finder does to its good frames
    spec = KindsSpec(
        tuple(names),
        tuple(sorted(harmless)),
        CORE_SHARE,
        BASE_SHARE * float(usual),
        0,
        0,
        MIN_HARMLESS_CONFIDENCE,
        MAX_HARMFUL_PATCH,
    )
    described, patches, limits = [], [], np.full((len(names), 2), -np.inf, np.float32)
    outlined = []
    for one in track(kept, "Learning from examples"):
        for flip in (np.s_[::down, ::across] for down, across in product((1, -1), repeat=2)):
            tile, within = np.ascontiguousarray(one.tile[flip]), np.ascontiguousarray(one.spots[flip])
            (outputs,) = inspector.engine.run([tile], ("spots", "map", "features"))
            if finds and flip == np.s_[::1, ::1] and not one.cells.all() and one.kind not in harmless:
                outlined.append((one, outputs))
            spots, features = outputs["spots"][spots_on_strip(tile.shape)], outputs["features"]
            core = core_of(spots, within, spec)
            described.append(describe(core, features, manifest.tile, manifest.grid))
            within = core > 0 if within.all() else within
            limits[names.index(one.kind)] = np.maximum(limits[names.index(one.kind)], extremes(tile, within))
            if finds and one.kind not in harmless:
                # A box holds good strip too, which is the half that scores less.
                worse = within & (spots >= np.median(spots[within]))
                patches.append(features[np.unique(patches_of_spots(spots.shape, manifest.tile, manifest.grid)[worse])])
    rows, labels = np.array(described), np.repeat([names.index(one.kind) for one in kept], 4)
    balanced = len(kept) / len(names) / np.bincount(labels)[labels]
    arrays = {
        "finder": _finder(recipe.bank(inspector.precision), patches),
        "classifier": logistic(rows, labels, balanced, CLASSIFIER_PENALTY),
        "examples": rows,
        "extremes": limits + np.float32(EXTREMES_MARGIN),
    }
    gain = _outline_gain(Kinds(spec, arrays, manifest.tile, manifest.grid), outlined, inspector)
    spec = replace(spec, min_likeness=_min_likeness(rows, np.repeat(np.arange(len(kept)), 4)), outline_gain=gain)
    return Kinds(spec, arrays, manifest.tile, manifest.grid)


def with_finder(
    old: Thresholds, calibration: Mapping[str, NDArray[Any]], finder: Rows
) -> tuple[Thresholds, NDArray[Any]]:
    """The finder lifts good frames too. Their scores keep their shape, around their new level and spread."""
    if old.growth is None:
        return old, calibration["scores"]
    features, spots = calibration["top_features"].astype(np.float32), calibration["top_spots"]
    gain = FINDER_SPREADS * level_and_spread(spots.max(1))[1]
    level, spread = level_and_spread((spots + gain * np.maximum(features @ finder[:-1] + finder[-1], 0)).max(1))

    def moved(scores: Any) -> Any:
        assert old.growth is not None
        return level + (scores - old.growth.level) * spread / old.growth.spread

    changes = {
        "frame": moved(old.frame),
        "finder_gain": gain,
        "growth": replace(old.growth, level=level, spread=spread),
    }
    return old.model_copy(update=changes), moved(calibration["scores"])
