"""What strict rates cost, and what examples gain. Examples come from `test/`, and are then not scored."""

import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import REAL_SETS, dataset, fitted, table
from coilsight import Inspector
from coilsight.engines import Outputs
from coilsight.frames.pixels import digest
from coilsight.recipes.recipe import CALIBRATION
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.evaluation.curves import Curves
from coilsight_training.examples.datasets import GOOD, labelled_frames_in, read_mask
from coilsight_training.examples.finding import Example
from coilsight_training.examples.labels import Label
from coilsight_training.teaching import Lessons, teach

DRAWS = 3
RATES = 0.01, 0.001
SAME_TILE_NUMBERS = 200
OIL = "oil_spots"


class Remembering:
    """Examples change no network, so each tile goes through them once for all draws."""

    max_batch = 1

    def __init__(self, engine):
        self.engine, self.known = engine, {}

    def run(self, tiles, outputs):
        if (key := digest(np.ascontiguousarray(tiles[0]))) not in self.known:
            self.known[key] = self.engine.run(tiles, ("spots", "map", "features"))[0]
        own = self.known[key]
        return [Outputs({name: own[name] for name in ("spots", "features")}, {"map": lambda: own["map"]})]


def same_piece(a, b):
    """The exposures of one magnetic tile are named `exp1_num_N` to `exp6_num_N`, with numbers close together."""
    if a.kind != b.kind or "_num_" not in a.path.stem:
        return a.path == b.path
    return abs(int(a.path.stem.rpartition("_")[2]) - int(b.path.stem.rpartition("_")[2])) < SAME_TILE_NUMBERS


def draw(frames, count, seed):
    rng, kinds = np.random.default_rng(seed), defaultdict(list)
    for frame in frames:
        kinds[frame.kind].append(frame)
    chosen = [
        own[at]
        for kind, own in kinds.items()
        if kind != GOOD
        for at in rng.permutation(len(own))[: min(count, len(own) // 2)]
    ]
    return chosen, [one for one in frames if not any(same_piece(one, other) for other in chosen)]


def taught(recipe, engine, chosen, harmless=()):
    examples = [
        Example(one.path, one.kind, [Label(None, lambda _, one=one: read_mask(one.mask_path))]) for one in chosen
    ]
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        new = teach(recipe, Lessons(examples=examples, harmless=harmless), Path(folder) / "new", {}).recipe
        spent, inspector = time.monotonic() - started, Inspector(new)
        inspector.engine = engine
        return inspector, limits(inspector), spent


def limits(inspector):
    """The thresholds for each rate, as multiples of the recipe's own."""
    scores = inspector.recipe.arrays(CALIBRATION, inspector.precision)["scores"]
    return [frame_threshold(scores, rate) / inspector.thresholds.frame for rate in RATES]


def measure(inspector, thresholds, frames):
    results, bad = [inspector.inspect(one.path) for one in frames], np.array([one.kind != GOOD for one in frames])
    scores, right, overlap = (
        np.array([np.inf if one.score is None else one.score for one in results]),
        defaultdict(list),
        np.zeros(2),
    )
    for frame, result in zip(frames, results, strict=True):
        truth = frame.truth((result.height, result.width))
        mask = np.zeros_like(truth) if result.mask is None else result.mask
        overlap += 2 * (mask & truth).sum(), mask.sum() + truth.sum()
        if frame.kind != GOOD and result.defects:
            right[frame.kind].append(result.defects[0].kind == frame.kind)
    rates = [100 * np.mean(scores[which] > limit) for limit in thresholds for which in (bad, ~bad)]
    auroc = Curves.of(scores, bad).figures()["auroc"]
    return [
        100 - 100 * auroc,
        *rates,
        100 * overlap[0] / overlap[1],
        100 * np.mean([np.mean(own) for own in right.values()]),
    ]


def rows(name):
    recipe, frames = fitted(name), labelled_frames_in(dataset(name))
    plain = Inspector(recipe)
    plain.engine = engine = Remembering(plain.engine)
    figures, slowest = defaultdict(list), 0
    for seed in range(DRAWS):
        for count in (5, 10) if name == "cold_rolled" else (10,):
            chosen, rest = draw(frames, count, seed)
            inspector, thresholds, spent = taught(recipe, engine, chosen)
            figures[count].append(measure(inspector, thresholds, rest))
            slowest = max(slowest, spent)
        figures[0].append([*measure(plain, limits(plain), rest)[:-1], np.nan])
    for count, own in sorted(figures.items()):
        yield [name, count, *(f"{value:.1f}" for value in np.mean(own, 0)), f"{slowest:.0f}" if count == 10 else ""]
    if name == "cold_rolled":
        yield from harmless_oil(recipe, plain, frames)


def harmless_oil(recipe, plain, frames):
    passed, lost, unknown = [], [], []
    for seed in range(DRAWS):
        chosen, rest = draw(frames, 10, seed)
        inspector = taught(recipe, plain.engine, chosen, [OIL])[0]
        for frame in (one for one in rest if one.kind != GOOD):
            result = inspector.inspect(frame.path)
            (passed if frame.kind == OIL else lost).append(
                result.verdict == "ok" and (frame.kind == OIL or bool(result.harmless))
            )
        unshown = sorted({one.kind for one in chosen})[2 * seed]
        inspector = taught(recipe, plain.engine, [one for one in chosen if one.kind != unshown])[0]
        own = [(plain.inspect(one.path), inspector.inspect(one.path)) for one in frames if one.kind == unshown]
        unknown += [
            (before.verdict != "ok", after.verdict != "ok", [one.kind for one in after.defects[:1]] == ["unknown"])
            for before, after in own
        ]
    yield [f"oil frames that pass: {np.mean(passed):.0%}; other defects lost: {np.mean(lost):.1%}"]
    yield ["a kind never shown: found before {:.0%}, after {:.0%}; called unknown {:.0%}".format(*np.mean(unknown, 0))]


def run():
    rates = [f"{name} at {rate:.1%}" for rate in RATES for name in ("recall", "false alarms")]
    header = ["set", "examples a kind", "100 - AUROC", *rates, "mask F1", "kinds", "teaching, s"]
    table("Examples", header, (row for name in REAL_SETS for row in rows(name)))
