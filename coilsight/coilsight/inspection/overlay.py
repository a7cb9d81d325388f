"""Pictures of results, for people."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.result import Result, Verdict

# Blue, green, red, as OpenCV writes them.
COLOURS = {Verdict.OK: (90, 170, 40), Verdict.DEFECT: (50, 50, 235), Verdict.UNDECIDED: (0, 165, 245)}
BOX_MARGIN_PX = 10  # a speck's own box would be too small to find


def draw_outline(picture: NDArray[np.uint8], mask: NDArray[np.bool_], colour: tuple[int, int, int]) -> None:
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, contours, -1, colour)


def overlay(pixels: Pixels, result: Result) -> NDArray[np.uint8]:
    """The frame at its own size, with the defects outlined and the verdict in the corner."""
    picture, colour = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), np.uint8), COLOURS[result.verdict]
    label = f"{result.verdict}" + ("" if result.score is None else f" {result.score:.2f}")
    (width, height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    cv2.rectangle(picture, (0, 0), (width + 10, height + 10), colour, cv2.FILLED)
    cv2.putText(picture, label, (5, height + 3), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    if result.mask is not None:
        draw_outline(picture, result.mask, colour)
    for defect in (*result.defects, *result.harmless):
        colour = COLOURS[Verdict.OK if defect in result.harmless else Verdict.DEFECT]
        box = (
            defect.x - BOX_MARGIN_PX,
            defect.y - BOX_MARGIN_PX,
            defect.width + 2 * BOX_MARGIN_PX,
            defect.height + 2 * BOX_MARGIN_PX,
        )
        cv2.rectangle(picture, box, colour, 2)
        if defect.kind:
            under = max(0, box[0]), min(box[1] + box[3] + 14, len(pixels) - 3)
            cv2.putText(picture, defect.kind, under, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
    return picture


def heat_map(pixels: Pixels, anomaly_map: NDArray[np.float32]) -> NDArray[np.uint8]:
    """On one scale for all frames, with the outline's level at yellow."""
    colours = cv2.applyColorMap(np.clip(anomaly_map * 170, 0, 255).astype(np.uint8), cv2.COLORMAP_TURBO)
    return np.asarray(cv2.addWeighted(colours, 0.55, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), 0.45, 0), np.uint8)
