"""An evaluation's figures as rows of text, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

COLUMNS = {
    "Image AUROC": ("image", "auroc"),
    "Image F1": ("image", "f1"),
    "Image AP": ("image", "ap"),
    "Pixel AUROC": ("pixel", "auroc"),
    "Pixel F1": ("pixel", "f1"),
    "Pixel AP": ("pixel", "ap"),
    "AUPRO": ("pixel", "aupro"),
    "PRO": ("pixel", "pro"),
    "Recall": ("line", "recall"),
    "Mask F1": ("line", "mask_f1"),
}
HEADER = ["Kind", "Frames", *COLUMNS]


def rows(figures: Mapping[str, Any]) -> list[list[str]]:
    """In percent."""

    def cell(value: float | None) -> str:
        return "–" if value is None else f"{100 * value:.1f}"

    return [
        [kind, str(one["defective"]), *(cell((one[group] or {}).get(name)) for group, name in COLUMNS.values())]
        for kind, one in [("all", figures), *figures["kinds"].items()]
    ]


def summary(figures: Mapping[str, Any]) -> str:
    line = figures["line"]
    return (
        f"{'Simulated data. ' if figures['simulated'] else ''}At the recipe's own thresholds, "
        f"{line['false_alarms']} of {figures['good']} good frames alarm and {line['missed']} of {figures['defective']} "
        f"defective frames pass as ok; {line['undecided']} frames are undecided."
    )
