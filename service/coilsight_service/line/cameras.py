"""Watches each camera across its frames, for what no single frame can show."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from coilsight.frames.frame import Frame
from coilsight.inspection.decision import Objection
from coilsight.inspection.defects import Findings
from coilsight.inspection.exposure import Exposure
from coilsight.inspection.inspector import Inspector, Plan
from coilsight_service.line.fingerprints import pixels_hash

MAX_CAMERAS = 256  # the longest silent is forgotten
MAX_LABELLED = 32  # the most recent ones have metrics
WINDOW_FRAMES = 200
QUANTILES = (0.5, 0.9, 0.99)
FROZEN_WITHIN = 64  # frames: more than a grabber has buffers to cycle through

FROZEN = Objection("the camera is frozen: it has sent this picture before, for other strip", voids_defects=True)


def _place(frame: Frame) -> object:
    """The same for a frame that is sent again, and for one from a line at rest."""
    if frame.position_m is not None:
        return frame.coil_id, frame.pass_no, frame.position_m
    return frame.coil_id, frame.pass_no, frame.frame_id, pixels_hash(frame.pixels)


@dataclass
class Camera:
    usual: Exposure
    usual_scores: tuple[float, ...]
    exposures: deque[Exposure] = field(default_factory=lambda: deque(maxlen=WINDOW_FRAMES))
    scores: deque[float] = field(default_factory=lambda: deque(maxlen=WINDOW_FRAMES))
    repeats: int = 0
    # The latest pictures, each with the place that it first came for.
    pictures: OrderedDict[int, object] = field(default_factory=OrderedDict)

    def is_frozen(self, picture: int, place: object) -> bool:
        frozen = self.pictures.setdefault(picture, place) != place
        self.pictures.move_to_end(picture)
        if len(self.pictures) > FROZEN_WITHIN:
            self.pictures.popitem(last=False)
        self.repeats += frozen
        return frozen

    def health(self) -> dict[str, tuple[float, float]]:
        """Measure: (the median of the latest frames, that of the recipe's good frames)."""
        recent = [vars(exposure) for exposure in self.exposures]
        return {
            name: (float(np.median([one[name] for one in recent])), usual)
            for name, usual in vars(self.usual).items()
            if recent
        }


class Cameras:
    """Follows frames that name their camera or their position. It reports drift, and never adapts to it."""

    def __init__(self) -> None:
        self._cameras: OrderedDict[str, Camera] = OrderedDict()
        self._lock = threading.Lock()

    def review(self, inspector: Inspector, plan: Plan, found: Findings | None, picture: int | None) -> list[Objection]:
        """What speaks against this frame, given its camera's earlier ones. Without a `picture`, nothing can."""
        frame = plan.frame
        if (frame.camera is None and frame.position_m is None) or plan.strip.beside:
            return []
        place = None if picture is None else _place(frame)
        with self._lock:
            camera = self._camera("/".join(filter(None, (frame.side, frame.camera or "unnamed"))), inspector)
            camera.exposures.extend(plan.exposures)
            if picture is not None and camera.is_frozen(picture, place):
                return [FROZEN]
            if found and (found.count or not plan.objections):
                camera.scores.append(found.score)
        return []

    def _camera(self, name: str, inspector: Inspector) -> Camera:
        usual = inspector.recipe.manifest.exposure.usual
        camera = self._cameras.get(name)
        if camera is None or camera.usual is not usual:
            scores = tuple(np.quantile(inspector.good_scores, QUANTILES))
            camera = self._cameras[name] = camera or Camera(usual, scores)
            camera.usual, camera.usual_scores = usual, scores
            camera.exposures.clear()
            camera.scores.clear()
        self._cameras.move_to_end(name)
        if len(self._cameras) > MAX_CAMERAS:
            self._cameras.popitem(last=False)
        return camera

    def snapshot(self) -> dict[str, Camera]:
        with self._lock:
            latest = list(self._cameras.items())[-MAX_LABELLED:]
            return {
                name: replace(one, exposures=one.exposures.copy(), scores=one.scores.copy()) for name, one in latest
            }

    def collect(self) -> Iterator[Metric]:
        """`source` tells a camera's latest frames from what its recipe saw in `fit`."""
        families: dict[str, Any] = {
            name: GaugeMetricFamily(f"coilsight_camera_{name}", f"Median {name}.", labels=["camera", "source"])
            for name in Exposure.__annotations__
        }
        scores = GaugeMetricFamily(
            "coilsight_camera_score", "Score quantiles.", labels=["camera", "source", "quantile"]
        )
        repeats = CounterMetricFamily("coilsight_camera_repeats", "Frames from a frozen camera.", labels=["camera"])
        for name, camera in self.snapshot().items():
            repeats.add_metric([name], camera.repeats)
            for measure, values in camera.health().items():
                for source, value in zip(("camera", "recipe"), values, strict=True):
                    families[measure].add_metric([name, source], value)
            recent = np.quantile(camera.scores, QUANTILES) if camera.scores else ()
            for source, quantiles in (("camera", recent), ("recipe", camera.usual_scores)):
                for quantile, value in zip(QUANTILES, quantiles, strict=False):
                    scores.add_metric([name, source, str(quantile)], value)
        yield from (*families.values(), scores, repeats)
