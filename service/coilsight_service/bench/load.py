"""A load generator: cameras that send frames to a server on this machine, from processes of their own."""

import http.client
import itertools
import json
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import numpy as np

from coilsight.client.grpc_client import Client, FrameFile
from coilsight.cpus import usable_cpus
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels
from coilsight_service.line.fingerprints import PICTURE_ROW_STEP

# Sends a frame, and gives the server's time in each stage, or None if it got no verdict.
Send = Callable[[Pixels | Path, dict[str, Any]], dict[str, float] | None]


@dataclass(frozen=True)
class Load:
    """Each client has one frame in flight. Without a `rate`, it sends the next as soon as it has a reply."""

    protocol: Literal["grpc", "rest"]
    port: int
    frames: Sequence[Pixels | Path]  # arrays go as raw pixels, paths as files
    seconds: float
    clients: int
    rate: float | None = None  # frames a second, over all clients
    coil_id: str | None = None


def percentiles(milliseconds: Sequence[float]) -> dict[str, float | None]:
    return {
        f"p{rank}_ms": round(float(np.percentile(milliseconds, rank)), 3) if milliseconds else None for rank in (50, 99)
    }


def _grpc_sender(port: int) -> Send:
    client = Client(f"127.0.0.1:{port}")

    def send(frame: Pixels | Path, origin: dict[str, Any]) -> dict[str, float] | None:
        result = client.inspect(FrameFile(frame, **origin) if isinstance(frame, Path) else Frame(frame, **origin))
        return None if result.score is None else result.timing_ms

    return send


def _rest_sender(port: int) -> Send:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def send(frame: Pixels | Path, origin: dict[str, Any]) -> dict[str, float] | None:
        size = {} if isinstance(frame, Path) else {"height": frame.shape[0], "width": frame.shape[1]}
        body = frame.read_bytes() if isinstance(frame, Path) else frame.tobytes()
        connection.request("POST", f"/v1/inspect?{urlencode(origin | size)}", body)
        reply = json.load(connection.getresponse())
        return None if reply.get("score") is None else dict(reply["timing_ms"])

    return send


Record = tuple[float, float, dict[str, float] | None]  # when it was due, when it was answered, its stages


def _retaken(frame: Pixels, turn: int) -> Pixels:
    """The frame with a trace of new noise, as a live camera's has. The same picture again would be taken for frozen."""
    fresh, middle = frame.copy(), (len(frame) // 2, frame.shape[1] // 2)
    noise = np.unpackbits(np.array([turn % 2**16], ">u2").view(np.uint8))[: frame.shape[1] - middle[1]]
    fresh[max(0, middle[0] - PICTURE_ROW_STEP) : middle[0], middle[1] : middle[1] + len(noise)] ^= noise
    return fresh


def _camera(load: Load, number: int, start: float) -> list[Record]:
    """Latency counts from when a frame was due, not from when it was sent, so a slow reply cannot hide the queue."""
    send = {"grpc": _grpc_sender, "rest": _rest_sender}[load.protocol](load.port)
    records: list[Record] = []
    for turn in itertools.count():
        due = start + (turn * load.clients + number) / load.rate if load.rate else max(start, time.monotonic())
        if due >= start + load.seconds or time.monotonic() > start + 2 * load.seconds + 10:
            break
        time.sleep(max(0.0, due - time.monotonic()))
        place = {"coil_id": load.coil_id, "position_m": turn / 4} if load.coil_id else {}
        frame = load.frames[(turn + number) % len(load.frames)]
        if isinstance(frame, Path):  # a named camera that sent the same file again would be taken for frozen
            stages = send(frame, place)
        else:
            stages = send(_retaken(frame, turn), {"camera": f"load-{number}", **place})
        records.append((due, time.monotonic(), stages))
    return records


def _cameras(load: Load, numbers: range, start: float) -> list[Record]:
    with ThreadPoolExecutor(len(numbers)) as threads:
        return [one for records in threads.map(lambda number: _camera(load, number, start), numbers) for one in records]


def run_load(load: Load) -> dict[str, Any]:
    count = min(load.clients, max(1, usable_cpus() // 2))
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(count, context, context.Barrier(count).wait) as processes:
        for started in [processes.submit(os.getpid) for _ in range(count)]:
            started.result()
        start = time.monotonic() + 0.5
        running = [processes.submit(_cameras, load, range(first, load.clients, count), start) for first in range(count)]
        records = [one for process in running for one in process.result()]
    judged = [(end - due, stages) for due, end, stages in records if stages]
    seconds = max(load.seconds, max(end for _, end, _ in records) - start)
    return {
        "frames": len(judged),
        "no_verdict": len(records) - len(judged),
        "frames_per_s": round(len(judged) / seconds, 2),
        **percentiles([1000 * latency for latency, _ in judged]),
        "stages_ms": {
            stage: round(float(np.median([stages[stage] for _, stages in judged])), 3)
            for stage in sorted(judged[0][1] if judged else ())
        },
    }
