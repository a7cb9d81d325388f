"""An evaluation as one HTML page that needs no other file."""

import base64
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
from numpy.typing import NDArray

from coilsight.frames.frame import Frame, printable_path
from coilsight.frames.pixels import Pixels
from coilsight.inspection.masks import Mask
from coilsight.inspection.overlay import draw_outline, overlay
from coilsight_training.evaluation import table
from coilsight_training.evaluation.curves import Values
from coilsight_training.evaluation.run import Evaluation, Outcome
from coilsight_training.examples.datasets import GOOD

WORST_SHOWN = 8
PICTURE_PX = 520
CLOSE_UP_PX = 64  # the least that a close-up shows
CLEAR_PX = 9  # a label's outline is drawn wider by this, so that it does not hide a tiny defect
HISTOGRAM_BINS = 40
TRUTH_COLOUR = 255, 200, 0


def _polyline(x: Values, y: Values) -> str:
    points = dict.fromkeys(f"{200 * a:.0f},{200 * (1 - b):.0f}" for a, b in zip(x, y, strict=True))
    return " ".join(points)


def _histogram(outcomes: list[Outcome]) -> dict[str, Any]:
    """Over the decided frames. The far tail of the defects is put in the last bin."""
    scores = [
        [one.score for one in outcomes if (one.frame.kind == GOOD) == good and one.score < np.inf]
        for good in (True, False)
    ]
    top = min(3.0, 1.05 * max([1.2, *scores[0], *scores[1]]))
    counts = np.array([np.histogram(np.clip(some, 0, top), HISTOGRAM_BINS, (0, top))[0] for some in scores])
    most = max(counts.max(), 1)
    return {"top": top, "most": most, "bars": dict(zip(("good", "bad"), 200 * counts / most, strict=True))}


def _jpeg(picture: NDArray[np.uint8], scale: float) -> str:
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST
    size = [max(1, round(scale * side)) for side in picture.shape[1::-1]]
    return base64.b64encode(cv2.imencode(".jpg", cv2.resize(picture, size, interpolation=how))[1].tobytes()).decode()


def _close_up(pixels: Pixels, mask: Mask) -> str | None:
    """Of a mark that is too small to see in the whole frame. Nothing is drawn on it."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    reach = max(CLOSE_UP_PX, 2 * width, 2 * height) // 2
    if not width or 4 * reach > max(pixels.shape):
        return None
    y, x = top + height // 2, left + width // 2
    return _jpeg(pixels[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach], PICTURE_PX / reach / 4)


def _curves(evaluation: Evaluation, figures: dict[str, Any]) -> list[dict[str, Any]]:
    """The frames' curves have a dot where the recipe's own threshold lies."""
    overall, drawn = evaluation.overall, []
    false, true = figures["line"]["false_alarms"], figures["defective"] - figures["line"]["missed"]
    own = {
        "false-alarm rate": false / figures["good"],
        "recall": true / figures["defective"],
        "precision": true / max(true + false, 1),
    }
    levels = {"Frames": overall.image_curves()} | ({"Pixels": overall.pixels.curves()} if figures["pixel"] else {})
    for level, curves in levels.items():
        values = {"false-alarm rate": curves.false_rate, "recall": curves.recall, "precision": curves.precision}
        for x, y in (("false-alarm rate", "recall"), ("recall", "precision")):
            dot = (200 * own[x], 200 * (1 - own[y])) if level == "Frames" else None
            drawn.append({"level": level, "x": x, "y": y, "points": _polyline(values[x], values[y]), "dot": dot})
    return drawn


def _name(outcome: Outcome) -> str:
    return printable_path(f"{outcome.frame.kind}/{outcome.frame.path.name}")


def write_report(evaluation: Evaluation, folder: Path, read: Callable[[Path], Frame] = Frame.read) -> Path:
    def picture(outcome: Outcome) -> dict[str, Any]:
        frame = read(outcome.frame.path)
        result, truth = evaluation.inspector.inspect(frame), outcome.frame.truth(frame.pixels.shape)
        drawn = overlay(frame.pixels, result)
        draw_outline(drawn, cv2.dilate(truth.astype(np.uint8), np.ones((CLEAR_PX, CLEAR_PX))) > 0, TRUTH_COLOUR)
        whole = _jpeg(drawn, min(1.0, PICTURE_PX / max(frame.pixels.shape)))
        close = _close_up(frame.pixels, truth if truth.any() or result.mask is None else result.mask)
        return {"name": _name(outcome), "outcome": outcome, "jpeg": whole, "close_up": close}

    figures, overall = evaluation.figures(), evaluation.overall
    ranked = sorted(overall.outcomes, key=lambda one: one.score)
    template = jinja2.Environment(autoescape=True).from_string((files(__package__) / "report.html").read_text("utf-8"))
    page = template.render(
        figures=figures,
        summary=table.summary(figures),
        header=table.HEADER,
        rows=table.rows(figures),
        further_tables=table.further_tables(figures),
        curves=_curves(evaluation, figures),
        undecided=[(_name(one), one.reason) for one in ranked if one.reason],
        histogram=_histogram(overall.outcomes),
        galleries={
            "Defective frames with the lowest scores": map(
                picture, [o for o in ranked if o.frame.kind != GOOD][:WORST_SHOWN]
            ),
            "Good frames with the highest scores": map(
                picture, [o for o in ranked[::-1] if o.frame.kind == GOOD][:WORST_SHOWN]
            ),
        },
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "index.html").write_text(page, "utf-8", errors="replace")
    return folder / "index.html"
