"""100,000 small frames through a real server and engine, watching for anything that grows."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import table
from coilsight import Recipe
from coilsight.recipes.recipe import REFERENCE
from coilsight_service.bench.load import Load, run_load
from tests.support import RECIPE, memory_mb, server_process

FRAMES = 100_000


def rows(server):
    reference, sent, turn = Recipe.load(RECIPE).arrays(REFERENCE), 0, 0
    frames = [reference["good"] + np.uint8(step) for step in range(9)] + [reference["tile"]]
    while sent < FRAMES:
        protocol, port = [("grpc", int(server.address.split(":")[1])), ("rest", server.http_port)][turn % 2]
        result = run_load(Load(protocol, port, frames, 15, clients=8, coil_id=f"soak-{turn}"))
        sent, turn = sent + result["frames"], turn + 1
        counts = (len(list(Path(f"/proc/{server.process.pid}/{kind}").iterdir())) for kind in ("task", "fd"))
        yield [sent, protocol, result["no_verdict"], f"{memory_mb(server.process, 'VmRSS'):.0f}", *counts]


def run():
    with tempfile.TemporaryDirectory() as folder, server_process(Path(folder)) as server:
        table("Soak", ["frames", "last over", "no verdict", "memory, MB", "threads", "descriptors"], rows(server))
