"""`fit`: from a folder of good frames to a recipe on disk."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.numpy
import safetensors.torch

from coilsight.engines.self_test import reference_file, try_on_cpu
from coilsight.frames.frame import printable_path
from coilsight.recipes import bank
from coilsight.recipes.manifest import Manifest
from coilsight.recipes.recipe import BANK, CALIBRATION, REFERENCE, WEIGHTS, Recipe, file_name
from coilsight.recipes.settings import InspectionSettings
from coilsight_training.good_frames import GoodFrames
from coilsight_training.learning import learn
from coilsight_training.networks.device import set_up_training
from coilsight_training.settings import Settings


def fit(
    paths: Sequence[Path], out: Path, settings: Settings, preset: str = "line", threads: int | None = None
) -> Recipe:
    """The recipe is put in place only after each of its precisions has passed the self-test on the CPU."""
    Recipe.check_target(out)
    set_up_training(threads)
    frames = GoodFrames(paths, settings)
    learnt = learn(frames, settings)

    weights = {name: one.contiguous() for name, one in learnt.detector.state_dict().items()}
    files = {WEIGHTS: safetensors.torch.save(weights), **learnt.graphs}
    for precision, calibration in learnt.calibrations.items():
        own = {
            BANK: bank.to_bytes(calibration.bank),
            CALIBRATION: safetensors.numpy.save({"scores": calibration.scores}),
            REFERENCE: reference_file(learnt.good_tile, learnt.damaged_tile, learnt.references[precision]),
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
    return Recipe.write(out, manifest, files, lambda new: try_on_cpu(new, threads))
