"""An evaluation as one HTML page that needs no other file."""

import base64
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from coilsight.frames.frame import Frame, printable_path
from coilsight.inspection.overlay import draw_outline, overlay
from coilsight_training.evaluation import table
from coilsight_training.evaluation.curves import Values
from coilsight_training.evaluation.run import Evaluation, Outcome
from coilsight_training.examples.datasets import GOOD

WORST_SHOWN = 8
PICTURE_PX = 520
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
    return {"top": top, "bars": dict(zip(("good", "bad"), 200 * counts / max(counts.max(), 1), strict=True))}


def write_report(evaluation: Evaluation, folder: Path, read: Callable[[Path], Frame] = Frame.read) -> Path:
    def picture(outcome: Outcome) -> dict[str, Any]:
        frame = read(outcome.frame.path)
        drawn = overlay(frame.pixels, evaluation.inspector.inspect(frame))
        draw_outline(drawn, outcome.frame.truth(frame.pixels.shape), TRUTH_COLOUR)
        scale = min(1.0, PICTURE_PX / max(frame.pixels.shape))
        jpeg = cv2.imencode(".jpg", cv2.resize(drawn, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))[1]
        name = printable_path(f"{outcome.frame.kind}/{outcome.frame.path.name}")
        return {"name": name, "outcome": outcome, "jpeg": base64.b64encode(jpeg.tobytes()).decode()}

    figures, overall = evaluation.figures(), evaluation.overall
    levels = {"Frames": overall.image_curves()} | ({"Pixels": overall.pixels.curves()} if figures["pixel"] else {})
    ranked = sorted(overall.outcomes, key=lambda one: one.score)
    template = jinja2.Environment(autoescape=True).from_string((files(__package__) / "report.html").read_text("utf-8"))
    page = template.render(
        figures=figures,
        summary=table.summary(figures),
        header=table.HEADER,
        rows=table.rows(figures),
        further_tables=table.further_tables(figures),
        curves=[
            curve
            for level, one in levels.items()
            for curve in (
                (f"{level}: recall against false-positive rate", _polyline(one.false_rate, one.recall)),
                (f"{level}: precision against recall", _polyline(one.recall, one.precision)),
            )
        ],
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
