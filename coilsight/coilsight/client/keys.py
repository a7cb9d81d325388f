"""The API key's file, as both ends read it."""

import re
from pathlib import Path

from coilsight.errors import InputError
from coilsight.frames.frame import read_file


def read_key(path: Path) -> str:
    key = read_file(path).decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"{path} must hold one key of ASCII letters, digits or signs, saved as UTF-8")
    return key
