"""The commands that a PLC writes into Modbus's holding registers."""

import asyncio
import logging
import struct
from collections.abc import Sequence
from enum import IntEnum

from pydantic import ValidationError

from coilsight.errors import InputError
from coilsight_service.core.access import Caller, Right
from coilsight_service.core.refusals import Refusal
from coilsight_service.plc.panel import Panel
from coilsight_service.plc.signals import TEXT_REGISTERS
from coilsight_service.storage.database import StoreError
from coilsight_service.storage.notes import read_notes, write_note

log = logging.getLogger(__name__)

# From holding register 1: the command's number, what it is, the pass, the width and the length in millimetres, and
# from register 16 the coil's id, its recipe and its grade.
LAYOUT = struct.Struct(f">HHHH2xI16x{3 * f'{2 * TEXT_REGISTERS}s'}")
REGISTERS = LAYOUT.size // 2
START, END = 1, 2
MAX_WAITING = 16
TOPIC = "plc"


class Result(IntEnum):
    NONE = 0
    DONE = 1
    REFUSED = 2
    STORE_FAILED = 3


def _text(field: bytes) -> str:
    """PLCs pad with zeros or with spaces."""
    return field.partition(b"\0")[0].decode().strip()


class Commands:
    """A command is carried out when its number changes, one at a time. `number` and `result` are of the last done."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._taken = panel, 0
        self.number, self.result = 0, Result.NONE
        self._waiting: asyncio.Queue[tuple[list[int], str]] = asyncio.Queue(MAX_WAITING)
        self.task = asyncio.create_task(self._work())

    def offer(self, registers: Sequence[int], address: str) -> None:
        """With too many waiting, it is left for the PLC's next scan."""
        if registers[0] != self._taken and not self._waiting.full():
            self._taken = registers[0]
            if self._taken:
                self._waiting.put_nowait((list(registers), address))

    async def _work(self) -> None:
        restarted = True
        while True:
            registers, address = await self._waiting.get()
            try:
                result = await asyncio.to_thread(self._once, registers, address, restarted)
            except StoreError as error:
                log.error("the PLC's command %d failed: %s", registers[0], error)
                result = Result.STORE_FAILED
            if result is not Result.DONE and registers[1] == END:
                self._panel.forget_run()
            self.number, self.result, restarted = registers[0], result, False

    def _once(self, registers: list[int], address: str, restarted: bool) -> Result:
        """The PLC goes on writing its last command to a server that has restarted, so that is kept in the database."""
        database = self._panel.pipeline.coils.database
        with database.reading() as connection:
            last = read_notes(connection, TOPIC).get("command")
        if restarted and last and last["registers"][:2] == registers[:2]:
            return Result(last["result"])
        try:
            self._carry_out(registers, Caller(f"Modbus {address}", frozenset({Right.SEND})))
            result = Result.DONE
        except (InputError, Refusal, ValidationError, UnicodeDecodeError) as error:
            log.error("the PLC's command %d was refused: %s", registers[0], error)
            result = Result.REFUSED
        with database.writing() as connection:
            write_note(connection, TOPIC, "command", {"registers": registers, "result": result})
        return result

    def _carry_out(self, registers: list[int], caller: Caller) -> None:
        _, action, pass_no, width_mm, length_mm, *texts = LAYOUT.unpack(struct.pack(f">{REGISTERS}H", *registers))
        coil_id, recipe, grade = map(_text, texts)
        if action == START:
            self._panel.start_coil(coil_id, width_mm, recipe, grade, pass_no, caller)
        elif action == END:
            # The open run is ended, whatever the PLC has already put in the registers for the next one.
            self._panel.end_coil("", length_mm / 1000, caller)
        else:
            raise InputError(f"holding register 2 must be {START} to start a coil or {END} to end it, not {action}")
