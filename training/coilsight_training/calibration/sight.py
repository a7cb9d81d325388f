"""Shows what a new recipe finds, by painting defects on good tiles that it keeps, and refuses one that is blind."""

from collections.abc import Callable, Sequence
from itertools import product

import cv2
import numpy as np

from coilsight.engines import fastest_on_cpu
from coilsight.errors import InputError
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.result import THRESHOLD, Verdict
from coilsight.recipes.history import Finds
from coilsight.recipes.recipe import GOOD_TILES, REFERENCE, Recipe
from coilsight.recipes.thresholds import FEW_FRAMES

KEPT_TILES = 4
SIZES_PX = 4, 8, 16, 32
CONTRASTS = 0.2, 0.5  # by what share a mark is darker or brighter than the strip under it
MAX_GROSS_MISSED = 1  # of twelve: one may fall on a place that is black or white already
DEFAULT_RATE = 0.01
Point = tuple[int, int]


def _hole(tile: Pixels, at: Point) -> None:
    cv2.circle(tile, at, min(20, min(tile.shape) // 6), 0, cv2.FILLED)


def _patch(tile: Pixels, at: Point) -> None:
    reach = min(100, min(tile.shape) // 5)
    tile[at[1] - reach : at[1] + reach, at[0] - reach : at[0] + reach] = 0


def _scratch(tile: Pixels, at: Point) -> None:
    reach = len(tile) // 3
    cv2.line(tile, (at[0] - reach // 8, at[1] - reach), (at[0] + reach // 8, at[1] + reach), 255, 5)


GROSS: dict[str, Callable[[Pixels, Point], None]] = {"hole": _hole, "black patch": _patch, "bright scratch": _scratch}


def good_tiles(recipe: Recipe) -> list[Pixels]:
    """A recipe of format 1 has only one, which is turned four ways."""
    if GOOD_TILES in recipe.manifest.checksums:
        return [tile for _, tile in sorted(recipe.arrays(GOOD_TILES).items())]
    tile = recipe.arrays(REFERENCE)["good"]
    return [tile[::down, ::across].copy() for down, across in product((1, -1), repeat=2)]


def _alarms(inspector: Inspector, tile: Pixels) -> bool:
    if inspector.recipe.manifest.settings.min_area_px or (inspector.kinds and inspector.kinds.spec.harmless):
        return inspector.inspect(tile).verdict is not Verdict.OK
    # Otherwise the outline decides nothing, and it takes half as long again.
    plan = inspector.plan(Frame(tile))
    scores = (inspector.spots(inspector.score([one])[0], one).max() / inspector.thresholds.frame for one in plan.tiles)
    return bool(plan.objections) or any(score > THRESHOLD for score in scores)


def _found(inspector: Inspector, tiles: Sequence[Pixels], paint: Callable[[Pixels, Point], None]) -> float:
    found = 0
    for number, tile in enumerate(tiles):
        painted, (down, across) = tile.copy(), np.random.default_rng(number).uniform(0.35, 0.65, 2) * tile.shape
        paint(painted, (int(across), int(down)))
        found += _alarms(inspector, painted)
    return found / len(tiles)


def _mark(size_px: int, contrast: float) -> Callable[[Pixels, Point], None]:
    def paint(tile: Pixels, at: Point) -> None:
        inside = cv2.circle(np.zeros_like(tile), at, size_px // 2, 1, cv2.FILLED) > 0
        tile[inside] = np.minimum(tile[inside] * (1 + contrast if sum(at) % 2 else 1 - contrast), 255)

    return paint


def _advice(recipe: Recipe, taught: bool) -> str:
    rate, frames = recipe.manifest.settings.false_alarm_rate, len(recipe.good_scores())
    causes = {
        "a frame that was taught as good holds a defect: leave it out": taught,
        "a harmless kind is too like such defects": bool(recipe.manifest.kinds and recipe.manifest.kinds.harmless),
        "--min-area-px is larger than such defects": recipe.manifest.settings.min_area_px > 0,
        f"a rate of {rate:g} is too strict for {frames} good frames: allow more, or count it with "
        "`teach --calibrate` on thousands": rate < DEFAULT_RATE,
        f"{frames} good frames are too few to place the threshold: fit on 60 or more": frames < FEW_FRAMES,
    }
    likely = [cause for cause, applies in causes.items() if applies]
    return "; or ".join(likely or ["the good frames hold defects as strong as these: take those out"])


def check_sight(
    recipe: Recipe, threads: int | None, *, taught: bool = False, refuse: bool = True
) -> tuple[Finds, Inspector]:
    """Every precision must pass its self-test and see gross defects. The rest is measured by the inspector returned."""
    tiles, precisions = good_tiles(recipe), recipe.manifest.thresholds
    for precision in sorted(precisions, key=lambda one: fastest_on_cpu([one]) == fastest_on_cpu(precisions)):
        inspector = Inspector(recipe, fastest_on_cpu([precision]), threads=threads)
        gross = {name: _found(inspector, tiles, paint) for name, paint in GROSS.items()}
        if refuse and sum(1 - share for share in gross.values()) * len(tiles) > MAX_GROSS_MISSED + 0.5:
            missed = ", ".join(
                f"a {name} in {round((1 - share) * len(tiles))} of {len(tiles)} tiles"
                for name, share in gross.items()
                if share < 1
            )
            raise InputError(
                f"the recipe was not written, since it would miss {missed}. Likely, {_advice(recipe, taught)}"
            )
    marks = [
        {"size_px": size_px, "contrast": contrast, "found": _found(inspector, tiles, _mark(size_px, contrast))}
        for size_px, contrast in product(SIZES_PX, CONTRASTS)
    ]
    return Finds(tiles=len(tiles), gross=gross, marks=marks), inspector
