"""From a frame to its result. The library, the commands and the server all come through here."""

import logging
import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import cv2
import numpy as np

from coilsight.cpus import usable_cpus
from coilsight.engines import SCORES, BankSearch, Output, Outputs, default_engine, engine_kind, start_engine
from coilsight.engines.self_test import self_test
from coilsight.frames.frame import Frame, FrameLike, as_frame, origin_of
from coilsight.frames.pixels import MAX_PIXELS, Pixels, check_size
from coilsight.inspection.decision import Objection, decide
from coilsight.inspection.defects import Findings, outline
from coilsight.inspection.exposure import BRIGHTNESS_MARGIN, Exposure
from coilsight.inspection.kinds import Kinds
from coilsight.inspection.millimetres import Scale
from coilsight.inspection.naming import Tile, name_defects
from coilsight.inspection.result import THRESHOLD, Result, Verdict
from coilsight.inspection.straightening import Strip
from coilsight.inspection.strip import Margin, Surroundings, find_strip
from coilsight.inspection.tiling import MAP_STRIDE, SPOT_STRIDE, Map, Tiling
from coilsight.recipes.recipe import KINDS, Recipe

log = logging.getLogger(__name__)

# Strip that is steered keeps within about 10 mm of its line, and a coil's true width is a few more than its stated one.
WANDER_MM = 25.0
Area = tuple[range, range]  # rows and columns

NO_STRIP = Objection("the frame shows no strip, outside the columns that the recipe ignores")
NOT_FINITE = Objection("the score is not finite: the engine or its device is at fault", voids_defects=True)


@dataclass(frozen=True)
class Plan:
    """A frame made ready for the engine. With an objection, some or all of its tiles are left out."""

    frame: Frame
    scale: Scale
    margins: tuple[Margin, Margin]
    ignored: Sequence[tuple[int, int]]
    strip: Strip
    tiling: Tiling
    tiles: list[Pixels]
    exposures: list[Exposure]
    objections: tuple[Objection, ...]

    @cached_property
    def areas(self) -> list[Area]:
        """The frame's own strip that has been looked at."""
        if not self.objections:
            return [(range(len(self.frame.pixels)), part) for part in self.strip.seen]
        areas = []
        for y, x in self.tiling.places:
            shown, seen = next(
                pair for pair in zip(self.strip.columns, self.strip.seen, strict=True) if x.start in pair[0]
            )
            start = seen.start if x.owned_from == shown.start else x.owned_from
            areas.append(
                (range(y.owned_from, y.owned_to), range(start, seen.stop if x.owned_to == shown.stop else x.owned_to))
            )
        return areas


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
        settings, exposure = manifest.settings, manifest.exposure
        self._scales = [Scale(settings.mm_per_px_along, settings.mm_per_px_across, turned) for turned in (False, True)]
        self._learnt = Margin(manifest.background_px[0]), Margin(manifest.background_px[1])
        self._surroundings = Surroundings(
            settings.ignore_columns,
            manifest.min_background_px,
            settings.edge_depth_px,
            darkest=exposure.low.brightness / BRIGHTNESS_MARGIN,
            usual=exposure.usual.brightness,
        )
        self.engine = start_engine(self.engine_name, recipe, bank, threads or usable_cpus())
        self.precision = precision = engine_kind(self.engine_name).precision
        self.kinds = (
            Kinds(manifest.kinds, recipe.arrays(KINDS), manifest.tile, manifest.grid) if manifest.kinds else None
        )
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
        self,
        frame: FrameLike,
        *,
        bit_depth: int | None = None,
        max_defects: int | None = None,
        with_map: bool = False,
        wander_mm: float = WANDER_MM,
    ) -> Result:
        """Takes a path, an array (gray, RGB or RGBA; 8 or 16 bits) or a `Frame`."""
        started = time.monotonic()
        frame = as_frame(frame, bit_depth)
        check_size(frame.pixels.shape[1], frame.pixels.shape[0], MAX_PIXELS)
        plan = self.plan(frame, wander_mm)
        planned = time.monotonic()
        outputs = self.score(plan.tiles)
        scored = time.monotonic()
        result = self.conclude(plan, self.locate(plan, outputs, max_defects=max_defects, with_map=with_map))
        ended = time.monotonic()
        result.note_times(
            decode=planned - started, engine=scored - planned, defects=ended - scored, total=ended - started
        )
        return result

    def margins(self, frame: Frame, wander_mm: float, mirrored: bool) -> tuple[Margin, Margin]:
        """What the line says of the frame's left and right, or where it says nothing, what the good frames showed."""
        if frame.strip_from_mm is None and frame.strip_to_mm is None:
            return self._learnt
        scale = self._scales[mirrored]
        wander_px = wander_mm / (scale.across or 1)
        left, right = (
            learnt if declared is None else Margin(declared + wander_px, declared - wander_px, declared=True)
            for declared, learnt in zip(scale.declared_px(frame), self._learnt, strict=True)
        )
        return left, right

    def plan(self, frame: Frame, wander_mm: float = WANDER_MM, mirrored: bool = False) -> Plan:
        manifest, margins = self.recipe.manifest, self.margins(frame, wander_mm, mirrored)
        strip = find_strip(frame.pixels, margins, self._surroundings)
        tiling = Tiling.of(frame.pixels.shape, manifest.tile, strip.rows, strip.columns)
        windows = tiling.windows(strip.pixels)
        # Tile by tile, because the networks see each tile at unit brightness, and so would miss one that is dark.
        exposures = [Exposure.measure(window) for window in windows]
        objections, judged = list(strip.objections or (() if windows or strip.beside else [NO_STRIP])), []
        for (y, x), exposure in zip(tiling.places, exposures, strict=True):
            if fault := manifest.exposure.objection(exposure):
                part = "the frame" if len(windows) == 1 else f"the tile at x={x.start}, y={y.start}"
                objections.append(Objection(f"{part} is {fault}"))
            else:
                judged.append((y, x))
        if len(judged) < len(windows):
            # A hole or a weld can darken some tiles, and the rest may show it. With most off, the camera is at fault.
            tiling = tiling.only(judged if 2 * len(judged) > len(windows) else [])
            windows = tiling.windows(strip.pixels)
        return Plan(
            frame,
            self._scales[mirrored],
            margins,
            self._surroundings.ignored,
            strip,
            tiling,
            windows,
            exposures,
            tuple(objections),
        )

    @property
    def outputs(self) -> tuple[Output, ...]:
        """What the engine is asked for."""
        return (*SCORES, "features") if self.kinds else SCORES

    def score(self, tiles: Sequence[Pixels]) -> list[Outputs]:
        size = self.engine.max_batch
        return [
            one for at in range(0, len(tiles), size) for one in self.engine.run(tiles[at : at + size], self.outputs)
        ]

    def spots(self, outputs: Outputs, tile: Pixels) -> Map:
        """A tile's scores, from the networks' own."""
        spots, growth = self.recipe.manifest.cuts.apply(outputs["spots"], tile.shape), self.thresholds.growth
        if self.kinds and growth:
            untaught = outputs["spots"] > growth.silenced
            spots = spots + np.float32(self.thresholds.finder_gain) * untaught * self.kinds.likeness(
                outputs["features"], spots.shape
            )
        return growth.apply(spots, tile) if growth else spots

    def _map(self, outputs: Outputs) -> Map:
        if not (self.kinds and self.kinds.spec.outline_gain):
            return outputs["map"]
        likeness = self.kinds.likeness(outputs["features"], outputs["map"].shape)
        return np.asarray(outputs["map"] + self.kinds.spec.outline_gain * likeness, np.float32)

    def may_alarm(self, plan: Plan, outputs: Iterable[Outputs]) -> bool:
        """Where this is false, `locate` very seldom has anything to outline."""
        calm = min(self.thresholds.frame, self.thresholds.growth.level if self.thresholds.growth else math.inf)
        return plan.strip.torn or not all(one["spots"].max() <= calm for one in outputs)

    def locate(
        self, plan: Plan, outputs: Sequence[Outputs], *, max_defects: int | None = None, with_map: bool = False
    ) -> Located:
        """`outputs` are the engine's, for the plan's tiles."""
        manifest, shape = self.recipe.manifest, plan.frame.pixels.shape
        if not plan.tiles and not plan.strip.beside:
            return Located()
        allowed = [self.spots(one, tile) for one, tile in zip(outputs, plan.tiles, strict=True)]
        spots = plan.tiling.stitch(allowed, SPOT_STRIDE)
        peak = float(spots.max())
        if not math.isfinite(peak + float(spots.min())):
            return Located(objections=(NOT_FINITE,))

        if plan.strip.torn or peak > self.thresholds.frame:
            spots = plan.strip.in_frame(spots, SPOT_STRIDE, self.thresholds.frame)
            peak = float(spots.max())

        found = Findings(peak / self.thresholds.frame, np.zeros(shape, bool))
        if found.score <= THRESHOLD and not with_map:
            return Located(found)
        coarse, level = plan.tiling.stitch(list(map(self._map, outputs)), MAP_STRIDE), self.thresholds.pixel
        coarse = plan.strip.in_frame(coarse, MAP_STRIDE, level)
        if found.score > THRESHOLD:
            scores = spots / np.float64(self.thresholds.frame)
            found = outline(
                scores, coarse, level, shape, manifest.settings.min_area_px, None if self.kinds else max_defects
            )
            if self.kinds:
                seen = zip(plan.tiling.places, plan.tiles, outputs, strict=True)
                tiles = [Tile(place, tile, one["spots"], one["features"]) for place, tile, one in seen]
                found = name_defects(found, scores.astype(np.float32), tiles, self.kinds, torn=plan.strip.torn)
                found = replace(found, defects=found.defects[:max_defects], harmless=found.harmless[:max_defects])
        return Located(found, _full_size(coarse / level, shape) if with_map else None)

    def conclude(self, plan: Plan, located: Located, objections: Sequence[Objection] = ()) -> Result:
        """`objections` are those that no single frame can show, such as a frozen camera."""
        frame, found = plan.frame, located.found
        verdict, reason = decide(found, (*plan.objections, *located.objections, *objections))
        judgement: dict[str, Any] = {}
        if found and verdict is not Verdict.UNDECIDED:
            judgement = {
                "score": found.score,
                "defects": tuple(plan.scale.place(frame, defect) for defect in found.defects),
                "harmless": tuple(plan.scale.place(frame, mark) for mark in found.harmless),
                "defect_count": found.count,
                "mask": found.mask,
                "inspected_fraction": sum(len(rows) * len(columns) for rows, columns in plan.areas) / frame.pixels.size,
                "anomaly_map": located.anomaly_map,
            }
        left, right = (
            side.column(frame.pixels.shape[1]) if side else None for side in (plan.strip.left, plan.strip.right)
        )
        return Result(
            verdict=verdict,
            reason=reason,
            height=frame.pixels.shape[0],
            width=frame.pixels.shape[1],
            edge_left_px=left,
            edge_right_px=right,
            edge_left_mm=plan.scale.offset_mm(frame, left),
            edge_right_mm=plan.scale.offset_mm(frame, right),
            recipe=self._name,
            recipe_version=self.recipe.version,
            **origin_of(frame),
            **judgement,
        )


def _full_size(coarse: Map, shape: tuple[int, ...]) -> Map:
    return np.asarray(cv2.resize(coarse, None, fx=MAP_STRIDE, fy=MAP_STRIDE)[: shape[0], : shape[1]], np.float32)
