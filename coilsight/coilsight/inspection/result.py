"""What inspection says about one frame."""

import base64
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coilsight.frames.frame import Origin
from coilsight.inspection.masks import Mask, MaskForm, to_png, to_run_lengths

# Scores are given in multiples of the recipe's threshold, so that they compare between recipes.
THRESHOLD = 1.0


class Verdict(StrEnum):
    OK = "ok"
    DEFECT = "defect"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Defect:
    """A bounding box, in pixels as stored."""

    x: int
    y: int
    width: int
    height: int
    area_px: int
    score: float
    # On the coil, where the recipe knows its scale and the frame its place.
    position_m: float | None = None
    offset_mm: float | None = None
    length_mm: float | None = None
    width_mm: float | None = None
    area_mm2: float | None = None
    # None while the recipe has no examples.
    kind: str | None = None
    kind_confidence: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Origin):
    """The defaults are those of a frame that was not inspected."""

    verdict: Verdict = Verdict.UNDECIDED
    reason: str | None = None
    score: float | None = None
    threshold: float = THRESHOLD
    defects: tuple[Defect, ...] = ()  # worst first
    defect_count: int = 0
    harmless: tuple[Defect, ...] = ()  # marks that are recorded, and raise no alarm
    mask: Mask | None = field(default=None, repr=False)
    inspected_fraction: float = 0.0
    edge_left_px: float | None = None  # None where the strip runs out of the frame
    edge_right_px: float | None = None
    edge_left_mm: float | None = None
    edge_right_mm: float | None = None
    width: int = 0
    height: int = 0
    recipe: str = ""
    recipe_version: str = ""
    timing_ms: dict[str, float] = field(default_factory=dict)
    anomaly_map: NDArray[np.float32] | None = field(default=None, repr=False)  # only when asked for

    def note_times(self, **seconds: float) -> None:
        self.timing_ms.update({stage: round(1000 * spent, 3) for stage, spent in seconds.items()})

    def run_lengths(self) -> list[int]:
        if self.mask is None or not self.defect_count:
            return [self.height * self.width]
        return to_run_lengths(self.mask)

    def to_dict(self, mask: MaskForm = "rle") -> dict[str, Any]:
        """The JSON of the REST reply and of `inspect --json`."""
        reply = {name: getattr(self, name) for name in REPLY_FIELDS}
        reply |= {name: list(map(vars, reply[name])) for name in ("defects", "harmless")}
        if self.mask is None or mask == "none":
            reply["mask"] = None
        elif mask == "rle":
            reply["mask"] = {"size": [self.height, self.width], "counts": self.run_lengths()}
        else:
            reply["mask"] = base64.b64encode(to_png(self.mask)).decode()
        return reply


REPLY_FIELDS = tuple(field.name for field in fields(Result) if field.name != "anomaly_map")
