"""From a frame to its result. The library, the commands and the server all come through here."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Self

import cv2
import numpy as np

from coilsight.engines import BankSearch, TileScores, default_engine, start_engine
from coilsight.engines.self_test import self_test
from coilsight.frames.frame import Frame, FrameLike, as_frame, origin_of
from coilsight.frames.pixels import MAX_PIXELS, Pixels, check_size
from coilsight.inspection.defects import Findings, outline
from coilsight.inspection.exposure import Exposure
from coilsight.inspection.millimetres import Scale
from coilsight.inspection.result import THRESHOLD, Result, Verdict
from coilsight.inspection.strip import Strip, find_strip
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE, Map, Tiling
from coilsight.recipes.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """A frame made ready. With an objection it cannot be `ok`, and some or all of its tiles are left out."""

    frame: Frame
    strip: Strip
    tiling: Tiling
    tiles: list[Pixels]
    exposures: list[Exposure]
    objection: str | None


class Inspector:
    """Keeps no state between frames, and may be used from several threads."""

    def __init__(self, recipe: Recipe, engine: str | None = None, bank: BankSearch = "graph") -> None:
        self.recipe, self.engine_name = recipe, engine or default_engine()
        self._name = recipe.name
        self.scale = Scale(recipe.manifest.settings.mm_per_px_along, recipe.manifest.settings.mm_per_px_across)
        self.good_scores = recipe.good_scores()
        self.engine = start_engine(self.engine_name, recipe, bank)
        self_test(self.engine, self.engine_name, recipe)
        log.info("recipe %s (%s) passed its self-test on the %s engine", recipe.name, recipe.version, self.engine_name)

    @classmethod
    def load(cls, folder: str | PathLike[str], *, engine: str | None = None, bank: BankSearch = "graph") -> Self:
        return cls(Recipe.load(folder), engine, bank)

    def inspect(
        self, frame: FrameLike, *, bit_depth: int | None = None, max_defects: int | None = None, with_map: bool = False
    ) -> Result:
        """Takes a path, an array (gray, RGB or RGBA; 8 or 16 bits) or a `Frame`."""
        started = time.monotonic()
        frame = as_frame(frame, bit_depth)
        check_size(frame.pixels.shape[1], frame.pixels.shape[0], MAX_PIXELS)
        plan = self.plan(frame)
        planned = time.monotonic()
        size = self.engine.max_batch
        scores = [one for at in range(0, len(plan.tiles), size) for one in self.engine.run(plan.tiles[at : at + size])]
        scored = time.monotonic()
        result = self.conclude(plan, scores, max_defects=max_defects, with_map=with_map)
        ended = time.monotonic()
        result.note_times(
            decode=planned - started, engine=scored - planned, defects=ended - scored, total=ended - started
        )
        return result

    def plan(self, frame: Frame) -> Plan:
        manifest = self.recipe.manifest
        strip = find_strip(frame.pixels, manifest.min_background_px, manifest.settings.ignore_columns)
        tiling = Tiling(frame.pixels.shape, manifest.tile, strip.columns)
        windows = tiling.windows(frame.pixels)
        # Tile by tile, because the networks see each tile at unit brightness, and so would miss one that is dark.
        exposures = [Exposure.measure(window) for window in windows]
        objection = None if windows else "the frame shows no strip, outside the columns that the recipe ignores"
        judged = []
        for (y, x), exposure in zip(tiling.places, exposures, strict=True):
            if fault := manifest.exposure.objection(exposure):
                part = "the frame" if len(windows) == 1 else f"the tile at x={x.start}, y={y.start}"
                objection = objection or f"{part} is {fault}"
            else:
                judged.append((y, x))
        # A hole or a weld can darken some tiles, and the rest may show it. With most off, the camera is at fault.
        tiling = tiling.only(judged if 2 * len(judged) > len(windows) else [])
        return Plan(frame, strip, tiling, tiling.windows(frame.pixels), exposures, objection)

    def conclude(
        self, plan: Plan, scores: Sequence[TileScores], *, max_defects: int | None = None, with_map: bool = False
    ) -> Result:
        manifest, shape = self.recipe.manifest, plan.frame.pixels.shape
        undecided = Result(
            reason=plan.objection,
            height=shape[0],
            width=shape[1],
            edge_left_px=plan.strip.left,
            edge_right_px=plan.strip.right,
            edge_left_mm=self.scale.offset_mm(plan.frame, plan.strip.left),
            edge_right_mm=self.scale.offset_mm(plan.frame, plan.strip.right),
            recipe=self._name,
            recipe_version=manifest.version,
            **origin_of(plan.frame),
        )
        if not plan.tiles:
            return undecided
        allowed = [manifest.cuts.apply(one.spots, tile.shape) for one, tile in zip(scores, plan.tiles, strict=True)]
        spots = plan.tiling.stitch(allowed, SPOT_STRIDE) / np.float32(manifest.thresholds.frame)
        if not np.isfinite(spots).all():
            return replace(undecided, reason="the score is not finite: the engine or its device is at fault")

        found, anomaly_map = Findings(float(spots.max()), np.zeros(shape, bool)), None
        if found.score > THRESHOLD or with_map:
            coarse = plan.tiling.stitch([tile.fetch_map() for tile in scores], MAP_STRIDE)
            coarse /= manifest.thresholds.pixel
            if found.score > THRESHOLD:
                found = outline(spots, coarse, shape, manifest.settings.min_area_px, max_defects)
            if with_map:
                anomaly_map = _full_size(coarse, shape)
        if plan.objection and not found.count:
            return undecided
        return replace(
            undecided,
            reason=None,
            verdict=Verdict.DEFECT if found.count else Verdict.OK,
            score=found.score,
            defects=tuple(self.scale.place(plan.frame, defect) for defect in found.defects),
            defect_count=found.count,
            mask=found.mask,
            inspected_fraction=plan.tiling.covered_fraction(),
            anomaly_map=anomaly_map,
        )


def _full_size(coarse: Map, shape: tuple[int, ...]) -> Map:
    return np.asarray(cv2.resize(coarse, None, fx=MAP_STRIDE, fy=MAP_STRIDE)[: shape[0], : shape[1]], np.float32)
