"""A list of image files with their places on a coil: one JSON object a line."""

import json
from pathlib import Path
from typing import Any

from coilsight.errors import InputError
from coilsight.frames.frame import ORIGIN_FIELDS, read_file
from coilsight.v1.inspection_pb2 import InspectRequest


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
            InspectRequest(**origin)  # checks their types
        except (ValueError, TypeError, KeyError) as error:
            expected = f'{{"path": ...}}, with any of {", ".join(ORIGIN_FIELDS)}'
            raise InputError(f"{listing}, line {number}: {error}; expected {expected}") from error
        entries.append((path, origin))
    if not entries:
        raise InputError(f"{listing} lists no frames")
    return entries
