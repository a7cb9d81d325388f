"""`vqgnet`: VQGNet in full. GalvaNet redraws ViT-Query's map, and its classifier scores the frame."""

from typing import Any

from numpy.random import Generator

from coilsight_models.architecture import ClassifierSpec
from coilsight_models.refined_scoring import ClassifyingScorer
from coilsight_training.bank.memory import Memory
from coilsight_training.methods import vit_query
from coilsight_training.methods.method import Scoring
from coilsight_training.networks.refining import make_lessons, refining_fields, train_refiner
from coilsight_training.settings import Settings

PRESET: dict[str, Any] = vit_query.PRESET | {
    "score": "classifier",
    "galvanet": {
        "widths": [32, 64, 64, 1024],
        "depths": [2, 3, 4, 2],
        "kernel": 5,
        "iws": True,
        "mbca": True,
        "csa": True,
        "strided_stem": False,
        "skip": False,
    },
    "anomalies": {"shapes": ["perlin", "perlin", "ellipse", "rectangle"], "fills": ["gray", "texture"], "soft": False},
    "training": {
        "steps": 1800,
        "crop_px": 256,
        "batch": 8,
        "optimizer": "sgd",
        "learning_rate": 0.1,
        "dice": False,
        "dilation_px": 7,
    },
}

# Scores are positive and their tail is extrapolated, so good frames' logits must lie on softplus's straight part.
LOGIT_OFFSET = 10.0
EVEN_ODDS = 0.5  # the map is a probability


def _train(scorer: ClassifyingScorer, memory: Memory, settings: Settings, rng: Generator) -> None:
    train_refiner(scorer, make_lessons(scorer, memory, settings, rng)[1], settings.training)


CLASSIFIER = Scoring(
    lambda settings: ClassifierSpec(kind="classifier", offset=LOGIT_OFFSET, **refining_fields(settings)),
    _train,
    outline_level=EVEN_ODDS,
    holds_out=True,
)
