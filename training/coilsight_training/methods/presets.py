"""Methods with their settings, and a user's changes to them."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coilsight.errors import InputError
from coilsight.frames.frame import read_file
from coilsight.recipes.settings import Settings, changed

_VIT_QUERY = {
    "score": "reweighted",
    "features": {
        "backbone": "vit_large_patch14_clip_336.openai",
        "layers": [6, 12, 18, 24],
        "radii": [1, 3, 5, 7],
        "dimensions": 512,
        "whitening": 0,
    },
    "bank": {"size": 4096, "neighbours": 1},
}

PRESETS: dict[str, dict[str, Any]] = {
    "line": {},
    "vit-query": _VIT_QUERY,
    "vqgnet": _VIT_QUERY
    | {
        "score": "classifier",
        "galvanet": {
            "widths": [32, 64, 64, 1024],
            "depths": [2, 3, 4, 2],
            "kernel": 5,
            "iws": True,
            "mbca": True,
            "csa": True,
            "strided_stem": False,
            "skip": False,
        },
        "anomalies": {
            "shapes": ["perlin", "perlin", "ellipse", "rectangle"],
            "fills": ["gray", "texture"],
            "soft": False,
        },
        "training": {
            "crop_px": 256,
            "batch": 8,
            "optimizer": "sgd",
            "learning_rate": 0.1,
            "dice": False,
            "dilation_px": 7,
        },
    },
    "mkd": {
        "score": "reweighted",
        "features": {
            "kind": "student",
            "backbone": "vgg16.tv_in1k",
            "layers": [3, 4],
            "radii": [3],
            "patches": 4096,
            "min_patch_px": 12,
            "dimensions": 128,
            "whitening": 1,
        },
        "bank": {"size": 4096, "neighbours": 1},
    },
}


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


def resolve(preset: str, *changes: Mapping[str, Any]) -> Settings:
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    return changed(PRESETS[preset], *changes)
