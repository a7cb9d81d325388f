"""A simulated coil under two cameras, with what a coil report must find in it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from coilsight.frames.pixels import Pixels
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
    """One frame's length of the whole strip."""
    surface = spangle(rng, (size, 2 * size), CRYSTAL_WIDTHS_PX[DENSITY])
    along, across = number + np.arange(size)[:, None] / size, np.arange(2 * size) / size

    lane = np.interp(along, (SCRATCH_FROM, SCRATCH_TO), SCRATCH_LANES)
    scratch = np.exp(-(((across - lane) * size / 2.2) ** 2)) * ((along >= SCRATCH_FROM) & (along <= SCRATCH_TO))
    surface *= 1 - 0.7 * scratch
    turn = round((number + 0.5 - ROLL_FIRST) / ROLL_PERIOD)
    row = (ROLL_FIRST + turn * ROLL_PERIOD - number) * size
    if turn >= 0 and -20 < row < size + 20:
        dross(rng, surface, 22, (row, ROLL_LANE * size))
    return between_edges(surface, number)


def between_edges(surface: Surface, number: int) -> Surface:
    """Adds the dark beyond the wandering edges."""
    size = len(surface)
    along, across = number + np.arange(size)[:, None] / size, np.arange(2 * size) / size
    left = MARGIN + WANDER * np.sin(along / 2.5)
    on_strip = np.clip(np.minimum(across - left, left + 2 - 2 * MARGIN - across) * size / 3 + 0.5, 0, 1)
    return np.asarray(BACKGROUND + on_strip * (surface - BACKGROUND), np.float32)


def write_line(rng: Generator, folder: Path, train: int, size: int, more: str = "") -> None:
    """The good frames, and the line file with `more` at its end."""
    for number in track(range(train), "Simulating good strip"):
        save_png(folder / "train" / "good" / f"{number:04}.png", simulated_frame(rng, size, density=DENSITY)[0])
    frame_mm = size * MM_PER_PX
    cameras = (
        f'  {{name = "{name}", side = "top", offset_mm = {at * frame_mm:g}}},\n' for at, name in enumerate(CAMERAS)
    )
    (folder / "line.toml").write_text(f"centre_mm = {frame_mm:g}\ncameras = [\n{''.join(cameras)}]\n{more}")


def write_views(folder: Path, name: str, number: int, pixels: Pixels) -> list[dict[str, Any]]:
    """Saves each camera's frame, and gives their lines for a listing."""
    listing = []
    for camera, view in zip(CAMERAS, np.hsplit(pixels, len(CAMERAS)), strict=True):
        save_png(folder / (path := f"{name}/{number:05}-{camera}.png"), view)
        listing.append({"path": path, "camera": camera, "position_m": round(number * len(view) * MM_PER_PX / 1000, 6)})
    return listing


def extent(size: int, frames: int) -> dict[str, float]:
    return {"width_mm": round((2 - 2 * MARGIN) * size * MM_PER_PX, 6), "length_m": frames * size * MM_PER_PX / 1000}


def write_coil(folder: Path, *, train: int, frames: int, size: int = 1024, seed: int = 0) -> None:
    """`train/good` holds mid-strip frames, `coil.jsonl` lists the coil for `send`, and `line.toml` is its line file.

    `truth.json` says what is on the coil.
    """
    claim_folder(folder)
    rng, frame_mm, listing = np.random.default_rng(seed), size * MM_PER_PX, []
    write_line(rng, folder, train, size)
    strip = {"strip_from_mm": round(MARGIN * frame_mm, 6), "strip_to_mm": round((2 - MARGIN) * frame_mm, 6)}
    for number in track([number for number in range(frames) if number not in DROPPED], "Simulating the coil"):
        views = write_views(folder, "coil", number, photograph(rng, _surface(rng, size, number), lamp=128))
        for at, view in enumerate(views):
            listing.append(json.dumps(view | {"coil_id": COIL_ID, "side": "top", "offset_mm": at * frame_mm} | strip))
    (folder / "coil.jsonl").write_text("\n".join(listing) + "\n")
    truth = {
        "coil_id": COIL_ID,
        "mm_per_px": MM_PER_PX,
        **extent(size, frames),
        "scratch_m": [SCRATCH_FROM * frame_mm / 1000, SCRATCH_TO * frame_mm / 1000],
        "roll_period_m": ROLL_PERIOD * frame_mm / 1000,
        "gap_m": [DROPPED.start * frame_mm / 1000, DROPPED.stop * frame_mm / 1000],
    }
    (folder / "truth.json").write_text(json.dumps(truth, indent=2))
