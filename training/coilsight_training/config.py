"""A user's changes to a preset's settings, in TOML."""

from pathlib import Path
from typing import Any

from coilsight.toml_files import read_toml


def read_config(path: Path) -> dict[str, Any]:
    """A relative path in the file starts from the file's folder."""
    config = read_toml(path)
    for table, name in (("features", "weights"), ("anomalies", "textures")):
        value = config[table].get(name) if isinstance(config.get(table), dict) else None
        if isinstance(value, str) and value not in ("hub", "random"):
            config[table][name] = str(path.parent / Path(value).expanduser())
    return config
