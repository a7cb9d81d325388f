"""Brings the manifest of a released format to the current one, in memory. Files on disk are left as they are.

The numbers here are those that the release computed with. They must never change.
"""

from collections.abc import Callable
from typing import Any

from coilsight.recipes.manifest import FORMAT

Fields = dict[str, Any]


def _architecture_of_format_1(old: Fields) -> Fields:
    settings, features = old["settings"], old["settings"]["features"]
    backbones = {
        "vit": {"name": features["backbone"], "window": old["grid"]},
        "student": {"widths": settings["student"]["widths"]},
        "teacher": {"name": features["backbone"]},
    }
    refining = {"galvanet": settings["galvanet"], "deviation_scale": 4, "taught_ramp": [0, 0.125]}
    scorers = {
        "reweighted": {"neighbourhood": settings["bank"]["neighbourhood"]},
        "classifier": {**refining, "offset": 10},
        "blend": {
            **refining,
            "head_width": 32,
            "speck_net": None,
            "score": {
                "local": 0.35,
                "wide": 0.1,
                "head_logits": [-6, 4],
                "support_patches": 9,
                "surroundings": 0.3,
                "surroundings_patches": 7,
                "speck": 0.4,
                "speck_logits": [-5, 4],
                "blind_patch_px": 32,
                "likely_speck": 0,
                "likely_speck_logits": [0, 1],
                "sure_speck_logit": 3,
            },
            "map": {
                "peak_patches": 5,
                "smoothing_patches": 3,
                "drawn": 10.8,
                "local_halo": 0.18,
                "calm_below": 5,
                "calm": 2.5,
                "wide_base": 9,
                "wide": 0.6,
                "wide_halo": 0.3,
                "speck_base": 7,
            },
        },
    }
    return {
        "tile": old["tile"],
        "grid": old["grid"],
        "backbone": {"kind": features["kind"], "layers": features["layers"], **backbones[features["kind"]]},
        "mid_gray": 0.45,
        **{name: features[name] for name in ("radii", "unit_length", "dimensions")},
        "neighbours": settings["bank"]["neighbours"],
        "scorer": {"kind": settings["score"], **scorers[settings["score"]]},
    }


def _from_format_1(old: Fields) -> Fields:
    """Format 1 has one precision, and one table of settings for both training and inspection."""
    settings = old["settings"]
    inspecting = ("false_alarm_rate", "min_area_px", "mm_per_px_along", "mm_per_px_across", "ignore_columns")
    return old | {
        "format": 2,
        "settings": {name: settings[name] for name in inspecting} | {"edge_depth_px": 6},
        "cuts": old["cuts"] | {"halvings": [[0, 0.25, 1, 2, 3.5, 6], [0, 0.25, 1, 2, 4]]},
        "background_px": [0, 0],
        "neighbours": settings["bank"]["neighbours"],
        "thresholds": {"float": old["thresholds"]},
        "architecture": _architecture_of_format_1(old),
        "fitted_with": settings,
    }


UPGRADES: dict[int, Callable[[Fields], Fields]] = {1: _from_format_1}


def upgraded(fields: Fields) -> Fields:
    while fields["format"] != FORMAT:
        fields = UPGRADES[fields["format"]](fields)
    return fields
