"""A user's changes to a preset's settings, in TOML."""

import tomllib
from pathlib import Path
from typing import Any

from coilsight.errors import InputError
from coilsight.frames.frame import read_file


def read_config(path: Path) -> dict[str, Any]:
    """A relative path in the file starts from the file's folder."""
    try:
        config = tomllib.loads(read_file(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML saved as UTF-8: {error}") from error
    for table, name in (("features", "weights"), ("anomalies", "textures")):
        value = config[table].get(name) if isinstance(config.get(table), dict) else None
        if isinstance(value, str) and value not in ("hub", "random"):
            config[table][name] = str(path.parent / Path(value).expanduser())
    return config
