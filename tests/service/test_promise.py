"""Simulated coils through two servers and a bad day, checked against the simulation's truth.

The truth is kept in pixels. A frame is 128 of them long and wide, and a pixel 0.25 mm.
"""

import os
import time
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pytest

from coilsight_training.simulation.edges import on_background
from coilsight_training.simulation.spangle import photograph, spangle
from tests.support import server_process

SIZE, FRAMES, CAMERAS, MM = 128, 36, 3, 0.25
SEEDS = range(1, 1 + int(os.environ.get("PROMISE_COILS", 3)))
STRIP_PX = 40, 344  # as declared
WANDER_PX = 14
LINE = f"""
centre_mm = {sum(STRIP_PX) / 2 * MM}
wander_mm = 6
cameras = [{", ".join(f'{{name = "{n}", side = "top", offset_mm = {n * SIZE * MM}}}' for n in range(CAMERAS))}]
"""


@dataclass
class Shot:
    number: int
    camera: int
    claimed: int  # the frame's number by the encoder
    pixels: np.ndarray
    shows: np.ndarray  # its pixels in which the strip could be seen

    @property
    def place(self):
        return np.s_[self.number * SIZE :, self.camera * SIZE :]


def simulate(rng):
    """Where the metal is, and the frames in the order in which they are sent."""
    shape = FRAMES * SIZE, CAMERAS * SIZE
    shift = WANDER_PX * np.sin(np.arange(shape[0]) / rng.uniform(400, 900) + rng.uniform(0, 6))[:, None]
    metal = (np.arange(shape[1]) > STRIP_PX[0] + shift) & (np.arange(shape[1]) < STRIP_PX[1] + shift)
    surface = spangle(rng, shape, 70)
    for y, x in zip(rng.integers(shape[0] - 14, size=25), rng.integers(70, 300, size=25), strict=True):
        surface[y : y + 14, x : x + 14] = 0.1
    coil = photograph(rng, on_background(surface, metal, 0.7), lamp=128)
    stuck_at, shots = rng.integers(3, FRAMES - 6), []
    for number, camera in np.ndindex(FRAMES, CAMERAS):
        pixels = coil[number * SIZE :, camera * SIZE :][:SIZE, :SIZE].copy()
        shows = np.ones((SIZE, SIZE), bool)
        if rng.random() < 0.15:
            width = rng.integers(20, SIZE)
            start = rng.choice([0, SIZE - width, rng.integers(SIZE - width)])
            shows[:, start : start + width] = False
            shows = shows.T if rng.random() < 0.25 else shows
            pixels[~shows] = rng.integers(0, 8, np.count_nonzero(~shows))
        stuck = stuck_at <= number < stuck_at + 4
        # Stuck frames are told by there being several, so none of them is spoilt or lost.
        if stuck:
            pixels, shows = coil[number * SIZE :, camera * SIZE :][:SIZE, :SIZE], np.ones_like(shows)
        copies = 1 if stuck else rng.choice([0, 1, 2], p=[0.08, 0.8, 0.12])
        shots += [Shot(number, camera, stuck_at if stuck else number, pixels, shows)] * copies
    order = np.argsort(np.arange(len(shots)) + rng.uniform(0, 12, len(shots)))
    return metal, [shots[at] for at in order]


def painted(gaps, shape):
    mask = np.zeros(shape, bool)
    for gap in gaps:
        top, bottom, left, right = (
            round(value / MM) for value in (1000 * gap["from_m"], 1000 * gap["to_m"], gap["from_mm"], gap["to_mm"])
        )
        mask[top:bottom, left:right] = True
    return mask


def holds(whole, part):
    """Whether a coil's defect takes in a frame's."""
    along, across = 1000 * (part["position_m"] - whole["position_m"]), part["offset_mm"] - whole["offset_mm"]
    within = (along, whole["length_mm"] - part["length_mm"]), (across, whole["width_mm"] - part["width_mm"])
    return all(-0.01 <= at <= room + 0.01 for at, room in within)


def test_nothing_unseen_is_reported_as_inspected_and_no_answered_defect_is_lost(tmp_path, url):
    (tmp_path / "line.toml").write_text(LINE)
    with ExitStack() as stack:

        def start(name):
            options = "--database", url, "--line", tmp_path / "line.toml", "--threads", 1
            return stack.enter_context(server_process(tmp_path / name, *options))

        servers = [start("a"), start("b")]
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            metal, shots = simulate(rng)
            servers[0].http.post("/v1/coils/C/start", json={"width_mm": (STRIP_PX[1] - STRIP_PX[0]) * MM})
            answers, kill_at = [], rng.integers(len(shots) // 2, len(shots))
            for turn, shot in enumerate(shots):
                if turn == kill_at // 2:
                    time.sleep(1)  # so that some of what the killed server answered is certain to be kept
                if turn == kill_at:
                    victim, killed_at = servers[seed % 2], time.monotonic()
                    victim.process.kill()
                    servers[seed % 2] = start(f"restart-{seed}")
                server = servers[rng.integers(2)]
                reply = server.post(shot.pixels, camera=shot.camera, position_m=shot.claimed * SIZE * MM / 1000).json()
                answers.append((shot, reply, server, time.monotonic()))
            servers[0].http.get("/v1/coils")
            servers[1].http.post("/v1/coils/C/end", json={"length_m": FRAMES * SIZE * MM / 1000})
            coil = servers[1].http.get("/v1/coils/C").json()
            check(
                coil,
                metal,
                [(shot, reply, server is victim and at > killed_at - 1) for shot, reply, server, at in answers],
            )


def check(coil, metal, answers):
    gaps, seen, promised = painted(coil["gaps"], metal.shape), np.zeros_like(metal), np.zeros_like(metal)
    stuck = {shot.claimed for shot, _, _ in answers if shot.claimed != shot.number}
    lost_stuck = {shot.camera for shot, _, at_risk in answers if at_risk and shot.claimed in stuck}
    for shot, reply, at_risk in answers:
        here = metal[shot.place][:SIZE, :SIZE]
        # Darkness within the wander of the declared edge cannot be told from background.
        columns = np.arange(SIZE) + shot.camera * SIZE
        sure = here & (columns > STRIP_PX[0] + 24) & (columns < STRIP_PX[1] - 24)
        assert reply["verdict"] != "ok" or shot.shows[sure].all()
        if reply["verdict"] != "undecided":
            number = shot.claimed if shot.camera in lost_stuck else shot.number
            seen[number * SIZE :, shot.camera * SIZE :][:SIZE, :SIZE] |= shot.shows | ~sure
        if reply["verdict"] != "undecided" and shot.shows.all() and shot.claimed not in stuck and not at_risk:
            promised[shot.place][:SIZE, :SIZE] = True
        for part in reply["defects"]:
            if not any(holds(whole, part) for whole in coil["defects"]):
                assert at_risk
                assert shot.claimed in stuck or gaps[shot.place][:SIZE, :SIZE].any()

    declared = np.s_[:, STRIP_PX[0] : STRIP_PX[1]]
    assert not (metal & ~seen & ~gaps)[declared].any()
    # A report that called everything a gap would be as useless.
    assert promised.mean() > 0.25
    assert not (promised & gaps).any()
    assert coil["coverage"]["top"] == pytest.approx(1 - gaps[declared].mean(), abs=1e-3)
    named = {int(fault["camera"]) for fault in coil["faults"] if fault["kind"] == "encoder_stuck"}
    assert named | lost_stuck == set(range(CAMERAS))
    assert len(coil["defects"]) >= 5
