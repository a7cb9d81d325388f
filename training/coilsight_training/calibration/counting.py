"""`teach --calibrate`: scores thousands of new good frames, one at a time, so that a strict rate can be counted."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coilsight.errors import InputError
from coilsight.frames.frame import Frame
from coilsight.frames.pixels import digest
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.tiling import SPOT_STRIDE
from coilsight.recipes.thresholds import FEW_FRAMES
from coilsight_training.progress import track

log = logging.getLogger("coilsight")

NAMED_FRAMES = 20


def score_new_frames(
    inspector: Inspector, paths: Sequence[Path], learnt: Collection[str], limit: float, bit_depth: int | None
) -> NDArray[np.float64]:
    """In the networks' units. A frame that scores over `limit` is taken for defective."""
    scores, seen, left_out = [], set(learnt), []
    for path in track(paths, f"Calibrating ({inspector.precision})"):
        frame = Frame.read(path, bit_depth=bit_depth)
        plan, key = inspector.plan(frame), digest(frame.pixels)
        if key in seen or not plan.tiles:
            left_out.append(f"{path}: it " + ("was learnt or given before" if key in seen else "cannot be judged"))
            continue
        seen.add(key)
        spots = [inspector.spots(one, tile) for one, tile in zip(inspector.score(plan.tiles), plan.tiles, strict=True)]
        if (score := float(plan.tiling.stitch(spots, SPOT_STRIDE).max())) <= limit:
            scores.append(score)
        else:
            left_out.append(f"{path}: it looks defective")
    for why in left_out[:NAMED_FRAMES]:
        log.warning("Left out %s.", why)
    if len(left_out) > NAMED_FRAMES:
        log.warning("Left out %d more.", len(left_out) - NAMED_FRAMES)
    if len(scores) < FEW_FRAMES:
        raise InputError(
            f"--calibrate needs {FEW_FRAMES} or more good frames that are new to the recipe, and found {len(scores)}"
        )
    return np.array(scores)
