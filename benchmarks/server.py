"""The server's own cost. The engine's answers are recorded once and played back, so that only the server is timed."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import grpc
import numpy as np

from benchmarks.common import SIMULATED, fitted, table
from coilsight.engines import GPU_BATCH_SIZES, SCORES
from coilsight.recipes.recipe import REFERENCE
from coilsight.v1 import inspection_pb2 as pb
from coilsight.v1.inspection_pb2_grpc import InspectionServicer, add_InspectionServicer_to_server
from coilsight_service.bench.load import Load, run_load
from coilsight_service.bench.sizing import scratch_server
from coilsight_service.server import run_loop
from coilsight_service.settings import ServerSettings

ROUNDS = 3


class Playback:
    max_batch = max(GPU_BATCH_SIZES)

    def __init__(self, engine, frames):
        self.answers = {frame[0].tobytes(): engine.run([frame])[0] for frame in frames}

    def run(self, tiles, outputs=SCORES):
        return [self.answers[tile[0].tobytes()] for tile in tiles]


class Bare(InspectionServicer):
    """Takes each frame's pixels out of its message, and answers at once."""

    async def InspectStream(self, requests, context):
        async for request in requests:
            await context.write(pb.InspectReply(score=len(request.raw.data), timing_ms={"total": 0}))


@asynccontextmanager
async def bare_receiver():
    server = grpc.aio.server(options=[("grpc.max_receive_message_length", -1)])
    add_InspectionServicer_to_server(Bare(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    yield port
    await server.stop(0)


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


def measure(load):
    used = time.process_time()
    result = run_load(load)
    return result | {"cpu_ms": 1000 * (time.process_time() - used) / result["frames"]}


def rows(loads):
    """The loads take turns, and each gives its median round, so that a slow spell of the machine favours none."""
    rounds = [{label: measure(load) for label, load in loads.items()} for _ in range(ROUNDS)]
    medians = {label: sorted((one[label] for one in rounds), key=lambda r: r["cpu_ms"])[ROUNDS // 2] for label in loads}
    bare_ms = next(iter(medians.values()))["cpu_ms"]
    for label, result in medians.items():
        cost = f"{result['cpu_ms']:.2f}", f"{result['cpu_ms'] / bare_ms:.2f}×"
        yield [label, result["frames_per_s"], result["p50_ms"], result["p99_ms"], *cost, result["no_verdict"]]


async def main():
    async with played_back(fitted(SIMULATED)) as (server, frames), bare_receiver() as bare_port:
        ours = Load("grpc", server.grpc_port, frames, 3, clients=8)
        loads = {
            "a bare `grpc.aio` receiver, 8 clients": replace(ours, port=bare_port),
            "gRPC, 8 clients": ours,
            "gRPC, 8 clients, coils recorded": replace(ours, coil_id="bench"),
            "gRPC, 1 client": replace(ours, clients=1),
            "gRPC, 32 clients": replace(ours, clients=32),
            "REST, 8 clients": replace(ours, protocol="rest", port=server.http_port),
        }
        header = ["raw 1024×1024 frames", "frames/s", "p50 ms", "p99 ms", "CPU ms a frame", "over bare", "no verdict"]
        await asyncio.to_thread(table, "The server alone", header, rows(loads))


def run():
    run_loop(main())
