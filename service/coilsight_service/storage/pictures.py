"""The pixels that are kept of defects, without loss: a crop of each to look at, and its whole tile to teach from."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import imagecodecs
import numpy as np
import sqlalchemy as sql

from coilsight.frames.pixels import Pixels
from coilsight.inspection.inspector import Plan
from coilsight.inspection.result import Defect, Result

CROP_PX = 48, 384  # the least side and the greatest. A longer defect is shown smaller
CROP_MARGIN = 0.15  # of a defect's size, on each side
TILES_A_DEFECT = 4
OUTLINE_POINTS = 200  # above which an outline is made coarser
NAMES_A_QUERY = 10_000  # both databases limit the values in one statement


@dataclass(frozen=True)
class PictureLimits:
    crops: int
    crop_bytes: int
    tile_bytes: int


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    pixels: Pixels
    place: dict[str, Any] | None = None

    @cached_property
    def row(self) -> dict[str, Any]:
        return {
            "crop": self.name,
            "image": cv2.imencode(".png", self.pixels)[1].tobytes(),
            "place": json.dumps(self.place),
        }


class Tile(Picture):
    """Its rows' differences under Zstandard are as small as a PNG, and take a ninth of the time."""

    @cached_property
    def row(self) -> dict[str, Any]:
        image = imagecodecs.zstd_encode(imagecodecs.delta_encode(self.pixels).tobytes(), 1)
        return {"crop": self.name, "image": bytes(image), "place": json.dumps({"width": self.pixels.shape[1]})}


def tile_pixels(row: sql.Row[Any]) -> Pixels:
    differences = np.frombuffer(imagecodecs.zstd_decode(row.image), np.uint8)
    return np.asarray(differences.reshape(-1, json.loads(row.place)["width"]).cumsum(1, np.uint8))


def _name(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _outline(result: Result, defect: Defect) -> list[list[list[int]]]:
    """Polygons of [x, y] in the frame. A harmless mark is not in the mask, and gets its box."""
    assert result.mask is not None
    left, top, right, bottom = defect.x, defect.y, defect.x + defect.width, defect.y + defect.height
    within = result.mask[top:bottom, left:right].view(np.uint8)
    contours = cv2.findContours(within, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]
    if not contours:
        return [[[left, top], [right - 1, top], [right - 1, bottom - 1], [left, bottom - 1]]]
    own = max(contours, key=lambda contour: sum(cv2.boundingRect(contour)[2:]))
    return [(cv2.approxPolyDP(own, 1.5, True) if len(own) > OUTLINE_POINTS else own)[:, 0].tolist()]


def cut_out(identity: object, plan: Plan, result: Result, defect: Defect, tiles: dict[int, Picture] | None) -> Picture:
    """A defect's crop. The tiles that answer for it are added to `tiles`, which a frame's defects share."""
    reach = max(CROP_PX[0] // 2, round((0.5 + CROP_MARGIN) * max(defect.width, defect.height)))
    y, x = defect.y + defect.height // 2, defect.x + defect.width // 2
    top, left, step = max(0, y - reach), max(0, x - reach), -(-2 * reach // CROP_PX[1])
    window = plan.frame.pixels[top : y + reach, left : x + reach]
    size = [-(-side // step) for side in window.shape[::-1]]
    place: dict[str, Any] = {"x": left, "y": top, "width": window.shape[1], "height": len(window), "tiles": []}
    for at, (rows, columns) in enumerate(plan.tiling.places):
        down = rows.owned_from < defect.y + defect.height and defect.y < rows.owned_to
        across = columns.owned_from < defect.x + defect.width and defect.x < columns.owned_to
        if tiles is not None and down and across and len(place["tiles"]) < TILES_A_DEFECT:
            if at not in tiles:
                tiles[at] = Tile(_name(identity, result.recipe_version, at), plan.tiles[at].copy())
            place["tiles"].append({"name": tiles[at].name, "x": columns.start, "y": rows.start})
    pixels = cv2.resize(window, size, interpolation=cv2.INTER_AREA) if step > 1 else window.copy()
    return Picture(_name(identity, defect), pixels, place | {"outline": _outline(result, defect)})


def add(
    connection: sql.Connection, table: sql.Table, pictures: Sequence[Picture], size: int, count: int | None
) -> None:
    """Then deletes the oldest that are over `size` bytes or `count`, apart from those of reviewed defects."""
    last = sql.select(table.c.first_byte + sql.func.length(table.c.image)).order_by(table.c.id.desc()).limit(1)
    total, new = connection.scalar(last) or 0, {picture.name: picture.row for picture in pictures}
    names = list(new)
    for at in range(0, len(names), NAMES_A_QUERY):
        known = sql.select(table.c.crop).where(table.c.crop.in_(names[at : at + NAMES_A_QUERY]))
        for name in connection.scalars(known):
            del new[name]
    rows = []
    for row in new.values():
        rows.append(row | {"first_byte": total})
        total += len(row["image"])
    if rows:
        connection.execute(table.insert(), rows)
    unreviewed = table.delete().where(table.c.reviewed.is_(None))
    connection.execute(unreviewed.where(table.c.first_byte < total - size))
    if count is not None:
        newest = sql.select(sql.func.max(table.c.id)).scalar_subquery()
        connection.execute(unreviewed.where(table.c.id <= newest - count))
