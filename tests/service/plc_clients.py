"""PLC clients that others wrote: mbpoll, and node-opcua."""

import json
import os
import re
import struct
import subprocess
from contextlib import contextmanager

from tests.support import ROOT, eventually, missing, program

NODE_CLIENT = ROOT / "tests/opcua_client"
EVENT_FIELDS = ["CoilId", "RunNumber", "Disposition", "GradeName", "Reasons", "DefectPositionMm", "LengthM"]


def text_registers(text):
    return struct.unpack(">16H", text.encode().ljust(32, b"\0"))


class Modbus:
    def __init__(self, server, unit=1):
        self._command = [program("mbpoll"), "-0", "-1", "-q", "-a", str(unit), "-p", str(server.modbus_port)]

    def _run(self, *arguments):
        return subprocess.run([*self._command, *map(str, arguments)], capture_output=True, text=True, check=True).stdout

    def read(self, first=0, count=27, table="3"):
        said = self._run("-B", "-t", table, "-r", first, "-c", count, "127.0.0.1")
        return [int(value) for value in re.findall(r"^\[\d+\]:\s+(-?\d+)", said, re.MULTILINE)]

    def text(self, first):
        return struct.pack(">16H", *self.read(first, 16)).rstrip(b"\0").decode()

    def write(self, first, *values):
        self._run("-t", 4, "-r", first, "127.0.0.1", *values)

    def acknowledge(self):
        self.write(0, self.read()[4])

    def command(self, number, action, coil="", width_mm=0, length_mm=0, recipe="", grade=""):
        """Returns its result."""
        texts = [word for text in (coil, recipe, grade) for word in text_registers(text)]
        self.write(1, number, action, 0, width_mm, 0, *divmod(length_mm, 2**16), *[0] * 8, *texts)
        eventually(lambda: self.read()[25] == number)
        return self.read()[26]


class OpcUa:
    def __init__(self, process):
        self._process = process
        self.greeting = self._answer()

    def _answer(self):
        return next(json.loads(line[2:]) for line in self._process.stdout if line.startswith("> "))

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._answer()

    def read(self, *names):
        return [value for _, value in self.ask(read=names)]

    def call(self, method, *inputs):
        types = {str: "String", float: "Double", int: "UInt16"}
        return self.ask(call=method, inputs=[(types[type(value)], value) for value in inputs])


@contextmanager
def opcua_client(server, home, **options):
    if not (NODE_CLIENT / "node_modules").exists():
        missing("node-opcua is not installed: .ci/run installs it")
    given = json.dumps({"url": f"opc.tcp://127.0.0.1:{server.opcua_port}", "fields": EVENT_FIELDS} | options)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"HOME": str(home), "XDG_CONFIG_HOME": str(home)}  # where it makes its certificate
    with subprocess.Popen([program("node"), NODE_CLIENT / "client.js", given], env=environment, **pipes) as process:
        try:
            yield OpcUa(process)
        finally:
            process.kill()
