"""`line` under another lamp, on ten frames, with a stray defective frame among the good ones, and after `teach`."""

import time

from benchmarks.common import BUILD, REAL_SETS, dataset, figures, fitted, pair, table
from coilsight import Inspector, Verdict
from coilsight_training.examples.datasets import GOOD, labelled_frames_in
from coilsight_training.teaching import Lessons, teach


def cell(result):
    return f"{pair(result)}, {result['line']['false_alarms']} false, recall {100 * result['line']['recall']:.0f}"


def compared(label, measure):
    results = [measure(name) for name in REAL_SETS]
    return [label, *map(cell, results), pair(*results)]


def as_fitted(name):
    return figures(fitted(name), name)


def ten_frames(name):
    return figures(fitted(name, pick=lambda paths: paths[:: len(paths) // 10][:10]), name)


def with_stray(name):
    """The stray is a test frame, which makes this a check of `fit`, and no figure of accuracy."""
    stray = next(one.path for one in labelled_frames_in(dataset(name)) if one.kind != GOOD)
    recipe = fitted(name, pick=lambda paths: [*paths, stray])
    return [name, "yes" if str(stray) in recipe.manifest.left_out else "no", cell(figures(recipe, name))]


def taught(name):
    """Teaches the false alarms among the test frames."""
    inspector = Inspector(fitted(name))
    scores = {
        one.path: inspector.inspect(one.path).score for one in labelled_frames_in(dataset(name)) if one.kind == GOOD
    }
    paths = [path for path, score in scores.items() if score and score > 1]
    if not paths:
        return [name, 0, "-", "-", "-"]
    started = time.monotonic()
    recipe = teach(inspector.recipe, Lessons(paths), BUILD / "recipes" / f"{name}-taught", {}).recipe
    seconds, after = time.monotonic() - started, Inspector(recipe)
    still = sum(after.inspect(path).verdict is not Verdict.OK for path in paths)
    recalls = (f"{100 * figures(one, name)['line']['recall']:.1f}" for one in (inspector.recipe, recipe))
    return [name, len(paths), still, f"{seconds:.0f}", " to ".join(recalls)]


def run():
    cases = {
        "as fitted": as_fitted,
        "gain 0.7": lambda name: figures(fitted(name), name, 0.7),
        "gain 1.3": lambda name: figures(fitted(name), name, 1.3),
        "ten frames": ten_frames,
    }
    table("Robustness", ["", *REAL_SETS, "mean"], (compared(*case) for case in cases.items()))
    table("A stray defective frame", ["set", "left out", "result"], map(with_stray, ["grid"]))
    table("Teaching", ["set", "frames taught", "still alarm", "seconds", "recall"], map(taught, REAL_SETS))
