"""How soon a verdict can be read after its reply, and what the PLC's protocols and teaching cost the frames."""

import asyncio
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from asyncua import Client as OpcUaClient
from pymodbus.client import AsyncModbusTcpClient

from benchmarks.common import SIMULATED, dataset, fitted, table
from coilsight import Client, Frame
from tests.support import server_process

FRAMES = 100


def spread(times):
    return [f"{value:.1f}" for value in 1000 * np.quantile(times, [0.5, 0.99, 1])]


async def delays(server, client, frames):
    """Each is polled as fast as it answers, so a delay includes one reading."""
    modbus = AsyncModbusTcpClient("127.0.0.1", port=server.modbus_port)
    async with modbus, OpcUaClient(f"opc.tcp://127.0.0.1:{server.opcua_port}", timeout=30) as opcua:

        async def over_modbus():
            return (await modbus.read_input_registers(0, count=27)).registers[4]

        rows = []
        for name, read in (("Modbus", over_modbus), ("OPC UA", opcua.get_node("ns=2;s=VerdictNumber").read_value)):
            times = []
            for number in range(FRAMES):
                before = await read()
                client.inspect(frames[number % len(frames)])
                answered = time.perf_counter()
                while await read() == before:
                    pass
                times.append(time.perf_counter() - answered)
            rows.append([f"from a reply until {name} shows it", *spread(times)])
        return rows


def while_teaching(server, client, frames):
    """Frames come with pauses as long as themselves, as on a line at half the server's capacity."""

    def send(going_on):
        times = []
        while going_on(len(times)):
            sent = time.perf_counter()
            client.inspect(frames[len(times) % len(frames)])
            times.append(time.perf_counter() - sent)
            time.sleep(min(times))
        return times

    yield ["a frame", *spread(send(lambda count: count < FRAMES))]
    for number, path in enumerate(sorted((dataset(SIMULATED) / "test/dross").iterdir())):
        client.inspect(Frame.read(path, coil_id="C", position_m=number))
    for defect in client.coil("C")["defects"]:
        client.review(defect["id"], "dross")
    started = time.monotonic()
    server.http.post("/v1/recipes/galv/teach")
    times = send(lambda _: server.http.get("/v1/recipes/galv").json()["teaching"]["state"] == "running")
    state = server.http.get("/v1/recipes/galv").json()["teaching"]["state"]
    yield [f"a frame while `teach` runs ({state} after {time.monotonic() - started:.0f} s)", *spread(times)]


def run():
    frames = [Frame.read(path) for path in sorted((dataset(SIMULATED) / "test/good").iterdir())[:10]]
    with tempfile.TemporaryDirectory() as folder:
        recipe = shutil.copytree(fitted(SIMULATED).folder, Path(folder) / "galv")
        ports = "--modbus-port", 0, "--opcua-port", 0
        with server_process(Path(folder), *ports, recipes=recipe) as server, Client(server.address) as client:
            rows = [*asyncio.run(delays(server, client, frames)), *while_teaching(server, client, frames)]
            table("Beside the frames, in milliseconds", ["", "median", "p99", "worst"], rows)
