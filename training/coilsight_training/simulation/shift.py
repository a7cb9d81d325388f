"""A simulated shift: good strip, examples of defects, a line file with grades, and three coils to grade."""

import json
from pathlib import Path

import numpy as np

from coilsight_training.progress import track
from coilsight_training.simulation import coil
from coilsight_training.simulation.dataset import claim_folder, save_png, simulated_frame
from coilsight_training.simulation.defects import DEFECTS
from coilsight_training.simulation.spangle import CRYSTAL_WIDTHS_PX, Surface, photograph, spangle

EXAMPLES_A_KIND = 4
FRAMES = 8  # along each coil
SIZES_PX = {"dross": 36, "notch_mark": 100, "oil_spot": 110}
# For each coil: its defects by frame, the frames in which its second camera is dark, and its disposition.
COILS: dict[str, tuple[dict[int, str], range, str]] = {
    "SIM-A": ({3: "oil_spot"}, range(0), "release"),
    "SIM-B": ({2: "dross", 5: "dross"}, range(0), "downgrade"),
    "SIM-C": ({1: "notch_mark"}, range(4, 7), "hold"),
}
GRADES = """
kinds = ["dross", "notch_mark", "oil_spot"]

[[grades]]
name = "exposed"
min_coverage = 0.99
limits = [{kinds = ["dross", "notch_mark"], min_area_mm2 = 10, max_count = 0}]

[[grades]]
name = "unexposed"
min_coverage = 0.95
max_gap_m = 0.5
limits = [{kinds = ["notch_mark"], max_count = 0}, {kinds = ["dross"], max_count = 3, within_m = 10}]
"""


def _paint(rng: np.random.Generator, surface: Surface, kind: str, size: int) -> None:
    """Well within one camera's view, and away from the strip's edge."""
    left = round(size * rng.choice([0.35, 1.15]))
    DEFECTS[kind][0](rng, surface[size // 4 : -size // 4, left : left + size // 2], SIZES_PX[kind])


def write_shift(folder: Path, *, train: int, size: int = 1024, seed: int = 0) -> None:
    """`truth.json` gives each coil's width, its length and the disposition that it deserves."""
    claim_folder(folder)
    rng, truth = np.random.default_rng(seed), []
    coil.write_line(rng, folder, train, size, GRADES)
    for kind, number in track([(k, n) for k in SIZES_PX for n in range(EXAMPLES_A_KIND)], "Simulating examples"):
        pixels, mask = simulated_frame(rng, size, kind, coil.DENSITY)
        save_png(folder / "examples" / kind / f"{number}.png", pixels)
        save_png(folder / "examples" / kind / f"{number}_mask.png", mask.astype(np.uint8) * 255)
    for name, (defects, dark, disposition) in track(list(COILS.items()), "Simulating coils"):
        listing = []
        for number in range(FRAMES):
            surface = spangle(rng, (size, 2 * size), CRYSTAL_WIDTHS_PX[coil.DENSITY])
            if number in defects:
                _paint(rng, surface, defects[number], size)
            pixels = photograph(rng, coil.between_edges(surface, number), lamp=128)
            if number in dark:
                pixels[:, size:] //= 50
            listing += coil.write_views(folder, name, number, pixels)
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in listing))
        truth.append({"coil_id": name, **coil.extent(size, FRAMES), "disposition": disposition})
    (folder / "truth.json").write_text(json.dumps(truth, indent=2))
