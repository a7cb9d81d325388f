"""A list of image files with their places on a coil: one JSON object a line."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from coilsight.errors import InputError
from coilsight.frames.folders import find_images
from coilsight.frames.frame import ORIGIN_FIELDS, read_file
from coilsight.v1.inspection_pb2 import InspectRequest

NAMES = "frame_id", "coil_id", "side", "camera"  # text, which may be written as a whole number


def _check_type(name: str, value: Any) -> None:
    try:
        InspectRequest(**{name: value})
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} cannot be {json.dumps(value)}") from error


def read_listing(listing: Path) -> list[tuple[Path, dict[str, Any]]]:
    """Each line has a `path`, relative to the listing, and any of a frame's origin fields."""
    try:
        lines = read_file(listing).decode("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{listing} is not saved as UTF-8") from error
    entries = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            origin = dict(json.loads(line))
            path = listing.parent / origin.pop("path")
            if unknown := origin.keys() - ORIGIN_FIELDS:
                raise ValueError(f"unknown names {sorted(unknown)}")
            origin |= {name: str(origin[name]) for name in NAMES if type(origin.get(name)) is int}
            for name, value in origin.items():
                _check_type(name, value)
        except (ValueError, TypeError, KeyError) as error:
            expected = f'{{"path": ...}}, with any of {", ".join(ORIGIN_FIELDS)}'
            raise InputError(f"{listing}, line {number}: {error}; expected {expected}") from error
        entries.append((path, origin))
    if not entries:
        raise InputError(f"{listing} lists no frames")
    return entries


def find_frames(paths: Iterable[Path]) -> list[tuple[Path, dict[str, Any]]]:
    """The images among files, folders and listings, each with what its listing says of it."""
    found = []
    for path in paths:
        found += read_listing(path) if path.suffix.lower() == ".jsonl" else [(one, {}) for one in find_images([path])]
    return found
