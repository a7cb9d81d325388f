"""What is kept of one frame: rows for the database, and small pictures of its defects."""

import hashlib
import time
import uuid
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from coilsight.frames.pixels import Pixels
from coilsight.inspection.millimetres import Scale
from coilsight.inspection.overlay import COLOURS, draw_outline
from coilsight.inspection.result import Defect, Result, Verdict
from coilsight_service.storage.tables import NO_PASS

Row = dict[str, Any]
CROP_PX = 128
CROPS_A_FRAME = 32


@dataclass(frozen=True)
class Record:
    frame: Row
    defects: list[Row]
    crops: list[Row]

    @classmethod
    def of(cls, pixels: Pixels, result: Result, scale: Scale) -> "Record":
        unplaced = result.position_m is None
        key = {
            "coil_id": result.coil_id,
            "pass_no": NO_PASS if result.pass_no is None else result.pass_no,
            "side": result.side or "",
            "camera": result.camera or "",
            "place": f"id:{result.frame_id or uuid.uuid4()}"
            if unplaced
            else str(round(1e6 * (result.position_m or 0))),
        }
        frame = key | {
            "position_m": result.position_m,
            "length_m": scale.along and result.height * scale.along / 1000,
            "from_mm": result.offset_mm,
            "to_mm": scale.offset_mm(result, result.width),
            "verdict": result.verdict.value,
            "recipe": result.recipe,
            "recipe_version": result.recipe_version,
        }
        defects, crops, now = [], [], time.time()
        for number, defect in enumerate(result.defects):
            crop = None
            if number < CROPS_A_FRAME:
                crop = hashlib.sha256(repr((key, number)).encode()).hexdigest()[:24]
                crops.append({"crop": crop, "jpeg": _crop(pixels, result, defect)})
            row = {name: value for name, value in vars(defect).items() if name not in ("x", "y", "width", "height")}
            row["position_m"] = result.position_m if defect.position_m is None else defect.position_m
            defects.append(
                key | row | {"number": number, "frame_id": result.frame_id, "recorded_at": now, "crop": crop}
            )
        return cls(frame, defects, crops)

    @property
    def weight(self) -> int:
        """Roughly its memory, in kilobytes."""
        return 1 + len(self.defects) + 5 * len(self.crops)


def _crop(pixels: Pixels, result: Result, defect: Defect) -> bytes:
    """The defect with its outline and some strip around it. A long one is shown whole, and so smaller."""
    assert result.mask is not None
    reach = max(24, round(0.65 * max(defect.width, defect.height)))
    y, x = defect.y + defect.height // 2, defect.x + defect.width // 2
    window = np.s_[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach]
    height, width = (max(1, round(side * CROP_PX / max(pixels[window].shape))) for side in pixels[window].shape)
    picture = np.asarray(cv2.cvtColor(cv2.resize(pixels[window], (width, height)), cv2.COLOR_GRAY2BGR), np.uint8)
    covered = cv2.resize(result.mask[window] * np.uint8(255), (width, height), interpolation=cv2.INTER_AREA)
    draw_outline(picture, cv2.dilate(covered, np.ones((5, 5), np.uint8)) > 0, COLOURS[Verdict.DEFECT])
    return bytes(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1])
