"""Reads the TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from coilsight.errors import InputError
from coilsight.frames.frame import read_file


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_file(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML saved as UTF-8: {error}") from error
