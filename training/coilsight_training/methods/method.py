"""What a method consists of. Each preset's file fills these in, and this package's tables list them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from coilsight_models.architecture import BackboneSpec, ScorerSpec
from coilsight_models.patch_features import PatchFeatures
from coilsight_training.bank.memory import Memory
from coilsight_training.good_frames import GoodFrames
from coilsight_training.settings import Settings


def _untrained(*_: object) -> None:
    """For a part that has nothing to learn."""


@dataclass(frozen=True)
class Backbone:
    """One value of the setting `features.kind`."""

    describe: Callable[[Settings, tuple[int, int]], BackboneSpec]  # for a grid of patches
    train: Callable[[PatchFeatures, GoodFrames, Settings, Generator], None] = _untrained


@dataclass(frozen=True)
class Scoring:
    """One value of the setting `score`."""

    describe: Callable[[Settings], ScorerSpec]
    train: Callable[[Any, Memory, Settings, Generator], None] = _untrained  # takes the scorer that it described
    outline_level: float | None = None  # where the map has a scale of its own; else `fit` takes it from good frames
    # Whether its network gives the score itself, and so must not train on the frames that set the threshold.
    holds_out: bool = False


Preset = Mapping[str, Any]  # changes to the default settings
