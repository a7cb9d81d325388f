"""A simulated coil under two cameras, with what a coil report must find in it."""

import json
from pathlib import Path

import numpy as np
from numpy.random import Generator

from coilsight_training.progress import track
from coilsight_training.simulation.dataset import claim_folder, save_png, simulated_frame
from coilsight_training.simulation.defects import dross
from coilsight_training.simulation.edges import BACKGROUND
from coilsight_training.simulation.spangle import CRYSTAL_WIDTHS_PX, Surface, photograph, spangle

COIL_ID = "SIM-0001"
CAMERAS = ("left", "right")
MM_PER_PX = 0.25
DENSITY = 2
# In frames along the coil, and in frame widths across it.
SCRATCH_FROM, SCRATCH_TO, SCRATCH_LANES = 3.4, 9.7, (0.8, 1.2)
ROLL_FIRST, ROLL_PERIOD, ROLL_LANE = 1.3, 3.68, 1.55
MARGIN, WANDER = 0.16, 0.04  # beside the strip, and how far it sways
DROPPED = range(17, 19)


def _surface(rng: Generator, size: int, number: int) -> Surface:
    """One frame's length of the whole strip, with the dark beyond its wandering edges."""
    surface = spangle(rng, (size, 2 * size), CRYSTAL_WIDTHS_PX[DENSITY])
    along, across = number + np.arange(size)[:, None] / size, np.arange(2 * size) / size

    lane = np.interp(along, (SCRATCH_FROM, SCRATCH_TO), SCRATCH_LANES)
    scratch = np.exp(-(((across - lane) * size / 2.2) ** 2)) * ((along >= SCRATCH_FROM) & (along <= SCRATCH_TO))
    surface *= 1 - 0.7 * scratch
    turn = round((number + 0.5 - ROLL_FIRST) / ROLL_PERIOD)
    row = (ROLL_FIRST + turn * ROLL_PERIOD - number) * size
    if turn >= 0 and -20 < row < size + 20:
        dross(rng, surface, 22, (row, ROLL_LANE * size))

    left = MARGIN + WANDER * np.sin(along / 2.5)
    on_strip = np.clip(np.minimum(across - left, left + 2 - 2 * MARGIN - across) * size / 3 + 0.5, 0, 1)
    return np.asarray(BACKGROUND + on_strip * (surface - BACKGROUND), np.float32)


def write_coil(folder: Path, *, train: int, frames: int, size: int = 1024, seed: int = 0) -> None:
    """`train/good` holds mid-strip frames, `coil.jsonl` lists the coil for `send`, and `line.toml` is its line file.

    `truth.json` says what is on the coil.
    """
    claim_folder(folder)
    rng, frame_mm, listing = np.random.default_rng(seed), size * MM_PER_PX, []
    for number in track(range(train), "Simulating good strip"):
        save_png(folder / "train" / "good" / f"{number:04}.png", simulated_frame(rng, size, density=DENSITY)[0])
    for number in track([number for number in range(frames) if number not in DROPPED], "Simulating the coil"):
        views = np.hsplit(photograph(rng, _surface(rng, size, number), lamp=128), len(CAMERAS))
        for at, (camera, pixels) in enumerate(zip(CAMERAS, views, strict=True)):
            path = f"coil/{number:05}-{camera}.png"
            save_png(folder / path, pixels)
            place = {"position_m": round(number * frame_mm / 1000, 6), "offset_mm": at * frame_mm}
            place |= {"strip_from_mm": round(MARGIN * frame_mm, 6), "strip_to_mm": round((2 - MARGIN) * frame_mm, 6)}
            listing.append(json.dumps({"path": path, "coil_id": COIL_ID, "side": "top", "camera": camera, **place}))
    (folder / "coil.jsonl").write_text("\n".join(listing) + "\n")
    cameras = (
        f'  {{name = "{name}", side = "top", offset_mm = {at * frame_mm:g}}},\n' for at, name in enumerate(CAMERAS)
    )
    (folder / "line.toml").write_text(f"centre_mm = {frame_mm:g}\ncameras = [\n{''.join(cameras)}]\n")
    truth = {
        "coil_id": COIL_ID,
        "mm_per_px": MM_PER_PX,
        "width_mm": round((2 - 2 * MARGIN) * frame_mm, 6),
        "length_m": frames * frame_mm / 1000,
        "scratch_m": [SCRATCH_FROM * frame_mm / 1000, SCRATCH_TO * frame_mm / 1000],
        "roll_period_m": ROLL_PERIOD * frame_mm / 1000,
        "gap_m": [DROPPED.start * frame_mm / 1000, DROPPED.stop * frame_mm / 1000],
    }
    (folder / "truth.json").write_text(json.dumps(truth, indent=2))
