"""`fit`: from a folder of good frames to a recipe on disk."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.numpy
import safetensors.torch

from coilsight.engines.self_test import reference_file
from coilsight.frames.frame import printable_path
from coilsight.recipes import bank
from coilsight.recipes.history import Record
from coilsight.recipes.manifest import Manifest
from coilsight.recipes.recipe import BANK, CALIBRATION, GOOD_TILES, REFERENCE, WEIGHTS, Recipe, file_name
from coilsight.recipes.settings import InspectionSettings
from coilsight.recipes.writing import check_target, write_recipe
from coilsight_training.calibration.sight import check_sight
from coilsight_training.good_frames import GoodFrames
from coilsight_training.learning import learn
from coilsight_training.networks.device import set_up_training
from coilsight_training.settings import Settings


def fit(
    paths: Sequence[Path], out: Path, settings: Settings, preset: str = "line", threads: int | None = None
) -> Recipe:
    """The recipe is put in place only after each of its precisions has shown on the CPU that it finds defects."""
    check_target(out)
    set_up_training(threads)
    frames = GoodFrames(paths, settings)
    learnt = learn(frames, settings)

    weights = {name: one.contiguous() for name, one in learnt.detector.state_dict().items()}
    files = {WEIGHTS: safetensors.torch.save(weights), **learnt.graphs}
    files[GOOD_TILES] = safetensors.numpy.save({str(at): tile.copy() for at, tile in enumerate(learnt.good_tiles)})
    for precision, calibration in learnt.calibrations.items():
        own = {
            BANK: bank.to_bytes(calibration.bank),
            CALIBRATION: safetensors.numpy.save(
                {name: getattr(calibration, name) for name in ("scores", "top_features", "top_spots")}
            ),
            REFERENCE: reference_file(learnt.good_tiles[0], learnt.damaged_tile, learnt.references[precision]),
        }
        files |= {file_name(name, precision): data for name, data in own.items()}
    manifest = Manifest(
        preset=preset,
        settings=InspectionSettings.of(settings.model_dump(include=set(InspectionSettings.model_fields))),
        tile=frames.tile,
        grid=learnt.architecture.grid,
        neighbours=learnt.architecture.neighbours,
        min_background_px=frames.surroundings.min_background_px,
        background_px=frames.background_px,
        thresholds={precision: one.thresholds for precision, one in learnt.calibrations.items()},
        cuts=learnt.cuts,
        exposure=frames.exposure_range(),
        architecture=learnt.architecture.model_dump(mode="json"),
        fitted_with=settings.model_dump(mode="json"),
        left_out={printable_path(path): why for path, why in frames.left_out.items()},
    )
    used = {"good": [printable_path(frames.paths[at]) for at in frames.kept], "left out": list(manifest.left_out)}
    digests = [frames.digests[at] for at in frames.kept]
    return write_recipe(
        out, manifest, files, lambda new: Record(frames=used, learnt=digests, finds=check_sight(new, threads)[0])
    )
