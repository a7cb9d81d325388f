"""The server's own cost. The engine's answers are recorded once and played back, so that only the server is timed."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import numpy as np

from benchmarks.common import SIMULATED, fitted, table
from coilsight.engines import GPU_BATCH_SIZES
from coilsight.recipes.recipe import REFERENCE
from coilsight_service.bench.load import Load, run_load
from coilsight_service.bench.sizing import scratch_server
from coilsight_service.server import run_loop
from coilsight_service.settings import ServerSettings


class Playback:
    max_batch = max(GPU_BATCH_SIZES)

    def __init__(self, engine, frames):
        self.answers = {frame[0].tobytes(): engine.run([frame])[0] for frame in frames}

    def run(self, tiles):
        return [self.answers[tile[0].tobytes()] for tile in tiles]


@asynccontextmanager
async def played_back(recipe):
    """A server, and ten different frames for it, one of them defective."""
    reference = recipe.arrays(REFERENCE)
    frames = [reference["good"] + np.uint8(step) for step in range(9)] + [reference["tile"]]
    frames[-1][0, 0] += 50
    async with scratch_server(ServerSettings(recipes=recipe.folder)) as server:
        inspector = server.pipeline.catalog.get(None)
        inspector.engine = Playback(inspector.engine, frames)
        yield server, frames


async def main():
    async with played_back(fitted(SIMULATED)) as (server, frames):

        def row(label, load):
            used = time.process_time()
            result = run_load(load)
            cost = 1000 * (time.process_time() - used) / result["frames"]
            return [
                label,
                result["frames_per_s"],
                result["p50_ms"],
                result["p99_ms"],
                f"{cost:.2f}",
                result["no_verdict"],
            ]

        grpc = Load("grpc", server.grpc_port, frames, 4, clients=8)
        loads = {
            "gRPC, 1 client": replace(grpc, clients=1),
            "gRPC, 8 clients": grpc,
            "gRPC, 8 clients, coils recorded": replace(grpc, coil_id="bench"),
            "gRPC, 32 clients": replace(grpc, clients=32),
            "REST, 8 clients": replace(grpc, protocol="rest", port=server.http_port),
        }
        header = ["raw 1024×1024 frames", "frames/s", "p50 ms", "p99 ms", "server CPU ms a frame", "no verdict"]
        await asyncio.to_thread(table, "The server alone", header, (row(*load) for load in loads.items()))


def run():
    run_loop(main())
