"""Real frames with edges, notches, holes and welds, each judged by a recipe that has not seen it."""

import json

import cv2
import numpy as np

from benchmarks.common import BUILD, dataset, table
from coilsight import Frame, Inspector, Recipe
from coilsight.inspection.strip import Margin, Surroundings, find_strip
from coilsight_training.fitting import fit
from coilsight_training.methods import resolve

FOLDS = 3
PART = 256, 256
MARGIN_PX = 16
SCALE = {"mm_per_px_along": 1, "mm_per_px_across": 1}
WANDER_PX = 100
SHORT = {"bank": {"views": 0}, "anomalies": {"pool": 100}, "training": {"steps": 800}, "features": {"patches": 256}}


def boxed(shape, boxes, margin):
    mask = np.zeros(shape, bool)
    for x0, y0, x1, y1 in boxes:
        mask[max(0, y0 - margin) : y1 + margin, max(0, x0 - margin) : x1 + margin] = True
    return mask


def undeclared(pixels):
    return find_strip(pixels, (Margin(), Margin()), Surroundings())


def declared(pixels):
    """With a millimetre a pixel. These sets come without their lines' data, so the edge is declared where it shows."""
    strip, width = undeclared(pixels), pixels.shape[1]
    left, right = (side.column(width) if side else beyond for side, beyond in ((strip.left, -1e4), (strip.right, 1e4)))
    return Frame(pixels, offset_mm=0, strip_from_mm=left, strip_to_mm=right)


def clean_parts(pixels, boxes):
    taken, (seen, *_) = boxed(pixels.shape, boxes, MARGIN_PX), undeclared(pixels).seen
    columns = seen[2 * MARGIN_PX * bool(seen.start) :]
    for y in range(0, len(pixels) - PART[0], 120):
        for x in np.linspace(columns.start, columns.stop - PART[1], len(columns) // PART[1] + 1).astype(int):
            window = np.s_[y : y + PART[0], x : x + PART[1]]
            if not taken[window].any():
                yield pixels[window]


def recipe_without(names, frames, labels, fold):
    folder, parts = BUILD / "recipes" / f"strip-{fold}", BUILD / "strip_parts" / str(fold)
    if not folder.exists():
        parts.mkdir(parents=True, exist_ok=True)
        for name in frames.keys() - names:
            for number, part in enumerate(clean_parts(frames[name], labels[name])):
                cv2.imwrite(str(parts / f"{name}-{number}.png"), part)
        fit(sorted(parts.iterdir()), folder, resolve("line", SHORT, SCALE))
    return Recipe.load(folder)


def rows():
    labels = json.loads((dataset("strip_frames") / "boxes.json").read_text())
    frames = {name: Frame.read(dataset("strip_frames") / name).pixels for name in labels}
    for fold in range(FOLDS):
        names = list(labels)[fold::FOLDS]
        inspector = Inspector(recipe_without(names, frames, labels, fold))
        for name in names:
            result = inspector.inspect(declared(frames[name]), wander_mm=WANDER_PX)
            if result.mask is None:
                yield [name, result.reason, "-", "-", "-"]
                continue
            found = sum((result.mask & boxed(result.mask.shape, [box], 0)).any() for box in labels[name])
            outside = result.mask & ~boxed(result.mask.shape, labels[name], 4 * MARGIN_PX)
            edge = round(result.edge_left_px or 0)
            at_edge = outside[:, : edge + MARGIN_PX].sum() if edge else "no edge"
            yield [name, result.verdict, f"{found} of {len(labels[name])}", at_edge, f"{100 * outside.mean():.2f}"]


def run():
    table(
        "Real strip",
        ["frame", "verdict", "boxes found", "px marked at or beyond the clean edge", "% marked away from boxes"],
        rows(),
    )
