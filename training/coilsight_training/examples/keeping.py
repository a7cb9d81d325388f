"""The examples that a recipe keeps, so that each `teach` learns from all that it was ever given."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import safetensors.numpy

from coilsight.frames.frame import Frame
from coilsight.frames.pixels import Pixels, digest
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.masks import Mask
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE, cells, spots_on_strip
from coilsight.recipes.recipe import EXAMPLES, Recipe
from coilsight_training.examples.finding import Example
from coilsight_training.progress import track

log = logging.getLogger("coilsight")


@dataclass(frozen=True)
class Kept:
    kind: str
    tile: Pixels
    cells: Mask  # of the map, that the defect lies in; all of them where nobody said

    @classmethod
    def of(cls, kind: str, tile: Pixels, mask: Mask) -> "Kept":
        return cls(kind, tile, _coarser(mask, MAP_STRIDE))

    @cached_property
    def spots(self) -> Mask:
        return _coarser(self.cells, SPOT_STRIDE // MAP_STRIDE)

    @property
    def key(self) -> tuple[str, str]:
        return digest(self.tile), digest(self.spots.view(np.uint8))


def _coarser(mask: Mask, stride: int) -> Mask:
    rows, columns = np.nonzero(mask)
    coarse = np.zeros([cells(side, stride) for side in mask.shape], bool)
    coarse[rows // stride, columns // stride] = True
    return coarse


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
            yield Kept.of(kind, plan.tiles[best].copy(), parts[best].view(bool))


def read_kept(recipe: Recipe) -> list[Kept]:
    if EXAMPLES not in recipe.manifest.checksums:
        return []
    arrays = recipe.arrays(EXAMPLES)
    return [
        Kept(
            arrays[f"{at}.kind"].tobytes().decode(),
            cv2.imdecode(arrays[f"{at}.png"], cv2.IMREAD_GRAYSCALE),
            cv2.imdecode(arrays[f"{at}.cells"], cv2.IMREAD_GRAYSCALE) > 0,
        )
        for at in range(len(arrays) // 3)
    ]


def kept_file(kept: Sequence[Kept]) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    for at, one in enumerate(kept):
        own = {
            "kind": np.frombuffer(one.kind.encode(), np.uint8),
            "png": cv2.imencode(".png", one.tile)[1],
            "cells": cv2.imencode(".png", one.cells.view(np.uint8))[1],
        }
        arrays |= {f"{at}.{name}": array for name, array in own.items()}
    return safetensors.numpy.save(arrays)
