"""`fit` on folders that hold defective frames too. Those come from `test/`, and are then not scored."""

import numpy as np

from benchmarks.common import dataset, fitted, table
from coilsight import Inspector
from coilsight_training.examples.datasets import GOOD, labelled_frames_in

SETS = "cold_rolled", "severstal"
SHARES = 0.15, 0.3


def alarms(recipe, frames):
    inspector = Inspector(recipe)
    return np.array([inspector.inspect(one.path).verdict != "ok" for one in frames])


def rows(name):
    frames = labelled_frames_in(dataset(name))
    bad, good = [one for one in frames if one.kind != GOOD], [one for one in frames if one.kind == GOOD]
    bad = [bad[at] for at in np.random.default_rng(0).permutation(len(bad))]
    clean, total = alarms(fitted(name), bad), len(list((dataset(name) / "train/good").iterdir()))
    for share in SHARES:
        mixed = [one.path for one in bad[: round(share * total)]]
        recipe = fitted(name, pick=lambda paths, mixed=mixed: sorted(paths[len(mixed) :] + mixed, key=lambda p: p.name))
        left_out = recipe.manifest.left_out
        caught = sum(any(path.name in key for key in left_out) for path in mixed)
        yield [
            name,
            f"{len(mixed)} of {total}",
            f"{caught} and {len(left_out) - caught}",
            f"{100 * clean[len(mixed) :].mean():.0f}",
            f"{100 * alarms(recipe, bad[len(mixed) :]).mean():.0f}",
            f"{alarms(recipe, good).sum()} of {len(good)}",
        ]


def run():
    header = ["set", "defective", "left out: defective and good", "recall, clean folder", "recall", "false alarms"]
    table("Unsorted folders", header, (row for name in SETS for row in rows(name)))
