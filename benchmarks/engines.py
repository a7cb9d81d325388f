"""Every engine that this machine has: its speed, its verdicts against fp32 torch's, and the two ways to search."""

import subprocess
import sys
from itertools import product

import numpy as np
import torch

from benchmarks.common import dataset, fitted, table
from coilsight import CoilsightError, Inspector
from coilsight.cpus import usable_cpus
from coilsight.engines import ENGINES, default_engine, start_engine
from coilsight.recipes import bank
from coilsight.recipes.recipe import BANK, REFERENCE, Recipe, file_name
from coilsight_service.bench.sizing import time_engine
from coilsight_training.examples.datasets import GOOD, labelled_frames_in

NAMES = [name for name, kind in ENGINES.items() if kind.gpu == torch.cuda.is_available()]


def agreement(recipe):
    frames = labelled_frames_in(dataset("grid"))
    paths, good = [one.path for one in frames], np.array([one.kind == GOOD for one in frames])
    exact = np.array([one.score for one in map(Inspector(recipe, "torch-cpu").inspect, paths)])
    for name, search in product((name for name in NAMES if name != "torch-cpu"), ("graph", "faiss")):
        try:
            inspector = Inspector(recipe, name, search)
        except CoilsightError as error:
            yield [name, search, error, "-", "-", "-", "-"]
            continue
        scores, tile = np.array([one.score for one in map(inspector.inspect, paths)]), recipe.arrays(REFERENCE)["good"]
        times = (time_engine(inspector.engine, tile, size, 1)["p50_ms"] for size in (1, inspector.engine.max_batch))
        alarms = (scores > 1)[good].sum(), (scores > 1)[~good].sum()
        yield [name, search, *times, f"{np.abs(scores / exact - 1).max():.2%}", *alarms]


def searches(recipe):
    """With random rows, so the engines are started without their self-test."""
    tile, files = recipe.arrays(REFERENCE)["good"], {name: recipe.read(name) for name in recipe.manifest.checksums}
    for count in (8192, 65_536, 262_144):
        rows = np.random.default_rng(0).normal(0, 0.03, (count, recipe.bank().shape[1])).astype(np.float32)
        banks = {file_name(BANK, precision): bank.to_bytes(rows) for precision in recipe.manifest.thresholds}
        large = Recipe.write(recipe.folder.with_name("large"), recipe.manifest, files | banks, str)
        engines = (start_engine(default_engine(large), large, way, usable_cpus()) for way in ("graph", "faiss"))
        yield [count, *(time_engine(engine, tile, 1, 1)["p50_ms"] for engine in engines)]


def run():
    recipe = fitted("grid")
    header = [
        "engine",
        "bank",
        "ms at batch 1",
        "ms a frame, batched",
        "worst score difference",
        "false alarms",
        "found",
    ]
    table("Engines, on grid's test frames", header, agreement(recipe))
    table("The engine's ms with a larger bank", ["rows", "graph", "faiss"], searches(recipe))
    steady = ["--rate", "1100", "--seconds", "60"] if torch.cuda.is_available() else []
    subprocess.run([sys.executable, "-m", "coilsight_cli", "bench", recipe.folder, *steady], check=True)
