"""From a frame to its result. The library, the commands and the server all come through here."""

import logging
import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import cv2
import numpy as np

from coilsight.cpus import usable_cpus
from coilsight.engines import BankSearch, Outputs, default_engine, engine_kind, start_engine
from coilsight.engines.self_test import self_test
from coilsight.frames.frame import Frame, FrameLike, as_frame, origin_of
from coilsight.frames.pixels import MAX_PIXELS, Pixels, check_size
from coilsight.inspection.decision import Objection, decide
from coilsight.inspection.defects import Findings, outline
from coilsight.inspection.exposure import Exposure
from coilsight.inspection.millimetres import Scale
from coilsight.inspection.result import THRESHOLD, Result, Verdict
from coilsight.inspection.strip import Strip, find_strip
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE, Map, Tiling
from coilsight.recipes.recipe import Recipe

log = logging.getLogger(__name__)

NO_STRIP = Objection("the frame shows no strip, outside the columns that the recipe ignores")
NOT_FINITE = Objection("the score is not finite: the engine or its device is at fault", voids_defects=True)


@dataclass(frozen=True)
class Plan:
    """A frame made ready for the engine. With an objection, some or all of its tiles are left out."""

    frame: Frame
    strip: Strip
    tiling: Tiling
    tiles: list[Pixels]
    exposures: list[Exposure]
    objections: tuple[Objection, ...]


@dataclass(frozen=True)
class Located:
    """What the engine's outputs show. Nothing has been decided yet."""

    found: Findings | None = None  # None where nothing could be scored
    anomaly_map: Map | None = None
    objections: tuple[Objection, ...] = ()


class Inspector:
    """Plans, locates, then decides. It keeps no state between frames, and may be used from several threads."""

    def __init__(
        self, recipe: Recipe, engine: str | None = None, bank: BankSearch = "graph", threads: int | None = None
    ) -> None:
        self.recipe, self.engine_name = recipe, engine or default_engine(recipe)
        self._name, manifest = recipe.name, recipe.manifest
        self.scale = Scale(manifest.settings.mm_per_px_along, manifest.settings.mm_per_px_across)
        self.engine = start_engine(self.engine_name, recipe, bank, threads or usable_cpus())
        precision = engine_kind(self.engine_name).precision
        self.thresholds, self.good_scores = manifest.thresholds[precision], recipe.good_scores(precision)
        self_test(self.engine, self.engine_name, recipe)
        log.info("recipe %s (%s) passed its self-test on the %s engine", recipe.name, recipe.version, self.engine_name)

    @classmethod
    def load(
        cls,
        folder: str | PathLike[str],
        *,
        engine: str | None = None,
        bank: BankSearch = "graph",
        threads: int | None = None,
    ) -> Self:
        return cls(Recipe.load(folder), engine, bank, threads)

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
        outputs = [one for at in range(0, len(plan.tiles), size) for one in self.engine.run(plan.tiles[at : at + size])]
        scored = time.monotonic()
        result = self.conclude(plan, self.locate(plan, outputs, max_defects=max_defects, with_map=with_map))
        ended = time.monotonic()
        result.note_times(
            decode=planned - started, engine=scored - planned, defects=ended - scored, total=ended - started
        )
        return result

    def plan(self, frame: Frame) -> Plan:
        manifest = self.recipe.manifest
        strip = find_strip(frame.pixels, manifest.min_background_px, manifest.settings.ignore_columns)
        tiling = Tiling.of(frame.pixels.shape, manifest.tile, strip.columns)
        windows = tiling.windows(frame.pixels)
        # Tile by tile, because the networks see each tile at unit brightness, and so would miss one that is dark.
        exposures = [Exposure.measure(window) for window in windows]
        objections, judged = [] if windows else [NO_STRIP], []
        for (y, x), exposure in zip(tiling.places, exposures, strict=True):
            if fault := manifest.exposure.objection(exposure):
                part = "the frame" if len(windows) == 1 else f"the tile at x={x.start}, y={y.start}"
                objections.append(Objection(f"{part} is {fault}"))
            else:
                judged.append((y, x))
        if objections:
            # A hole or a weld can darken some tiles, and the rest may show it. With most off, the camera is at fault.
            tiling = tiling.only(judged if 2 * len(judged) > len(windows) else [])
            windows = tiling.windows(frame.pixels)
        return Plan(frame, strip, tiling, windows, exposures, tuple(objections))

    def may_alarm(self, outputs: Iterable[Outputs]) -> bool:
        """Where this is false, `locate` has nothing to outline."""
        return not all(one["spots"].max() <= self.thresholds.frame for one in outputs)

    def locate(
        self, plan: Plan, outputs: Sequence[Outputs], *, max_defects: int | None = None, with_map: bool = False
    ) -> Located:
        """`outputs` are the engine's, for the plan's tiles."""
        if not plan.tiles:
            return Located()
        manifest, shape = self.recipe.manifest, plan.frame.pixels.shape
        allowed = [manifest.cuts.apply(one["spots"], tile.shape) for one, tile in zip(outputs, plan.tiles, strict=True)]
        spots = plan.tiling.stitch(allowed, SPOT_STRIDE)
        peak = float(spots.max())
        if not math.isfinite(peak + float(spots.min())):
            return Located(objections=(NOT_FINITE,))

        found = Findings(peak / self.thresholds.frame, np.zeros(shape, bool))
        if found.score <= THRESHOLD and not with_map:
            return Located(found)
        coarse, level = plan.tiling.stitch([one["map"] for one in outputs], MAP_STRIDE), self.thresholds.pixel
        if found.score > THRESHOLD:
            scores = spots / np.float64(self.thresholds.frame)
            found = outline(scores, coarse, level, shape, manifest.settings.min_area_px, max_defects)
        return Located(found, _full_size(coarse / level, shape) if with_map else None)

    def conclude(self, plan: Plan, located: Located, objections: Sequence[Objection] = ()) -> Result:
        """`objections` are those that no single frame can show, such as a frozen camera."""
        frame, found = plan.frame, located.found
        verdict, reason = decide(found, (*plan.objections, *located.objections, *objections))
        judgement: dict[str, Any] = {}
        if found and verdict is not Verdict.UNDECIDED:
            judgement = {
                "score": found.score,
                "defects": tuple(self.scale.place(frame, defect) for defect in found.defects),
                "defect_count": found.count,
                "mask": found.mask,
                "inspected_fraction": plan.tiling.covered_fraction,
                "anomaly_map": located.anomaly_map,
            }
        return Result(
            verdict=verdict,
            reason=reason,
            height=frame.pixels.shape[0],
            width=frame.pixels.shape[1],
            edge_left_px=plan.strip.left,
            edge_right_px=plan.strip.right,
            edge_left_mm=self.scale.offset_mm(frame, plan.strip.left),
            edge_right_mm=self.scale.offset_mm(frame, plan.strip.right),
            recipe=self._name,
            recipe_version=self.recipe.version,
            **origin_of(frame),
            **judgement,
        )


def _full_size(coarse: Map, shape: tuple[int, ...]) -> Map:
    return np.asarray(cv2.resize(coarse, None, fx=MAP_STRIDE, fy=MAP_STRIDE)[: shape[0], : shape[1]], np.float32)
