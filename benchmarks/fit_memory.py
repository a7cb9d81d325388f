"""The memory that `fit` takes for 2,000 frames of 1024×1024.

The networks cost the same for any number of frames, so they are cut down to save time. What a frame adds is not.
"""

import resource
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

from coilsight_training.simulation.dataset import simulated_frame
from tests.support import COILSIGHT

FRAMES = 2000
CUT_DOWN = """
features = {layers = [1]}
bank = {size = 512}
galvanet = {widths = [4, 4, 4, 4], depths = [1, 1, 1, 1], kernel = 1}
training = {steps = 10, head_steps = 10, speck_steps = 10}
"""


def run():
    rng = np.random.default_rng(0)
    surfaces = [simulated_frame(rng, 2048, density=density)[0] for density in range(4)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.toml").write_text(CUT_DOWN)
        for number, (y, x) in enumerate(rng.integers(1024, size=(FRAMES, 2))):
            cv2.imwrite(str(folder / f"{number}.bmp"), surfaces[number % 4][y : y + 1024, x : x + 1024])
        subprocess.run(
            [*COILSIGHT, "fit", folder, "--out", folder / "out", "--config", folder / "config.toml"], check=True
        )
    print(
        f"\nfit on {FRAMES} frames peaked at {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GB."
    )
