"""The examples that a recipe keeps, so that each `teach` learns from all that it was ever given."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import safetensors.numpy

from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels, digest
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.masks import Mask
from coilsight.inspection.tiling import SPOT_STRIDE, spots_on_strip
from coilsight.recipes.recipe import EXAMPLES, Recipe
from coilsight_training.examples.finding import Example
from coilsight_training.progress import track

log = logging.getLogger("coilsight")


@dataclass(frozen=True)
class Kept:
    kind: str
    tile: Pixels
    spots: Mask  # those that the defect lies in; all of them where nobody said

    @property
    def key(self) -> tuple[str, str]:
        return digest(self.tile), digest(self.spots.view(np.uint8))


def in_spots(mask: Mask) -> Mask:
    rows, columns = np.nonzero(mask)
    spots = np.zeros([part.stop for part in spots_on_strip(mask.shape)], bool)
    spots[rows // SPOT_STRIDE, columns // SPOT_STRIDE] = True
    return spots


def cut_out(inspector: Inspector, examples: Sequence[Example], bit_depth: int | None) -> Iterator[Kept]:
    """For each defect, the tile that holds most of it."""
    for example in track(examples, "Reading examples"):
        frame = Frame.read(example.path, bit_depth=bit_depth)
        plan = inspector.plan(frame)
        for kind, mask in example.defects(frame.pixels.shape):
            parts = plan.tiling.windows((np.ones(frame.pixels.shape, bool) if mask is None else mask).view(np.uint8))
            if not any(part.any() for part in parts):
                why = plan.objections[0].reason if plan.objections else "its label lies beside the strip"
                log.warning("%s is passed over, since %s.", example.path, why)
                continue
            if mask is None and len(parts) > 1:
                sizes = [
                    float(one["spots"][spots_on_strip(tile.shape)].max())
                    for one, tile in zip(inspector.score(plan.tiles), plan.tiles, strict=True)
                ]
            else:
                sizes = [float(np.count_nonzero(part)) for part in parts]
            best = int(np.argmax(sizes))
            yield Kept(kind, plan.tiles[best].copy(), in_spots(parts[best].view(bool)))


def read_kept(recipe: Recipe) -> list[Kept]:
    if EXAMPLES not in recipe.manifest.checksums:
        return []
    arrays = recipe.arrays(EXAMPLES)
    return [
        Kept(
            arrays[f"{at}.kind"].tobytes().decode(),
            cv2.imdecode(arrays[f"{at}.png"], cv2.IMREAD_GRAYSCALE),
            arrays[f"{at}.spots"],
        )
        for at in range(len(arrays) // 3)
    ]


def kept_file(kept: Sequence[Kept]) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    for at, one in enumerate(kept):
        own = {
            "kind": np.frombuffer(one.kind.encode(), np.uint8),
            "png": cv2.imencode(".png", one.tile)[1],
            "spots": one.spots,
        }
        arrays |= {f"{at}.{name}": array for name, array in own.items()}
    return safetensors.numpy.save(arrays)
