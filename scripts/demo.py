"""`make demo`: the whole chain on simulated strip, with the commands that a user would type, and a stand-in PLC."""

import asyncio
import json
import shlex
import shutil
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from asyncua import Client as OpcUaClient
from pymodbus.client import ModbusTcpClient

from coilsight import Client

SHORT_SCHEDULE = """\
mm_per_px_along = 0.25
mm_per_px_across = 0.25
[bank]
views = 24
candidates = 20000
size = 4096
[anomalies]
pool = 30
[training]
steps = 250
head_steps = 150
speck_steps = 500
"""
STRICT = "--false-alarm-rate", "0.00001"  # one false alarm in a coil of 100,000 frames
DECISIONS = "not graded", "release", "downgrade", "hold"
START, END, DONE = 1, 2, 1
PATIENCE_S = 30


def coilsight(*arguments: object) -> list[str]:
    print(f"\n$ coilsight {shlex.join(map(str, arguments))}", flush=True)
    return [sys.executable, "-m", "coilsight_cli", *map(str, arguments)]


def _pass_on(server: subprocess.Popen[str]) -> None:
    with suppress(ValueError):  # the pipe is closed when the server has ended
        sys.stderr.writelines(server.stderr or ())


def ports_when_ready(server: subprocess.Popen[str]) -> dict[str, int]:
    for line in server.stderr or ():
        print(line, end="")
        if '"grpc_port"' in line:
            threading.Thread(target=_pass_on, args=(server,), daemon=True).start()
            return json.loads(line)
    raise SystemExit("the server did not start")


class Plc:
    """Does over Modbus what docs/plc.md tells a PLC to."""

    def __init__(self, port: int) -> None:
        self._client, self._number = ModbusTcpClient("127.0.0.1", port=port), 0

    def wait_for(self, register: int, values: tuple[int, ...]) -> list[int]:
        until = time.monotonic() + PATIENCE_S
        while (inputs := self._client.read_input_registers(0, count=27).registers)[register] not in values:
            if time.monotonic() > until:
                raise SystemExit(f"input register {register} stays at {inputs[register]}")
            time.sleep(0.05)
        return inputs

    def command(self, action: int, coil_id: str, width_mm: float, length_m: float) -> None:
        self._number += 1
        self._client.write_registers(16, list(struct.unpack(">16H", coil_id.encode().ljust(32, b"\0"))))
        length = divmod(round(1000 * length_m), 2**16)
        self._client.write_registers(1, [self._number, action, 0, round(width_mm), 0, *length])
        if self.wait_for(25, (self._number,))[26] != DONE:
            raise SystemExit("the server refused the PLC's command")


async def over_opc_ua(port: int) -> list[object]:
    client = OpcUaClient(f"opc.tcp://127.0.0.1:{port}", timeout=PATIENCE_S)
    client.session_timeout = 1000 * PATIENCE_S
    async with client:
        return await client.read_values([client.get_node(f"ns=2;s={name}") for name in ("CoilId", "Disposition")])


def pass_coil(truth: dict, data: Path, ports: dict[str, int], plc: Plc) -> bool:
    name, address = truth["coil_id"], f"127.0.0.1:{ports['grpc_port']}"
    plc.command(START, name, truth["width_mm"], 0)
    pictures = data.parent / "overlays" / name
    subprocess.run(coilsight("send", data / f"{name}.jsonl", "--server", address, "--overlays", pictures), check=True)
    plc.command(END, name, 0, truth["length_m"])
    modbus = DECISIONS[plc.wait_for(3, (1, 2, 3))[3]]
    coil_id, opc_ua = asyncio.run(over_opc_ua(ports["opcua_port"]))
    with Client(address) as client:
        disposition = client.coil(name)["disposition"]
    print(f"\n{coil_id}: {disposition['decision']}, grade {disposition['grade'] or 'none'}.")
    print(f"  Modbus says {modbus}, and OPC UA says {DECISIONS[opc_ua]}.", *disposition["reasons"], sep="\n  ")
    return {modbus, DECISIONS[opc_ua], disposition["decision"]} == {truth["disposition"]}


def main(folder: Path) -> None:
    data, recipe, config = folder / "simulated", folder / "recipes/galv", folder / "short.toml"
    for earlier in (data, recipe, folder / "overlays", folder / "coils"):
        shutil.rmtree(earlier, ignore_errors=True)
    (folder / "coils").mkdir(parents=True)
    config.write_text(SHORT_SCHEDULE)
    for command in (
        ("simulate", data, "--shift", "--train", 24),
        ("fit", data / "train/good", "--out", recipe, "--config", config),
        ("teach", recipe, "--examples", data / "examples", "--harmless", "oil_spot", *STRICT, "--out", recipe),
    ):
        subprocess.run(coilsight(*command), check=True)

    serve = ["serve", recipe.parent, "--line", data / "line.toml", "--database", f"sqlite:///{folder}/coils/coils.db"]
    free_ports = [word for name in ("http", "grpc", "modbus", "opcua") for word in (f"--{name}-port", 0)]
    with subprocess.Popen(coilsight(*serve, *free_ports), stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = ports_when_ready(server)
            plc = Plc(ports["modbus_port"])
            right = [pass_coil(one, data, ports, plc) for one in json.loads((data / "truth.json").read_text())]
        finally:
            server.terminate()
            server.wait()
    print(
        f"\nThese coils are simulated. Their frames' pictures are in {folder / 'overlays'}. To see them in the console:"
    )
    print(f"\n  {Path(sys.executable).with_name('coilsight')} {shlex.join(map(str, serve))}")
    if not all(right):
        raise SystemExit("a coil did not get the disposition that it was simulated for")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
