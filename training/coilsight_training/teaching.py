"""`teach`: a new recipe from an old one, without its training frames and without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from coilsight.engines import fastest_on_cpu
from coilsight.engines.cpu_engine import CpuEngine
from coilsight.engines.self_test import reference_file, try_on_cpu
from coilsight.errors import InputError
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.tiling import spots_on_strip
from coilsight.recipes import bank
from coilsight.recipes.manifest import Manifest, Precision
from coilsight.recipes.recipe import BANK, CALIBRATION, REFERENCE, Recipe, file_name
from coilsight.recipes.settings import InspectionSettings
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.progress import track

MARGIN = 0.9  # a taught tile must end this far below the threshold, so that it is quiet on other machines too
MAX_ROUNDS = 4  # each round adds a ring of patches, and a mark that needs more is no blemish
AROUND = np.ones((3, 3), np.uint8)  # a spot's score draws on the patches beside its own


@dataclass(frozen=True)
class Taught:
    recipe: Recipe
    rows_added: int  # the most that any precision's bank gained


def _teach_tile(engine: CpuEngine, manifest: Manifest, tile: Pixels, threshold: float) -> bool:
    """Adds only the patches at and around the spots that alarm, so that the rest of the frame teaches nothing."""
    known, on_strip = np.zeros(manifest.grid, bool), spots_on_strip(tile.shape)
    for _ in range(MAX_ROUNDS):
        (outputs,) = engine.run([tile], ("spots", "features"))
        hot = np.zeros_like(outputs["spots"])
        hot[on_strip] = manifest.cuts.apply(outputs["spots"], tile.shape)[on_strip] > MARGIN * threshold
        if not hot.any():
            return True
        patches = cv2.resize(hot, manifest.grid[::-1], interpolation=cv2.INTER_AREA) > 0
        wanted = cv2.dilate((patches | known).astype(np.uint8), AROUND) > 0
        engine.use_bank(np.concatenate([engine.bank, outputs["features"][(wanted & ~known).ravel()]]))
        known = wanted
    return bool(manifest.cuts.apply(engine.run([tile])[0]["spots"], tile.shape)[on_strip].max() <= threshold)


def _teach_precision(
    recipe: Recipe,
    precision: Precision,
    threshold: float,
    paths: Sequence[Path],
    bit_depth: int | None,
    threads: int | None,
) -> tuple[dict[str, bytes], int]:
    """Its new files, and the rows that its bank gained."""
    inspector = Inspector(recipe, fastest_on_cpu([precision]), threads=threads)
    engine = inspector.engine
    assert isinstance(engine, CpuEngine)
    rows_before = len(engine.bank)
    for path in track(paths, f"Teaching ({precision})") if paths else ():
        plan = inspector.plan(Frame.read(path, bit_depth=bit_depth))
        # Darkness beside the strip is no obstacle: the line may have declared it, and only the lit part is taught.
        obstacles = [one.reason for one in plan.objections if one not in plan.strip.objections or not plan.tiles]
        if obstacles:
            raise InputError(f"{path} cannot be taught, since {obstacles[0]}. For new conditions, fit a new recipe")
        if plan.strip.torn:
            raise InputError(f"{path} cannot be taught, since its edge is torn: see --edge-depth-px")
        if not all(_teach_tile(engine, recipe.manifest, tile, threshold) for tile in plan.tiles):
            raise InputError(f"{path} would still alarm: fit a new recipe with it among the good frames")
    reference = recipe.arrays(REFERENCE, precision)
    files = {
        BANK: bank.to_bytes(engine.bank),
        REFERENCE: reference_file(reference["good"], reference["tile"], engine.run([reference["tile"]])[0]),
    }
    return {file_name(name, precision): data for name, data in files.items()}, len(engine.bank) - rows_before


def teach(
    recipe: Recipe,
    paths: Sequence[Path],
    out: Path,
    changes: Mapping[str, Any],
    bit_depth: int | None = None,
    threads: int | None = None,
) -> Taught:
    """Every precision is taught on its own, since each has its own features, bank and scores."""
    Recipe.check_target(out)
    manifest = recipe.manifest
    settings = InspectionSettings.of(manifest.settings.model_dump(), changes)
    files, thresholds, rows_added = {name: recipe.read(name) for name in manifest.checksums}, {}, 0
    for precision, old in manifest.thresholds.items():
        threshold = frame_threshold(recipe.arrays(CALIBRATION, precision)["scores"], settings.false_alarm_rate)
        thresholds[precision] = old.model_copy(update={"frame": threshold})
        changed, rows = _teach_precision(recipe, precision, threshold, paths, bit_depth, threads)
        files, rows_added = files | changed, max(rows_added, rows)
    manifest = manifest.model_copy(update={"settings": settings, "thresholds": thresholds})
    return Taught(Recipe.write(out, manifest, files, lambda new: try_on_cpu(new, threads)), rows_added)
