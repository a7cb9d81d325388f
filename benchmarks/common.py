"""Data, recipes and tables. Fits and evaluations are kept in build/: delete it after changing code."""

import hashlib
import json
import os
import time
from pathlib import Path

import cv2
import numpy as np

from coilsight import Frame, Inspector, Recipe
from coilsight_training.evaluation.run import evaluate
from coilsight_training.examples.datasets import good_frames_in
from coilsight_training.methods import resolve
from coilsight_training.simulation.dataset import write_dataset

BUILD = Path("build/benchmarks")
REAL_SETS = ("cold_rolled", "grid", "kolektor", "magnetic_tile", "severstal")
SIMULATED = "simulated spangle"


def dataset(name):
    if name != SIMULATED:
        if not os.environ.get("COILSIGHT_DATA"):
            raise SystemExit("set COILSIGHT_DATA to the folder of real sets that docs/accuracy.md describes")
        return Path(os.environ["COILSIGHT_DATA"]) / name
    if not (BUILD / "spangle").exists():
        write_dataset(BUILD / "spangle", train=100, good=60, defective=90, seed=1)
    return BUILD / "spangle"


def fitted(name, preset="line", *changes, pick=None):
    """`pick` chooses among the training frames, or adds to them."""
    from coilsight_training.fitting import fit

    paths, settings = good_frames_in(dataset(name) / "train/good"), resolve(preset, *changes)
    paths = pick(paths) if pick else paths
    key = hashlib.sha256(repr((settings, [path.name for path in paths])).encode()).hexdigest()[:8]
    folder = BUILD / "recipes" / f"{dataset(name).name}-{preset}-{key}"
    if not folder.exists():
        started = time.monotonic()
        fit(paths, folder, settings, preset)
        (folder / "fit_seconds.txt").write_text(f"{time.monotonic() - started:.0f}")
    return Recipe.load(folder)


def figures(recipe, name, gain=1.0, engine=None):
    kept = recipe.folder / f"figures-{recipe.version}-{gain}-{engine}.json"
    if not kept.exists():

        def read(path):
            return Frame(cv2.convertScaleAbs(Frame.read(path).pixels, alpha=gain))

        kept.write_text(json.dumps(evaluate(Inspector(recipe, engine), dataset(name), read).figures()))
    return json.loads(kept.read_text())


def pair(*results):
    """Image AUROC / pixel F1, in percent; of several results, their means."""
    auroc, f1 = 100 * np.mean([(one["image"]["auroc"], one["pixel"]["f1"]) for one in results], 0)
    return f"{auroc:.1f} / {f1:.1f}"


def table(title, header, rows):
    """Markdown, printed row by row as they are measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
