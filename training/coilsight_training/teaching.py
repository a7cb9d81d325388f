"""`teach`: a new recipe from an old one, without its training frames and without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from coilsight.engines.onnx_cpu import OnnxCpuEngine
from coilsight.engines.self_test import reference_file
from coilsight.errors import InputError
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.tiling import spots_on_strip
from coilsight.recipes import bank
from coilsight.recipes.recipe import BANK, CALIBRATION, REFERENCE, Recipe
from coilsight.recipes.settings import changed
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.progress import track

MARGIN = 0.9  # a taught tile must end this far below the threshold
MAX_ROUNDS = 4


@dataclass(frozen=True)
class Taught:
    recipe: Recipe
    rows_added: int


def _teach_tile(engine: OnnxCpuEngine, recipe: Recipe, tile: Pixels, threshold: float) -> bool:
    """Adds only the patches at and around the spots that alarm, so that the rest of the frame teaches nothing."""
    manifest, known = recipe.manifest, np.zeros(recipe.manifest.grid, bool)
    on_strip = spots_on_strip(tile.shape)
    for _ in range(MAX_ROUNDS):
        tensors = engine.tensors([tile])
        hot = np.zeros_like(tensors["spots"][0])
        hot[on_strip] = manifest.cuts.apply(tensors["spots"][0], tile.shape)[on_strip] > MARGIN * threshold
        if not hot.any():
            return True
        patches = cv2.resize(hot, manifest.grid[::-1], interpolation=cv2.INTER_AREA) > 0
        wanted = cv2.dilate((patches | known).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        rows = tensors["features"][0][(wanted & ~known).ravel()]
        engine.bank, known = np.concatenate([engine.bank, rows]), wanted
    return bool(manifest.cuts.apply(engine.run([tile])[0].spots, tile.shape)[on_strip].max() <= threshold)


def teach(
    recipe: Recipe, paths: Sequence[Path], out: Path, changes: Mapping[str, Any], bit_depth: int | None = None
) -> Taught:
    Recipe.check_target(out)
    manifest, settings = recipe.manifest, changed(recipe.manifest.settings.model_dump(), changes)
    threshold = frame_threshold(recipe.arrays(CALIBRATION)["scores"], settings.false_alarm_rate)
    inspector = Inspector(recipe, "onnx-cpu")
    engine = inspector.engine
    assert isinstance(engine, OnnxCpuEngine)
    rows_before = len(engine.bank)
    for path in track(paths, "Teaching") if paths else ():
        plan = inspector.plan(Frame.read(path, bit_depth=bit_depth))
        if plan.objection:
            raise InputError(f"{path} cannot be taught, since {plan.objection}. For new conditions, fit a new recipe")
        if not all(_teach_tile(engine, recipe, tile, threshold) for tile in plan.tiles):
            raise InputError(f"{path} would still alarm: fit a new recipe with it among the good frames")

    reference = recipe.arrays(REFERENCE)
    files = {name: recipe.read(name) for name in manifest.checksums}
    files[BANK] = bank.to_bytes(engine.bank)
    files[REFERENCE] = reference_file(reference["good"], reference["tile"], engine.run([reference["tile"]])[0])
    thresholds = manifest.thresholds.model_copy(update={"frame": threshold})
    manifest = manifest.model_copy(update={"settings": settings, "thresholds": thresholds})
    return Taught(
        Recipe.write(out, manifest, files, lambda new: Inspector(new, "onnx-cpu")), len(engine.bank) - rows_before
    )
