"""Replays a recipe's reference tile, so that an engine that computes something else never serves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from coilsight.engines import SCORES, Engine, Output, engine_kind
from coilsight.errors import EngineError
from coilsight.frames.pixels import Pixels
from coilsight.recipes.manifest import Precision
from coilsight.recipes.recipe import REFERENCE, Recipe

# The mean and the worst error, as shares of the larger of an output's threshold and its peak in the reference.
# Half precision moves single cells on a steep flank, and near-ties among neighbours may fall either way, so the bound
# on the worst cell is the looser one. In 8 bits, each runtime and kind of CPU rounds some values the other way:
# on the measured sets, the two runtimes differ by up to 1.7% in the mean and 28% in the worst cell.
TOLERANCES: dict[Precision, tuple[float, float]] = {"float": (0.01, 0.1), "int8": (0.05, 0.6)}


def reference_file(good: Pixels, tile: Pixels, outputs: Mapping[Output, NDArray[Any]]) -> bytes:
    """`tile` is `good` with defects painted on, so that replaying it exercises every part. `bench` sends both."""
    arrays: dict[str, NDArray[Any]] = {"good": good, "tile": tile, **{str(name): outputs[name] for name in SCORES}}
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def self_test(engine: Engine, name: str, recipe: Recipe) -> None:
    """Runs every batch size, which is also the engine's warm-up."""
    precision = engine_kind(name).precision
    reference, thresholds = recipe.arrays(REFERENCE, precision), recipe.manifest.thresholds[precision]
    mean_tolerance, worst_tolerance = TOLERANCES[precision]
    for size in range(1, engine.max_batch + 1):
        outputs = engine.run([reference["tile"]] * size)[-1]
        for output, threshold in zip(SCORES, (thresholds.frame, thresholds.pixel), strict=True):
            error = np.abs(outputs[output] - reference[output]) / max(threshold, np.abs(reference[output]).max())
            if not (error.mean() <= mean_tolerance and error.max() <= worst_tolerance):
                raise EngineError(
                    f"the {name} engine failed the self-test of {recipe.name}: its {output} for the reference tile is "
                    f"off by up to {error.max():.1%} in a batch of {size}; try another engine"
                )
