"""ROC, precision-recall and per-region overlap, from counts at falling thresholds."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.inspection.masks import Mask
from coilsight.inspection.tiling import Map

Values = NDArray[np.float64]
LEVELS = 2**16
AUPRO_MAX_FALSE_RATE = 0.3


@dataclass(frozen=True)
class Curves:
    """How many positives and negatives lie at each score, highest first."""

    positives: Values
    negatives: Values

    @classmethod
    def of(cls, scores: NDArray[Any], labels: NDArray[np.bool_]) -> "Curves":
        levels = np.unique(-scores, return_inverse=True)[1]
        return cls(np.bincount(levels, labels).astype(float), np.bincount(levels, ~labels).astype(float))

    @property
    def recall(self) -> Values:
        return _share(self.positives)

    @property
    def false_rate(self) -> Values:
        return _share(self.negatives)

    @property
    def precision(self) -> Values:
        return np.concatenate([[1.0], self.positives.cumsum() / (self.positives + self.negatives).cumsum()])

    def figures(self) -> dict[str, float]:
        """F1 is at the best threshold."""
        precision, recall = self.precision, self.recall
        return {
            "auroc": float(np.trapezoid(recall, self.false_rate)),
            "f1": float((2 * precision * recall / np.maximum(precision + recall, 1e-12)).max()),
            "ap": float(np.diff(recall) @ precision[1:]),
        }


def _share(counts: Values) -> Values:
    return np.concatenate([[0.0], counts.cumsum() / max(counts.sum(), 1e-12)])


class PixelCounts:
    """Histograms over the values of a half-precision float: memory is fixed, and no range has to be known first."""

    def __init__(self) -> None:
        self._positives, self._negatives, self._overlap = np.zeros((3, LEVELS))

    def add(self, anomaly_map: Map, truth: Mask) -> None:
        bits = anomaly_map.clip(-6e4, 6e4).astype(np.float16).view(np.uint16)
        levels = np.where(bits >> 15, bits, 0x7FFF - bits)  # 0 for the highest value
        _, regions, stats, _ = cv2.connectedComponentsWithStats(truth.astype(np.uint8))
        self._negatives += np.bincount(levels[~truth], minlength=LEVELS)
        self._positives += np.bincount(levels[truth], minlength=LEVELS)
        self._overlap += np.bincount(levels[truth], 1 / stats[regions[truth], cv2.CC_STAT_AREA], LEVELS)

    def curves(self) -> Curves:
        seen = self._positives + self._negatives > 0
        return Curves(self._positives[seen], self._negatives[seen])

    def aupro(self) -> float:
        """The area under mean per-region overlap against the false-positive rate, up to 0.3, over 0.3."""
        false_rate, overlap = _share(self._negatives), _share(self._overlap)
        within = false_rate < AUPRO_MAX_FALSE_RATE
        last = np.interp(AUPRO_MAX_FALSE_RATE, false_rate, overlap)
        area = np.trapezoid([*overlap[within], last], [*false_rate[within], AUPRO_MAX_FALSE_RATE])
        return float(area / AUPRO_MAX_FALSE_RATE)


def region_overlaps(found: Mask, truth: Mask) -> list[float]:
    """MKD-IR Eq. 12 averages these: for each true region, the largest share of it that one found region covers."""
    count, regions = cv2.connectedComponents(truth.astype(np.uint8))
    ours = cv2.connectedComponents(found.astype(np.uint8))[1]
    covering = (np.bincount(ours[regions == region], minlength=2) for region in range(1, count))
    return [float(counts[1:].max() / counts.sum()) for counts in covering]
