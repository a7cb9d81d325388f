"""A simulated coil at full size through a real server, and the time that a long coil takes to open."""

import asyncio
import json
import subprocess
import sys
import time
import urllib.request

import numpy as np

from benchmarks.common import BUILD, SIMULATED, fitted, table
from coilsight import Defect, Result, Verdict
from coilsight.inspection.millimetres import Scale
from coilsight_service.bench.sizing import scratch_server
from coilsight_service.server import run_loop
from coilsight_service.settings import ServerSettings
from coilsight_service.storage.records import Record
from coilsight_training.simulation.coil import COIL_ID, MM_PER_PX, write_coil
from coilsight_training.teaching import teach


def fetch(server, coil_id):
    with urllib.request.urlopen(f"http://127.0.0.1:{server.http_port}/v1/coils/{coil_id}") as reply:
        return reply.read()


def simulated_coil(server):
    folder = BUILD / "coil"
    if not folder.exists():
        write_coil(folder, train=0, frames=40)
    send = [
        sys.executable,
        "-m",
        "coilsight_cli",
        "send",
        folder / "coil.jsonl",
        "--server",
        f"127.0.0.1:{server.grpc_port}",
    ]
    subprocess.run(send, check=True, stdout=subprocess.DEVNULL)
    truth, coil = json.loads((folder / "truth.json").read_text()), json.loads(fetch(server, COIL_ID))
    long = [one for one in coil["defects"] if one["length_mm"] > 30]
    yield [
        "scratch, m",
        truth["scratch_m"],
        [(one["position_m"], round(one["position_m"] + one["length_mm"] / 1000, 4)) for one in long],
    ]
    yield ["roll's period, m", truth["roll_period_m"], [one["period_m"] for one in coil["repeats"]]]
    yield ["gaps, m", truth["gap_m"], [(one["from_m"], one["to_m"]) for one in coil["gaps"]]]
    yield ["other defects", 0, sum(one not in long and not one["period_m"] for one in coil["defects"])]


def long_coil(server, defective_share):
    rng, scale, records = np.random.default_rng(0), Scale(MM_PER_PX, MM_PER_PX), []
    pixels, mask, name = np.zeros((8, 8), np.uint8), np.ones((8, 8), bool), f"long-{defective_share}"
    for number in range(100_000):
        step, camera = divmod(number, 14)
        place = {"position_m": 0.256 * step, "offset_mm": 256.0 * (camera % 7), "side": "ab"[camera // 7]}
        result = Result(
            verdict=Verdict.OK, coil_id=name, camera=str(camera), width=1024, height=1024, mask=mask, **place
        )
        records.append(Record.of(pixels, result, scale))
        if rng.random() < defective_share:
            defect = vars(scale.place(result, Defect(*rng.integers(1000, size=2).tolist(), 9, 9, 60, 1.5)))
            records[-1].defects.append(records[-1].frame | defect | {"number": 0, "recorded_at": 0})
    server.pipeline.recorder.store.write(records)
    del records
    started = time.perf_counter()
    fetch(server, name)
    return [f"{defective_share:.0%}", f"{time.perf_counter() - started:.2f}"]


async def main():
    scale = {"mm_per_px_along": MM_PER_PX, "mm_per_px_across": MM_PER_PX}
    recipe = teach(fitted(SIMULATED), [], BUILD / "recipes/spangle-scaled", scale).recipe
    async with scratch_server(ServerSettings(recipes=recipe.folder)) as server:
        await asyncio.to_thread(table, "A simulated coil", ["", "simulated", "reported"], simulated_coil(server))
        rows = (long_coil(server, share) for share in (0.01, 0.1))
        await asyncio.to_thread(table, "Opening a coil of 100,000 frames", ["defective frames", "seconds"], rows)


def run():
    run_loop(main())
