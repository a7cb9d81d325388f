"""A simulated coil at full size through a real server, and the time that a long coil takes to open."""

import asyncio
import json
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import numpy as np

from benchmarks.common import BUILD, SIMULATED, fitted, table
from coilsight import Client
from coilsight_service.bench.sizing import scratch_server
from coilsight_service.line.merging import merge
from coilsight_service.server import run_loop
from coilsight_service.settings import ServerSettings
from coilsight_service.storage.database import Database
from coilsight_service.storage.pictures import PictureLimits
from coilsight_service.storage.records import Record
from coilsight_service.storage.writing import write
from coilsight_training.simulation.coil import COIL_ID, MM_PER_PX, write_coil
from coilsight_training.teaching import Lessons, teach
from tests.support import RECIPE, good_frame, server_process

CAMERAS = 14
KINDS = "dross", "scale", "scratch", "unknown"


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


def stored_frame(rng, number, defective_share):
    """With a share over 1, each frame has that many defects."""
    step, camera = divmod(number, CAMERAS)
    position, offset, key = 0.256 * step, 256.0 * (camera % 7), int(rng.integers(2**62))
    track = {"track": camera, "side": "ab"[camera // 7], "camera": str(camera), "recipe": "r", "recipe_version": "1"}
    defective, now = rng.random() < defective_share, time.time()
    frame = {"frame": key, "track": camera, "verdict": "defect" if defective else "ok", "frames": 1, "arrived_at": now}
    frame |= {"position_m": position, "last_m": position, "length_m": 0.256, "from_mm": offset, "to_mm": offset + 256}
    frame |= {"strip_from_mm": 0, "strip_to_mm": 1792, "wider": False, "seen": "[[0, 1, 0, 1]]"}
    frame |= {"picture": key, "scene": rng.bytes(56)}
    defects = [
        {"frame": key, "recorded_at": now, "score": 1 + rng.exponential(), "area_px": round(16 * side_mm**2)}
        | {"area_mm2": side_mm**2, "length_mm": side_mm, "width_mm": side_mm}
        | {"position_m": position + rng.uniform(0, 0.25), "offset_mm": offset + rng.uniform(0, 250)}
        | {"kind": KINDS[rng.integers(len(KINDS))], "kind_confidence": rng.uniform(0.5, 1)}
        for side_mm in 1 + rng.exponential(1, defective * max(1, round(defective_share)))
    ]
    return Record("long", None, track, frame, defects, [], [])


def stored_coil(folder, frames, defective_share):
    """Its rows are written as a server would write them."""
    rng, database = np.random.default_rng(0), Database(f"sqlite:///{folder}/coilsight.db")
    for first in range(0, frames, 2000):
        records = [stored_frame(rng, number, defective_share) for number in range(first, min(first + 2000, frames))]
        with database.writing() as connection:
            write(connection, records, None, PictureLimits(0, 0, 0))
    return database


def long_coil(frames, defective_share):
    """Small frames go to a real server while the coil is read."""
    frame = good_frame()
    with tempfile.TemporaryDirectory() as folder:
        database = stored_coil(folder, frames, defective_share)

        def used_mb():
            with database.reading() as connection:
                pages, free, size = (
                    connection.exec_driver_sql(f"PRAGMA {name}").scalar()
                    for name in ("page_count", "freelist_count", "page_size")
                )
            return f"{(pages - free) * size / 1e6:.0f}"

        def folded():
            with database.reading() as connection:
                return connection.exec_driver_sql("SELECT fold_at - ended_at > 3600 FROM runs").scalar()

        def fold():
            server.http.post("/v1/coils/long/end", json={"length_m": 0.256 * frames / CAMERAS})
            while not folded():
                time.sleep(0.5)

        def beside(work):
            """Its seconds, and the slowest frame meanwhile in milliseconds."""
            thread, started, waits = threading.Thread(target=work), time.perf_counter(), []
            thread.start()
            while thread.is_alive():
                sent = time.perf_counter()
                client.inspect(frame)
                waits.append(time.perf_counter() - sent)
                time.sleep(0.01)
            return f"{time.perf_counter() - started:.1f} s, {1000 * max(waits):.0f} ms"

        with server_process(Path(folder), "--threads", 1, recipes=RECIPE) as server, Client(server.address) as client:
            client.inspect(frame)
            row = [f"{frames:,}", f"{defective_share:.0%}", beside(lambda: time.sleep(3)).partition(", ")[2]]
            row += [beside(lambda: fetch(server, "long")), used_mb(), beside(fold)]
            return [*row, beside(lambda: fetch(server, "long")), used_mb()]


def merging():
    rng = np.random.default_rng(0)
    for count in (10_000, 100_000, 200_000):
        row = [f"{count:,}"]
        for area_mm in ((4, 4), (2e6, 1600)):
            boxes, started = (
                rng.uniform(0, area_mm, (count, 2)).repeat(2, 1) + np.array([0, 3, 0, 3]),
                time.perf_counter(),
            )
            merge(boxes, np.zeros(count, int))
            row.append(f"{time.perf_counter() - started:.2f}")
        yield row


async def main():
    scale = {"mm_per_px_along": MM_PER_PX, "mm_per_px_across": MM_PER_PX}
    recipe = teach(fitted(SIMULATED), Lessons(), BUILD / "recipes/spangle-scaled", scale).recipe
    async with scratch_server(ServerSettings(recipes=recipe.folder)) as server:
        await asyncio.to_thread(table, "A simulated coil", ["", "simulated", "reported"], simulated_coil(server))


def run():
    run_loop(main())
    header = ["frames", "defective", "slowest frame, idle", "opening", "MB", "folding", "opening, folded", "MB"]
    sizes = (100_000, 0.01), (100_000, 0.1), (1_000_000, 0.01)
    table("A long coil: seconds, and the slowest frame meanwhile", header, (long_coil(*size) for size in sizes))
    table("Merging, in seconds", ["defects", "at one spot", "over a 2 km coil"], merging())
