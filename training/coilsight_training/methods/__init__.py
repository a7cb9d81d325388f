"""The table of methods: presets, and the backbones and scorings that their settings choose among."""

import math
from collections.abc import Mapping
from typing import Any

from coilsight.errors import InputError
from coilsight_models.architecture import Architecture
from coilsight_training.methods import line, mkd, vit_query, vqgnet
from coilsight_training.methods.method import Backbone, Preset, Scoring
from coilsight_training.settings import Settings

PRESETS: dict[str, Preset] = {
    "line": line.PRESET,
    "line-fast": line.FAST_PRESET,
    "vit-query": vit_query.PRESET,
    "vqgnet": vqgnet.PRESET,
    "mkd": mkd.PRESET,
}
BACKBONES: dict[str, Backbone] = {"vit": vit_query.VIT, "student": mkd.STUDENT, "teacher": mkd.TEACHER}
SCORINGS: dict[str, Scoring] = {
    "blend": line.BLEND,
    "reweighted": vit_query.REWEIGHTED,
    "classifier": vqgnet.CLASSIFIER,
}

MID_GRAY = 0.45  # about the mean of the photographs that the backbones were trained on


def resolve(preset: str, *changes: Mapping[str, Any]) -> Settings:
    """Later changes win."""
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    return Settings.of(PRESETS[preset], *changes)


def patch_grid(tile: tuple[int, int], patches: int, min_patch_px: float) -> tuple[int, int]:
    """About `patches` square patches that cover the tile."""
    side = max(min_patch_px, math.sqrt(tile[0] * tile[1] / patches))
    return max(2, round(tile[0] / side)), max(2, round(tile[1] / side))


def architecture_of(settings: Settings, tile: tuple[int, int]) -> Architecture:
    features = settings.features
    grid = patch_grid(tile, features.patches, features.min_patch_px)
    return Architecture(
        tile=tile,
        grid=grid,
        backbone=BACKBONES[features.kind].describe(settings, grid),
        mid_gray=MID_GRAY,
        radii=features.radii,
        unit_length=features.unit_length,
        dimensions=features.dimensions,
        neighbours=settings.bank.neighbours,
        scorer=SCORINGS[settings.score].describe(settings),
    )
