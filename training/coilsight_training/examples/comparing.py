"""Tries an old and a new version on reviewed defects, some of which are kept back from the teaching."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from coilsight.engines import fastest_on_cpu
from coilsight.frames.marked import Marked
from coilsight.inspection.inspector import Inspector
from coilsight.recipes.recipe import Recipe
from coilsight_training.progress import track

HELD_SHARE = 0.25
NEAR = np.ones((9, 9), np.uint8)  # another version outlines the same defect a little differently


def hold_back(reviewed: Sequence[Marked], recipe: Recipe) -> list[Marked]:
    """The latest quarter of each kind's new tiles, with all that lies on them. A later teaching learns them."""
    learnt = set(recipe.record.reviews)
    known = {id(one.tile) for one in reviewed if one.name in learnt}
    tiles: dict[str, dict[int, None]] = defaultdict(dict)
    for one in reviewed:
        if id(one.tile) not in known:
            tiles[one.kind][id(one.tile)] = None
    held = {tile for own in tiles.values() for tile in list(own)[::-1][: int(HELD_SHARE * len(own) + 0.5)]}
    # A defect that lies on two tiles would be learnt from the other one.
    defects = {one.defect for one in reviewed if id(one.tile) in held}
    return [one for one in reviewed if one.defect in defects]


def _alarms(recipe: Recipe, reviewed: Sequence[Marked], threads: int | None) -> dict[int, bool]:
    inspector = Inspector(recipe, fastest_on_cpu(recipe.manifest.thresholds), threads=threads)
    alarms: dict[int, bool] = defaultdict(bool)
    for one in track(reviewed, f"Trying version {recipe.version}"):
        mask = inspector.inspect(one.tile).mask
        alarms[one.defect] |= mask is None or bool(cv2.dilate(one.mask().view(np.uint8), NEAR)[mask].any())
    return alarms


def compare(
    old: Recipe, new: Recipe, reviewed: Sequence[Marked], held: Sequence[Marked], threads: int | None
) -> list[dict[str, Any]]:
    """For each defect: whether it should alarm, whether each version does, and whether it was held back."""
    before, after = (_alarms(recipe, reviewed, threads) for recipe in (old, new))
    passing = {"good", *(new.manifest.kinds.harmless if new.manifest.kinds else ())}
    kept_back = {one.defect for one in held}
    return [
        {"id": one.defect, "crop": one.crop, "kind": one.kind, "should_alarm": one.kind not in passing}
        | {"held_back": one.defect in kept_back, "old": before[one.defect], "new": after[one.defect]}
        for one in {one.defect: one for one in reviewed}.values()
    ]
