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


def further_tables(figures: Mapping[str, Any]) -> list[list[list[str]]]:
    """Recall at each rate, and with examples, the confusion of kinds. The first row of each is its header."""
    rates = (
        [
            f"{100 * one['false_alarm_rate']:g}%",
            f"{100 * one['recall']:.1f}",
            f"{one['false_alarms']} of {figures['good']}",
        ]
        for one in figures["rates"]
    )
    tables = [[["Stated rate", "Recall", "False alarms"], *rates]]
    if confusion := figures["confusion"]:
        names = sorted(
            {name for given in confusion.values() for name in given}, key=lambda name: (name not in confusion, name)
        )
        counts = ([kind, *(str(given.get(name, "")) for name in names)] for kind, given in confusion.items())
        tables.append([["True kind, named as", *names], *counts])
    return tables


def summary(figures: Mapping[str, Any]) -> str:
    line = figures["line"]
    return (
        f"{'Simulated data. ' if figures['simulated'] else ''}At the recipe's own thresholds, "
        f"{line['false_alarms']} of {figures['good']} good frames alarm and {line['missed']} of {figures['defective']} "
        f"defective frames pass as ok; {line['undecided']} frames are undecided."
    )
