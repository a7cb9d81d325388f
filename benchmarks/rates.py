"""Whether a stated false-alarm rate holds on new good frames, as fitted and as calibrated. All is simulated."""

import numpy as np

from benchmarks.common import BUILD, table
from coilsight import Inspector, Recipe
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.fitting import fit
from coilsight_training.methods import resolve
from coilsight_training.simulation.dataset import simulated_frame, write_dataset

SIZE = 256  # simulating a frame of 1024 pixels takes longer than scoring it
FRAMES = 3000


def run():
    folder = BUILD / "rates"
    if not (folder / "recipe").exists():
        write_dataset(folder, train=100, good=0, defective=0, size=SIZE, seed=5)
        fit(sorted((folder / "train/good").iterdir()), folder / "recipe", resolve("line"))
    inspector, rng = Inspector(Recipe.load(folder / "recipe")), np.random.default_rng(6)

    def score():
        tile = simulated_frame(rng, SIZE, density=rng.integers(4))[0]
        return inspector.spots(inspector.score([tile])[0], tile).max() / inspector.thresholds.frame

    calibration, new = np.array([score() for _ in range(2 * FRAMES)]).reshape(2, FRAMES)
    rows = (
        [
            f"{rate:.1%}",
            *(int((new > frame_threshold(good, rate)).sum()) for good in (inspector.good_scores, calibration)),
        ]
        for rate in (0.01, 0.001)
    )
    table(
        f"Alarms among {FRAMES:,} new good frames",
        ["stated rate", "as fitted on 100", f"calibrated on {FRAMES:,}"],
        rows,
    )
