"""A labelled set of simulated frames, in MVTec's layout."""

from itertools import cycle, islice
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from coilsight.errors import InputError
from coilsight.frames.pixels import Pixels
from coilsight_training.progress import track
from coilsight_training.simulation.defects import DEFECTS
from coilsight_training.simulation.spangle import CRYSTAL_WIDTHS_PX, photograph, spangle

NOTICE_FILE = "SIMULATED.txt"
NOTICE = "These frames are simulated by `coilsight simulate`. Figures measured on them are not figures on real strip.\n"
TINY = [kind for kind in DEFECTS if kind.startswith("tiny")]
# As in VQGNet's set, two defective frames in three have a tiny defect.
KINDS_IN_TURN = [kind for major in DEFECTS if major not in TINY for kind in (major, *TINY)]


def simulated_frame(
    rng: Generator, size: int, kind: str = "good", density: int = 0
) -> tuple[Pixels, NDArray[np.bool_]]:
    surface = spangle(rng, (size, size), CRYSTAL_WIDTHS_PX[density % len(CRYSTAL_WIDTHS_PX)])
    mask = np.zeros(surface.shape, bool)
    if kind != "good":
        draw, smallest, largest = DEFECTS[kind]
        mask = draw(rng, surface, rng.uniform(smallest, largest))
    return photograph(rng, surface), mask


def claim_folder(folder: Path) -> None:
    """Simulated frames must never end up among real ones."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty: choose a new folder for the simulated frames")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / NOTICE_FILE).write_text(NOTICE)


def is_simulated(folder: Path) -> bool:
    return any((one / NOTICE_FILE).exists() for one in (folder, folder.resolve().parent))


def write_dataset(folder: Path, *, train: int, good: int, defective: int, size: int = 1024, seed: int = 0) -> None:
    claim_folder(folder)
    frames = [("train", "good")] * train + [("test", "good")] * good
    frames += [("test", kind) for kind in islice(cycle(KINDS_IN_TURN), defective)]
    for number, (split, kind) in track(list(enumerate(frames)), "Simulating strip"):
        pixels, mask = simulated_frame(np.random.default_rng([seed, number]), size, kind, density=number)
        save_png(folder / split / kind / f"{number:04}.png", pixels)
        if kind != "good":
            save_png(folder / "ground_truth" / kind / f"{number:04}_mask.png", mask.astype(np.uint8) * 255)


def save_png(path: Path, pixels: NDArray[np.integer]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)
