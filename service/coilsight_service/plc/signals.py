"""What the PLC is shown. Modbus and OPC UA both read this one table."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag

TEST_VALUE = 0x12345678  # shows a PLC's programmer the order of words
TEXT_REGISTERS = 16


class State(IntEnum):
    NOT_READY = 0
    READY = 1
    INSPECTING = 2
    FAULT = 3


class Latch(IntEnum):
    NONE = 0
    OK = 1
    DEFECT = 2
    UNDECIDED = 3


class Cause(IntFlag):
    ENGINE = 1
    CAMERA_BEHIND = 2
    OTHER_SERVER = 4
    # These two leave frames inspected, and so are no fault.
    STORE = 8
    WEBHOOK = 16


FAULTS = Cause.ENGINE | Cause.CAMERA_BEHIND | Cause.OTHER_SERVER


@dataclass(frozen=True)
class Signal:
    name: str  # of the OPC UA variable
    kind: str  # an OPC UA type
    register: int  # the first of its input registers


SIGNALS = (
    Signal("Heartbeat", "UInt16", 0),
    Signal("State", "UInt16", 1),
    Signal("Verdict", "UInt16", 2),
    Signal("Disposition", "UInt16", 3),
    Signal("VerdictNumber", "UInt16", 4),
    Signal("RunNumber", "UInt16", 5),
    Signal("Causes", "UInt16", 6),
    Signal("Grade", "UInt16", 7),
    Signal("TestValue", "UInt32", 8),
    Signal("OkCount", "UInt32", 10),
    Signal("DefectCount", "UInt32", 12),
    Signal("UndecidedCount", "UInt32", 14),
    Signal("RefusedCount", "UInt32", 16),
    Signal("DefectPositionMm", "Int32", 18),
    Signal("DefectOffsetMm", "Int32", 20),
    Signal("DefectKindNumber", "UInt16", 22),
    Signal("DefectCamera", "UInt16", 23),
    Signal("OpenRunNumber", "UInt16", 24),
    Signal("DefectKind", "String", 32),
    Signal("CoilId", "String", 48),
    Signal("OpenCoilId", "String", 64),
)
NO_POSITION = -(2**31)


def short(number: int) -> int:
    """A number in one register: from 1 to 65,535 and round again, so that 0 always means none."""
    return number and (number - 1) % 0xFFFF + 1
