"""`fit`: from a folder of good frames to a recipe on disk."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.numpy
import safetensors.torch
import torch

from coilsight.engines import TileScores
from coilsight.engines.self_test import reference_file
from coilsight.frames.frame import printable_path
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.tiling import stack
from coilsight.recipes import bank
from coilsight.recipes.recipe import BANK, CALIBRATION, REFERENCE, WEIGHTS, Manifest, Recipe
from coilsight.recipes.settings import Settings
from coilsight_training.export.onnx_export import export_stages
from coilsight_training.good_frames import GoodFrames
from coilsight_training.learning import learn


def fit(paths: Sequence[Path], out: Path, settings: Settings, preset: str = "line") -> Recipe:
    """The recipe is put in place only after its ONNX graphs have given torch's result for the reference tile."""
    Recipe.check_target(out)
    frames = GoodFrames(paths, settings)
    learnt = learn(frames, settings)

    tiles, extents = map(torch.from_numpy, stack([learnt.damaged_tile], frames.tile))
    rows = torch.from_numpy(learnt.bank)
    anomaly_map, spots = (output[0].numpy() for output in learnt.detector(tiles, extents, rows))
    files = {
        WEIGHTS: safetensors.torch.save({name: one.contiguous() for name, one in learnt.detector.state_dict().items()}),
        BANK: bank.to_bytes(learnt.bank),
        CALIBRATION: safetensors.numpy.save({"scores": learnt.scores}),
        REFERENCE: reference_file(learnt.good_tile, learnt.damaged_tile, TileScores(spots, anomaly_map.view)),
        **export_stages(learnt.detector, tiles, extents, rows),
    }
    manifest = Manifest(
        preset=preset,
        settings=settings,
        tile=frames.tile,
        grid=learnt.detector.features.grid,
        min_background_px=frames.min_background_px,
        thresholds=learnt.thresholds,
        cuts=learnt.cuts,
        exposure=learnt.exposure,
        left_out={printable_path(path): why for path, why in frames.left_out.items()},
    )
    return Recipe.write(out, manifest, files, check=lambda recipe: Inspector(recipe, "onnx-cpu"))
