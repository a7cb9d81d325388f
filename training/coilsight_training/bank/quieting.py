"""Teaches a mark as good, by adding its patches to the bank."""

import io
import logging
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coilsight.engines.cpu_engine import CpuEngine
from coilsight.errors import InputError
from coilsight.frames.frame import Frame, read_file
from coilsight.frames.marked import Marked
from coilsight.frames.pixels import Pixels, digest
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.masks import Mask
from coilsight.inspection.tiling import spots_on_strip
from coilsight_training.examples.datasets import GOOD
from coilsight_training.examples.keeping import Kept

log = logging.getLogger("coilsight")

MARGIN = 0.9  # a taught tile must end this far below the threshold, so that it is quiet on other machines too
MAX_ROUNDS = 4  # each round adds a ring of patches, and a mark that needs more is no blemish
AROUND = np.ones((3, 3), np.uint8)  # a spot's score draws on the patches beside its own
AROUND_OUTLINE = np.ones((5, 5), np.uint8)  # in spots: those that alarm may lie just beside a defect's outline
OUTLINE_REDNESS = 100  # by how much red exceeds green in a drawn outline; steel never has that
MAX_LIFTED = 1.5  # in thresholds: what new examples lift further than this is more than a false alarm's surroundings


def _check_unmarked(path: Path) -> None:
    if (data := read_file(path)).startswith((b"\xff\xd8", b"\x89PNG")):
        picture = Image.open(io.BytesIO(data))
        if picture.mode == "RGB":
            redness = np.asarray(picture, np.int16) @ np.array([1, -1, 0], np.int16)
            if redness.max() > OUTLINE_REDNESS and abs(np.median(redness)) < 2:
                raise InputError(
                    f"{path} has a red outline drawn on it: teach the camera's own frame, not a crop or overlay"
                )


def _teach_tile(inspector: Inspector, engine: CpuEngine, tile: Pixels, within: Mask | bool = True) -> bool:
    """Adds only the patches at and around the spots that alarm `within`, so that the rest teaches nothing."""
    grid, threshold = inspector.recipe.manifest.grid, inspector.thresholds.frame
    known, on_strip = np.zeros(grid, bool), spots_on_strip(tile.shape)
    for turn in range(MAX_ROUNDS + 1):
        (outputs,) = engine.run([tile], ("spots", "features"))
        spots = inspector.spots(outputs, tile)
        own = spots[on_strip] * within
        if own.max() <= MARGIN * threshold or turn == MAX_ROUNDS:
            break
        hot = np.zeros_like(spots)
        hot[on_strip] = own > MARGIN * threshold
        patches = cv2.resize(hot, grid[::-1], interpolation=cv2.INTER_AREA) > 0
        wanted = cv2.dilate((patches | known).astype(np.uint8), AROUND) > 0
        engine.use_bank(np.concatenate([engine.bank, outputs["features"][(wanted & ~known).ravel()]]))
        known = wanted
    return bool(own.max() <= threshold)


def teach_false_alarm(inspector: Inspector, before: Inspector, engine: CpuEngine, mark: Marked, limit: float) -> None:
    """One that cannot be taught is named and passed over, so that it keeps no other review from being learnt."""
    within = cv2.dilate(Kept.of(GOOD, mark.tile, mark.mask()).spots.view(np.uint8), AROUND_OUTLINE) > 0
    outputs, rows, on_strip = inspector.score([mark.tile])[0], engine.bank, spots_on_strip(mark.tile.shape)
    spots, earlier = (one.spots(outputs, mark.tile)[on_strip] / one.thresholds.frame for one in (inspector, before))
    # Examples that are taught along with it can lift the blemishes around it just over the threshold.
    alarmed = cv2.dilate((earlier > 1).view(np.uint8), AROUND_OUTLINE) > 0
    within |= ~alarmed & (spots <= MAX_LIFTED) & (inspector.kinds is not before.kinds) & (spots > earlier)
    if (spots * within).max() * inspector.thresholds.frame > limit:
        why = "it scores as a plain defect does. If it does no harm, give it a kind, and make that --harmless"
    elif _teach_tile(inspector, engine, mark.tile, within):
        return
    else:
        engine.use_bank(rows)
        why = "it would still alarm. Fit a new recipe with such frames among the good ones"
    log.warning("Defect %d was not taught as good (%s), since %s.", mark.defect, inspector.precision, why)


def teach_frame(inspector: Inspector, engine: CpuEngine, path: Path, limit: float, bit_depth: int | None) -> str:
    """Returns the frame's digest."""
    frame = Frame.read(path, bit_depth=bit_depth)
    _check_unmarked(path)
    plan = inspector.plan(frame)
    # Darkness beside the strip is no obstacle: the line may have declared it, and only the lit part is taught.
    if obstacles := [one.reason for one in plan.objections if one not in plan.strip.objections or not plan.tiles]:
        raise InputError(f"{path} cannot be taught, since {obstacles[0]}. For new conditions, fit a new recipe")
    if plan.strip.torn:
        raise InputError(f"{path} cannot be taught, since its edge is torn: see --edge-depth-px")
    for outputs, tile in zip(inspector.score(plan.tiles), plan.tiles, strict=True):
        if inspector.spots(outputs, tile)[spots_on_strip(tile.shape)].max() > limit:
            raise InputError(
                f"{path} scores as a plain defect does, and teaching it would blind the recipe to such defects. "
                "If the mark does no harm, teach it with --examples and --harmless, or fit again with such frames"
            )
    if not all(_teach_tile(inspector, engine, tile) for tile in plan.tiles):
        raise InputError(f"{path} would still alarm: fit a new recipe with it among the good frames")
    return digest(frame.pixels)
