"""Inspects every frame of a data set, and sums up."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from coilsight.frames.frame import Frame
from coilsight.inspection.inspector import Inspector
from coilsight.inspection.masks import Mask
from coilsight.inspection.result import Result, Verdict
from coilsight.recipes.thresholds import frame_threshold
from coilsight_training.evaluation.curves import Curves, PixelCounts, region_overlaps
from coilsight_training.examples.datasets import GOOD, Labelled, labelled_frames_in
from coilsight_training.progress import track
from coilsight_training.simulation.dataset import is_simulated

RATES = 0.01, 0.001, 0.0001, 0.00001


@dataclass(frozen=True)
class Outcome:
    frame: Labelled
    verdict: Verdict
    score: float  # infinite where undecided, since such a frame is never passed as good
    named: str  # the kind of its worst defect or harmless mark, or else its verdict
    reason: str | None  # why it is undecided


@dataclass
class Tally:
    """All frames, or those of one kind together with the good ones."""

    outcomes: list[Outcome] = field(default_factory=list)
    pixels: PixelCounts = field(default_factory=PixelCounts)
    overlaps: list[float] = field(default_factory=list)
    masked_right: int = 0
    masked_or_true: int = 0

    def add(self, frame: Labelled, result: Result, truth: Mask | None) -> None:
        named = next((one.kind for one in (*result.defects, *result.harmless)), None) or result.verdict.value
        score = np.inf if result.score is None else result.score
        self.outcomes.append(Outcome(frame, result.verdict, score, named, result.reason))
        if truth is None:
            return
        # An undecided frame outlines nothing, so its defects count as missed pixels.
        found = np.zeros_like(truth) if result.mask is None else result.mask
        self.pixels.add(np.zeros(truth.shape, np.float32) if result.anomaly_map is None else result.anomaly_map, truth)
        self.overlaps += region_overlaps(found, truth) if truth.any() else []
        self.masked_right += int(np.count_nonzero(found & truth))
        self.masked_or_true += int(np.count_nonzero(found) + np.count_nonzero(truth))

    def image_curves(self) -> Curves:
        labels = np.array([one.frame.kind != GOOD for one in self.outcomes])
        return Curves.of(np.array([one.score for one in self.outcomes]), labels)

    def figures(self) -> dict[str, Any]:
        good = [one.verdict for one in self.outcomes if one.frame.kind == GOOD]
        bad = [one.verdict for one in self.outcomes if one.frame.kind != GOOD]
        false_alarms, masks = len(good) - good.count(Verdict.OK), bool(self.overlaps)
        regions = {"aupro": self.pixels.aupro(), "pro": float(np.mean(self.overlaps))} if masks else {}
        return {
            "good": len(good),
            "defective": len(bad),
            "image": self.image_curves().figures(),
            "pixel": self.pixels.curves().figures() | regions if masks else None,
            "line": {
                "false_alarms": false_alarms,
                "false_alarm_rate": false_alarms / len(good),
                "missed": bad.count(Verdict.OK),
                "undecided": (good + bad).count(Verdict.UNDECIDED),
                "recall": bad.count(Verdict.DEFECT) / len(bad),
                "mask_f1": 2 * self.masked_right / self.masked_or_true if masks else None,
            },
        }


@dataclass(frozen=True)
class Evaluation:
    inspector: Inspector
    dataset: Path
    overall: Tally
    kinds: dict[str, Tally]

    def figures(self) -> dict[str, Any]:
        return {
            "recipe": self.inspector.recipe.name,
            "recipe_version": self.inspector.recipe.version,
            "engine": self.inspector.engine_name,
            "dataset": self.dataset.resolve().name,
            "simulated": is_simulated(self.dataset),
            **self.overall.figures(),
            "kinds": {kind: tally.figures() for kind, tally in self.kinds.items()},
            "rates": list(map(self._at_rate, RATES)),
            "confusion": self._confusion() if self.inspector.kinds else None,
        }

    def _at_rate(self, rate: float) -> dict[str, float]:
        """At the threshold that `teach --false-alarm-rate` would set."""
        limit, outcomes = frame_threshold(self.inspector.good_scores, rate), self.overall.outcomes
        found = [limit < one.score < np.inf for one in outcomes if one.frame.kind != GOOD]
        false_alarms = sum(one.score > limit for one in outcomes if one.frame.kind == GOOD)
        return {"false_alarm_rate": rate, "recall": float(np.mean(found)), "false_alarms": false_alarms}

    def _confusion(self) -> dict[str, dict[str, int]]:
        """For each true kind, how often the recipe gave each name."""
        outcomes = self.overall.outcomes
        return {
            kind: dict(Counter(one.named for one in outcomes if one.frame.kind == kind)) for kind in (GOOD, *self.kinds)
        }


def evaluate(inspector: Inspector, dataset: Path, read: Callable[[Path], Frame] = Frame.read) -> Evaluation:
    frames: Sequence[Labelled] = labelled_frames_in(dataset)
    masks = any(frame.mask_path for frame in frames)
    overall, kinds = Tally(), {kind: Tally() for kind in sorted({frame.kind for frame in frames} - {GOOD})}
    for frame in track(frames, "Evaluating"):
        result = inspector.inspect(read(frame.path), with_map=masks)
        truth = frame.truth((result.height, result.width)) if masks else None
        for tally in (overall, *(kinds.values() if frame.kind == GOOD else [kinds[frame.kind]])):
            tally.add(frame, result, truth)
    return Evaluation(inspector, dataset, overall, kinds)
