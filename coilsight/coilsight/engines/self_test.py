"""Replays a recipe's reference tile, so that an engine that computes something else never serves."""

import numpy as np
import safetensors.numpy

from coilsight.engines import Engine, TileScores
from coilsight.errors import EngineError
from coilsight.frames.pixels import Pixels
from coilsight.recipes.recipe import REFERENCE, Recipe

# Of the larger of the threshold and the reference's peak. Half precision moves single cells on a steep flank, and
# near-ties among neighbours may fall either way, so the bound on the worst cell is the looser one.
MEAN_TOLERANCE = 0.005
WORST_TOLERANCE = 0.1


def reference_file(good: Pixels, tile: Pixels, scores: TileScores) -> bytes:
    """`tile` is `good` with defects painted on, so that replaying it exercises every part. `bench` sends both."""
    arrays = {"good": good, "tile": tile, "spots": scores.spots, "map": scores.fetch_map()}
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def self_test(engine: Engine, name: str, recipe: Recipe) -> None:
    """Runs every batch size, which is also the engine's warm-up."""
    reference = recipe.arrays(REFERENCE)
    for size in range(1, engine.max_batch + 1):
        scores = engine.run([reference["tile"]] * size)[-1]
        for output, got in (("spots", scores.spots), ("map", scores.fetch_map())):
            scale = max(recipe.manifest.thresholds.frame, float(np.abs(reference[output]).max()))
            error = np.abs(got - reference[output]) / scale
            if not (error.mean() <= MEAN_TOLERANCE and error.max() <= WORST_TOLERANCE):
                raise EngineError(
                    f"the {name} engine failed the self-test of {recipe.name}: its {output} for the reference tile is "
                    f"off by up to {error.max():.1%} in a batch of {size}; try another engine"
                )
