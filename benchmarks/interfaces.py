"""Every interface that users call, on small and large frames, with the real engine."""

import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import SIMULATED, fitted, table
from coilsight import Client, Inspector
from coilsight_training.simulation.spangle import photograph, spangle
from tests.support import COILSIGHT, memory_mb, server_process


def frames():
    rng = np.random.default_rng(5)
    for shape in ((224, 224), (1024, 1024), (1000, 2048), (1024, 8192)):
        yield f"{shape[1]}×{shape[0]}", photograph(rng, spangle(rng, shape, 70))
    specks = photograph(rng, spangle(rng, (1024, 1024), 70))
    for y, x in np.ndindex(32, 32):
        cv2.circle(specks, (32 * x + 16, 32 * y + 16), 2, 30, cv2.FILLED)
    yield "1024×1024, 1,024 specks", specks


def milliseconds(call):
    """The median of at least three calls, and of as many as fit in half a second."""
    times = []
    while len(times) < 3 or sum(times) < 0.5:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return f"{1000 * np.median(times):.1f}"


def row(label, frame, folder, inspector, server, client):
    png, jpeg = folder / "frame.png", folder / "frame.jpg"
    for path in (png, jpeg):
        cv2.imwrite(str(path), frame)
    calls = [
        lambda: inspector.inspect(frame),
        lambda: client.inspect(frame),
        lambda: client.inspect(png),
        lambda: server.post(frame.tobytes(), height=frame.shape[0], width=frame.shape[1]).json(),
        lambda: server.post(jpeg.read_bytes()).json(),
    ]
    return [label, *map(milliseconds, calls), inspector.inspect(frame).defect_count]


def run():
    recipe = fitted(SIMULATED)
    inspector, started = Inspector(recipe), time.monotonic()
    with tempfile.TemporaryDirectory() as name, server_process(Path(name), recipes=recipe.folder.absolute()) as server:
        folder, ready_s = Path(name), time.monotonic() - started
        with Client(server.address) as client:
            header = ["frame", "library", "gRPC, raw", "gRPC, PNG", "REST, raw", "REST, JPEG", "defects"]
            table("One frame, ms", header, (row(*case, folder, inspector, server, client) for case in frames()))
        print(f"\nThe server was ready in {ready_s:.1f} s, and peaked at {memory_mb(server.process, 'VmHWM'):.0f} MB.")
        for command in (["inspect", recipe.folder], ["send", "--server", server.address]):
            whole = [*COILSIGHT, *command, folder / "frame.png"]
            spent = milliseconds(lambda whole=whole: subprocess.run(whole, check=True, capture_output=True))
            print(f"`coilsight {command[0]}` on one file, start included: {spent} ms.")
