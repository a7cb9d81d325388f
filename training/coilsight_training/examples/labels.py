"""Reads where the defects lie from the files that labelling tools write."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
import yaml
from pycocotools import mask as coco

from coilsight.frames.frame import read_file
from coilsight.inspection.masks import Mask

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Label:
    kind: str | None  # None where the file does not name it
    draw: Callable[[Shape], Mask]  # in a frame of that height and width
    size: tuple[int, int] = (0, 0)  # the frame's height and width by the file, or zeros


def read_text(path: Path) -> str:
    return read_file(path).decode("utf-8-sig")


def _polygon(points: Any, shape: Shape, *, relative: bool = False, closed: bool = True) -> Mask:
    corners = np.asarray(points, float).reshape(-1, 2) * (shape[::-1] if relative else 1)
    if not (len(corners) and np.isfinite(corners).all()):
        raise ValueError("a shape needs points that are numbers")
    whole, mask = [np.clip(corners, -1e6, 1e6).astype(np.int32)], np.zeros(shape, np.uint8)
    return np.asarray((cv2.fillPoly(mask, whole, 1) if closed else cv2.polylines(mask, whole, False, 1, 3)) > 0)


def _box(corners: Any, shape: Shape, *, relative: bool = False) -> Mask:
    """Its corners may come in any order."""
    points = np.asarray(corners, float).reshape(-1, 2)
    (left, top), (right, bottom) = points.min(0), points.max(0)
    return _polygon([left, top, right, top, right, bottom, left, bottom], shape, relative=relative)


def _circle(points: Any, shape: Shape) -> Mask:
    middle, on_rim = np.asarray(points, float)
    turns = np.linspace(0, 2 * np.pi, 32)
    return _polygon(middle + np.linalg.norm(on_rim - middle) * np.stack([np.cos(turns), np.sin(turns)], 1), shape)


def class_names(path: Path) -> Mapping[int, str]:
    """YOLO's: one a line, or under `names` in YAML."""
    if path.suffix.lower() in (".yaml", ".yml"):
        names = yaml.safe_load(read_text(path))["names"]
    else:
        names = read_text(path).strip().splitlines()
    return {
        int(number): str(name).strip()
        for number, name in (names.items() if isinstance(names, dict) else enumerate(names))
    }


def yolo(path: Path, names: Mapping[int, str] | None) -> Iterator[Label]:
    """Boxes and polygons, which one file may mix."""
    for line in dict.fromkeys(filter(str.strip, read_text(path).splitlines())):
        number, *values = map(float, line.split())
        if len(values) in (4, 5):  # a fifth is a confidence
            middle, size = np.array(values[:2]), np.array(values[2:4])
            draw = partial(_box, [middle - size / 2, middle + size / 2], relative=True)
        elif len(values) >= 6:
            draw = partial(_polygon, values[: len(values) // 2 * 2], relative=True)
        else:
            raise ValueError(f"{line!r} is neither a box nor a polygon")
        if max(values) > 1.5:
            raise ValueError(f"{line!r} is in pixels, and YOLO's labels are shares of the frame")
        if names is not None and int(number) not in names:
            raise ValueError(f"class {number:g} has no name")
        yield Label(None if names is None else names[int(number)], draw)


def voc(path: Path) -> Iterator[Label]:
    root = ElementTree.fromstring(read_file(path))
    height, width = (round(float(root.findtext(f"size/{name}") or 0)) for name in ("height", "width"))
    corners = "xmin", "ymin", "xmax", "ymax"
    boxes = (
        (one.findtext("name"), *(float(one.findtext(f"bndbox/{name}", "")) for name in corners))
        for one in root.iter("object")
    )
    for name, *box in dict.fromkeys(boxes):
        yield Label(str(name) if name else None, partial(_box, box), (height, width))


def labelme(content: Mapping[str, Any]) -> Iterator[Label]:
    line = partial(_polygon, closed=False)
    drawers: dict[str, Any] = {"rectangle": _box, "mask": _box, "circle": _circle, "line": line, "linestrip": line}
    size = content.get("imageHeight") or 0, content.get("imageWidth") or 0
    for one in content["shapes"]:
        yield Label(str(one["label"]), partial(drawers.get(one.get("shape_type"), _polygon), one["points"]), size)


def _segmentation(annotation: Mapping[str, Any], shape: Shape) -> Mask:
    """Polygons, run lengths as a list or as a string, or where there is none of them, the box."""
    parts = annotation.get("segmentation")
    if isinstance(parts, dict):
        if tuple(parts["size"]) != shape:
            raise ValueError(f"its run lengths are for a frame of {parts['size']}")
        return np.asarray(
            coco.decode(coco.frPyObjects(parts, *shape) if isinstance(parts["counts"], list) else parts) > 0
        )
    if polygons := [part for part in parts or () if len(part) >= 6]:
        return np.asarray(np.any([_polygon(part, shape) for part in polygons], 0))
    left, top, wide, tall = map(float, annotation["bbox"])
    return _box([left, top, left + wide, top + tall], shape)


def coco_frames(content: Mapping[str, Any]) -> Iterator[tuple[Sequence[str], list[Label]]]:
    """Each labelled frame's path, in parts, with its labels."""
    names, images = ({one["id"]: one for one in content[table]} for table in ("categories", "images"))
    labels: dict[object, list[Label]] = {}
    for one in content["annotations"]:
        image = images[one["image_id"]]
        size = image.get("height") or 0, image.get("width") or 0
        labels.setdefault(image["id"], []).append(
            Label(str(names[one["category_id"]]["name"]), partial(_segmentation, one), size)
        )
    for number, own in labels.items():
        yield PureWindowsPath(images[number]["file_name"]).parts, own


def read_json(path: Path) -> Mapping[str, Any]:
    content = json.loads(read_text(path))
    return content if isinstance(content, dict) else {}
