"""Modbus TCP. docs/plc.md has the map."""

import struct
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from coilsight.errors import InputError
from coilsight_service.plc import commands
from coilsight_service.plc.panel import Panel
from coilsight_service.plc.signals import SIGNALS, TEXT_REGISTERS
from coilsight_service.settings import ServerSettings, is_loopback

INPUTS = 100  # registers. They are repeated in the holding registers from this address, for a PLC that reads only those
COMMAND_NUMBER, COMMAND_RESULT = 25, 26
READ_INPUTS, READ_HOLDING, WRITES = 4, 3, (6, 16, 22, 23)
FORMATS = {"UInt16": ">H", "UInt32": ">I", "Int32": ">i", "String": f">{2 * TEXT_REGISTERS}s"}
MAX_SILENCE_S = 60  # a PLC that was switched off leaves its connection open, and there may be only a hundred
MAX_PEERS = 256

_peer: ContextVar[str] = ContextVar("peer")  # pymodbus does not tell its datastore who is asking


@dataclass
class _Peer:
    shown: int = 0  # the latest verdict that it has read
    acknowledged: int = 0  # what it last wrote


class _Registers:
    def __init__(self, panel: Panel, settings: ServerSettings) -> None:
        self._panel, self._settings, self.commands = panel, settings, commands.Commands(panel)
        self._peers: dict[str, _Peer] = {}
        self._asked_at = panel.pipeline.metrics.plc_request.labels("modbus")

    def may_write(self, address: str) -> bool:
        return is_loopback(address) or any(ip_address(address) in allowed for allowed in self._settings.modbus_networks)

    def _inputs(self) -> tuple[list[int], int]:
        (values, number), data = self._panel.values(), bytearray(2 * INPUTS)
        for signal in SIGNALS:
            value = values[signal.name]
            value = value.encode() if isinstance(value, str) else value
            struct.pack_into(FORMATS[signal.kind], data, 2 * signal.register, value)
        registers = list(struct.unpack(f">{INPUTS}H", data))
        registers[COMMAND_NUMBER], registers[COMMAND_RESULT] = self.commands.number, self.commands.result
        return registers, number

    async def access(
        self, function: int, _: int, address: int, count: int, registers: list[int], written: list[Any] | None
    ) -> ExcCodes | None:
        """pymodbus calls this before each read and write, with the registers that it will then use."""
        host = _peer.get()
        if function not in (READ_INPUTS, READ_HOLDING, *WRITES):
            return ExcCodes.ILLEGAL_FUNCTION
        if not (self.may_write(host) or (self._settings.allow_anonymous and not written)):
            return ExcCodes.ILLEGAL_FUNCTION
        if host not in self._peers and len(self._peers) == MAX_PEERS:
            del self._peers[next(iter(self._peers))]
        peer = self._peers.setdefault(host, _Peer())
        self._asked_at.set(time.time())
        if not written:
            first = 0 if function == READ_INPUTS else INPUTS
            registers[first : first + INPUTS], number = self._inputs()
            if address <= first + 4 < address + count:
                peer.shown = number
            return None
        if address + count > INPUTS:
            return ExcCodes.ILLEGAL_ADDRESS
        registers[address : address + count] = written
        if address == 0 and written[0] != peer.acknowledged:
            peer.acknowledged = written[0]
            self._panel.acknowledge(written[0], peer.shown)
        self.commands.offer(registers[1 : 1 + commands.REGISTERS], host)
        return None


class _Handler(ServerRequestHandler):
    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        if self.transport:
            _peer.set(self.transport.get_extra_info("peername")[0])
            await super().handle_request(pdu, addr)


class _Server(ModbusTcpServer):
    def callback_new_connection(self) -> ServerRequestHandler:
        return _Handler(self, None, None, None)


@asynccontextmanager
async def serve_modbus(panel: Panel, settings: ServerSettings) -> AsyncIterator[int]:
    """Gives its port."""
    registers = _Registers(panel, settings)
    bits = [SimData(0, values=False, datatype=DataType.BITS)]
    holding, inputs = ([SimData(0, count=count, datatype=DataType.REGISTERS)] for count in (2 * INPUTS, INPUTS))
    device = SimDevice(0, (bits, bits, holding, inputs), action=registers.access)
    server = _Server(device, address=(settings.host, settings.modbus_port or 0), max_silence=MAX_SILENCE_S)
    try:
        if not await server.listen():
            raise InputError(
                f"cannot listen on port {settings.modbus_port}: is it in use, or under 1024? See --modbus-port"
            )
        listener: Any = server.transport
        yield listener.sockets[0].getsockname()[1]
    finally:
        registers.commands.task.cancel()
        await server.shutdown()
