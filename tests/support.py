"""Frames and real servers for the tests."""

import asyncio
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import grpc
import httpx
import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from coilsight.engines import ENGINES, SCORES, EngineOptions
from coilsight.inspection.tiling import stack
from coilsight.v1 import inspection_pb2 as pb
from coilsight.v1.inspection_pb2_grpc import InspectionStub
from coilsight_service.server import run_loop, running
from coilsight_service.settings import ServerSettings
from coilsight_training.simulation.spangle import photograph, spangle

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures"
FORMAT_1 = FIXTURES / "format_1"
RECIPE = FORMAT_1 / "galv"
COILSIGHT = [sys.executable, "-m", "coilsight_cli"]


def good_frame(seed=0, shape=(128, 128)):
    rng = np.random.default_rng([77, seed])
    return photograph(rng, spangle(rng, shape, 70), lamp=128)


def with_spot(frame, x=60, y=40, size=12):
    marked = frame.copy()
    marked[y : y + size, x : x + size] = 10
    return marked


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **options)
    return file.getvalue()


def raw_request(frame, **fields):
    return pb.InspectRequest(
        raw=pb.RawImage(data=frame.tobytes(), height=frame.shape[0], width=frame.shape[1]), **fields
    )


def covers(defect, x, y):
    box = defect if isinstance(defect, dict) else vars(defect)
    return box["x"] <= x < box["x"] + box["width"] and box["y"] <= y < box["y"] + box["height"]


def eventually(condition, seconds=30):
    until = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < until, "the condition never came true"
        time.sleep(0.02)
    return value


def missing(message):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(message)


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    return found or missing(f"{name} is not installed: .ci/run installs it")


def on_gpu():
    """The GPU engines, as test parameters."""
    return [pytest.param(name, marks=pytest.mark.gpu) for name, kind in ENGINES.items() if kind.gpu]


def onnx_cuda_on_cpu(recipe, bank="graph"):
    """The `onnx-cuda` engine's own graph and buffers, run by onnxruntime's CPU provider."""
    kind = replace(ENGINES["onnx-cuda"], gpu=False)
    return kind.module().start(recipe, EngineOptions(kind, bank, threads=1))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Endpoint:
    def __init__(self, http_port, grpc_port):
        self.http_port, self.address = http_port, f"127.0.0.1:{grpc_port}"
        self.url = f"http://127.0.0.1:{http_port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, limits=httpx.Limits())
        self.channel = grpc.insecure_channel(self.address, [("grpc.use_local_subchannel_pool", 1)])
        self.stub = InspectionStub(self.channel)

    def post(self, frame, **query):
        return self.http.post(
            "/v1/inspect", content=frame if isinstance(frame, bytes) else encoded(frame), params=query
        )

    def metric(self, name, **labels):
        samples = (
            one for family in text_string_to_metric_families(self.http.get("/metrics").text) for one in family.samples
        )
        return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())

    def close(self):
        self.http.close()
        self.channel.close()


class Gate:
    """Stands in front of a real engine, to hold it up, to count its work, or to spoil it."""

    def __init__(self, engine, max_batch=1):
        self.engine, self.max_batch = engine, max_batch
        self.open, self.batches, self.spoil = threading.Event(), [], lambda scores: scores
        self.open.set()

    def run(self, tiles, outputs=SCORES):
        self.batches.append(len(tiles))
        assert self.open.wait(60)
        return self.spoil(self.engine.run(tiles, outputs))


class ServerThread(Endpoint):
    def __init__(self, server):
        super().__init__(server.http_port, server.grpc_port)
        self.pipeline, self.modbus_port, self.opcua_port = server.pipeline, server.modbus_port, server.opcua_port

    def mark_the_dark(self, share=0.4):
        self.pipeline.catalog.get(None).engine = DarkMarks(share)

    def gate(self, recipe=None, max_batch=1):
        inspector = self.pipeline.catalog.get(recipe)
        inspector.engine = Gate(inspector.engine, max_batch)
        return inspector.engine


@contextmanager
def server_thread(folder, recipes=RECIPE, **options):
    options = {
        "http_port": 0,
        "grpc_port": 0,
        "database": f"sqlite:///{folder}/coils.db",
        "engine": "onnx-cpu",
    } | options
    started, stop = Future(), threading.Event()

    async def main():
        try:
            async with running(ServerSettings(recipes=recipes, **options)) as server:
                started.set_result(server)
                while not stop.is_set():
                    await asyncio.sleep(0.02)
        except Exception as error:
            started.set_exception(error)

    thread = threading.Thread(target=run_loop, args=(main(),), daemon=True)
    thread.start()
    endpoint = ServerThread(started.result(600))
    try:
        yield endpoint
    finally:
        endpoint.close()
        stop.set()
        thread.join(90)


@contextmanager
def server_process(folder, *options, recipes=RECIPE, **popen):
    folder.mkdir(exist_ok=True)
    log = folder / "server.log"
    command = [*COILSIGHT, "serve", recipes, "--http-port", "0", "--grpc-port", "0", *map(str, options)]
    with log.open("w") as file, subprocess.Popen(command, stderr=file, cwd=folder, **popen) as process:
        try:
            eventually(lambda: '"grpc_port"' in log.read_text() or process.poll() is not None, 60)
            assert process.poll() is None, log.read_text()
            ready = next(json.loads(line) for line in log.read_text().splitlines() if '"grpc_port"' in line)
            endpoint = Endpoint(ready["http_port"], ready["grpc_port"])
            endpoint.process, endpoint.log = process, log
            endpoint.modbus_port, endpoint.opcua_port = ready.get("modbus_port"), ready.get("opcua_port")
            yield endpoint
            endpoint.close()
        finally:
            process.kill()


def memory_mb(process, kind):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split(f"{kind}:")[1].split()[0]) / 1024


class DarkMarks:
    """An engine that marks what is dark. The fixture's random backbone loses a scratch for centimetres at a time."""

    max_batch = 1

    def __init__(self, share=0.4):
        self.share = share

    def run(self, tiles, outputs=SCORES):
        (tile,), _ = stack(tiles, (128, 128))
        dark = 100 * (tile < self.share * np.median(tile)).astype(np.float32)
        anomaly_map, spots = (dark.reshape(side, -1, side, 128 // side).max((1, 3)) for side in (64, 16))
        return [{"spots": spots, "map": anomaly_map}]


def with_background(frame, left=0, right=0):
    dark = np.random.default_rng(0).integers(10, 16, frame.shape, np.uint8)
    beyond = (np.arange(frame.shape[1]) < left) | (np.arange(frame.shape[1]) >= frame.shape[1] - right)
    return np.where(beyond, dark, frame)
