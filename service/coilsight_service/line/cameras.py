"""Watches each camera across its frames, for what no single frame can show."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from coilsight.frames.pixels import Pixels
from coilsight.inspection.decision import Objection
from coilsight.inspection.defects import Findings
from coilsight.inspection.exposure import Exposure
from coilsight.inspection.inspector import Inspector, Plan

MAX_CAMERAS = 256  # the longest silent is forgotten
MAX_LABELLED = 32  # the most recent ones have metrics
WINDOW_FRAMES = 200
QUANTILES = (0.5, 0.9, 0.99)
EDGE_JUMP_PX = 48
WELD_SPAN = 0.8  # a defect across this much of the strip is taken for a weld
WELD_GRACE_FRAMES = 8  # frames in flight finish in any order

FROZEN = Objection("the camera is frozen: these are the same pixels as at another position", voids_defects=True)
EDGE_JUMPED = Objection("the strip's edge jumped, away from a weld: check for a failed lamp or a dark defect")

Edges = tuple[float, float]  # each from its own border of the frame


def _apart(a: Edges, b: Edges) -> float:
    return max(abs(a[0] - b[0]), abs(a[1] - b[1]))


@dataclass
class Camera:
    usual: Exposure
    usual_scores: tuple[float, ...]
    exposures: deque[Exposure] = field(default_factory=lambda: deque(maxlen=WINDOW_FRAMES))
    scores: deque[float] = field(default_factory=lambda: deque(maxlen=WINDOW_FRAMES))
    repeats: int = 0
    digest: int | None = None
    first_shown_at: float | None = None
    edges: OrderedDict[object, Edges] = field(default_factory=OrderedDict)  # trusted, by coil and pass
    suspect: Edges | None = None
    grace: int = 0

    def is_frozen(self, digest: int, position_m: float) -> bool:
        """A frame that is sent again, for the same position, is not."""
        if digest != self.digest:
            self.digest, self.first_shown_at = digest, position_m
        self.repeats += position_m != self.first_shown_at
        return position_m != self.first_shown_at

    def edge_jumped(self, run: object, edges: Edges, weld: bool) -> bool:
        """A jumped edge is never trusted, however long it stays, and not on the next coil either."""
        self.grace = WELD_GRACE_FRAMES if weld else max(0, self.grace - 1)
        if run in self.edges:
            jumped = _apart(edges, self.edges[run]) > EDGE_JUMP_PX and not self.grace
        else:
            jumped = self.suspect is not None and _apart(edges, self.suspect) <= 2 and not self.grace
        self.suspect = edges if jumped else None
        if not jumped:
            self.edges[run] = edges
            self.edges.move_to_end(run)
            if len(self.edges) > 4:
                self.edges.popitem(last=False)
        return jumped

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

    def review(self, inspector: Inspector, plan: Plan, found: Findings | None) -> list[Objection]:
        """What speaks against this frame, given its camera's earlier ones."""
        frame, strip = plan.frame, plan.strip
        if frame.camera is None and frame.position_m is None:
            return []
        width, digest = frame.pixels.shape[1], None if frame.position_m is None else _digest(frame.pixels)
        edges = strip.left or 0, width - (strip.right or width)
        spanned = int(found.mask.any(0).sum()) if found and found.count else 0
        weld = spanned > WELD_SPAN * plan.tiling.covered_fraction * width
        with self._lock:
            camera = self._camera("/".join(filter(None, (frame.side, frame.camera or "unnamed"))), inspector)
            camera.exposures.extend(plan.exposures)
            if not found or (plan.objections and not found.count):
                return []
            if digest is not None and frame.position_m is not None and camera.is_frozen(digest, frame.position_m):
                return [FROZEN]
            camera.scores.append(found.score)
            return [EDGE_JUMPED] if camera.edge_jumped((frame.coil_id, frame.pass_no), edges, weld) else []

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


def _digest(pixels: Pixels) -> int:
    """Sensor noise changes the columns' sums from one real frame to the next, and they are quick to take."""
    return hash(cv2.reduce(pixels, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).tobytes())
