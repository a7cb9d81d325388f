"""`bench`: how fast a recipe runs on this machine, in the engine and through a real server."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from coilsight.engines import Engine
from coilsight.frames.pixels import Pixels
from coilsight.recipes.recipe import REFERENCE
from coilsight_service.bench.load import Load, percentiles, run_load
from coilsight_service.server import Running, running
from coilsight_service.settings import ServerSettings

HEADROOM = 0.8  # of the most that the server takes: the load that latency and line speed are given for


def time_engine(engine: Engine, tile: Pixels, batch: int, seconds: float) -> dict[str, Any]:
    """From pixels in host memory to scores there, for one frame of the batch."""
    times: list[float] = []
    until = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < until:
        started = time.perf_counter()
        engine.run([tile] * batch)
        times.append(1000 * (time.perf_counter() - started) / batch)
    return {"batch": batch, **percentiles(times)}


def line_speed_m_min(
    frames_per_s: float, shape: Sequence[int], strip_width_mm: float, mm_per_px: float, sides: int
) -> float:
    frames_across = -(-strip_width_mm // (shape[1] * mm_per_px))
    return frames_per_s / (frames_across * sides) * shape[0] * mm_per_px * 60 / 1000


@asynccontextmanager
async def scratch_server(settings: ServerSettings) -> AsyncIterator[Running]:
    """On free ports, with a database that is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        async with running(
            replace(settings, http_port=0, grpc_port=0, database=f"sqlite:///{folder}/coils.db")
        ) as server:
            yield server


async def measure(
    settings: ServerSettings, frames: Sequence[Pixels], seconds: float, rate: float | None
) -> dict[str, Any]:
    """Without `frames`, the recipe's own: nine good ones to one defective."""
    async with scratch_server(settings) as server:
        inspector = server.pipeline.catalog.get(None)
        engine, reference = inspector.engine, inspector.recipe.arrays(REFERENCE)
        frames = frames or [reference["good"]] * 9 + [reference["tile"]]
        batches = [time_engine(engine, reference["good"], size, seconds / 2) for size in sorted({1, engine.max_batch})]
        load = Load("grpc", server.grpc_port, frames, seconds, clients=4 * engine.max_batch)
        most = await asyncio.to_thread(run_load, load)
        rate = rate or max(HEADROOM * most["frames_per_s"], 1 / seconds)
        steady = await asyncio.to_thread(run_load, replace(load, rate=rate))
    return {
        "recipe": inspector.recipe.name,
        "engine": inspector.engine_name,
        "height": frames[0].shape[0],
        "width": frames[0].shape[1],
        "engine_ms_a_tile": batches,
        "saturated": most,
        "open_loop": {"offered_frames_per_s": round(rate, 2), **steady},
    }
