"""`vit-query`: VQGNet's first half, a frozen ViT and a bank."""

from typing import Any

from coilsight_models.architecture import ReweightedSpec, ViTSpec
from coilsight_training.methods.method import Backbone, Scoring
from coilsight_training.settings import Settings

PRESET: dict[str, Any] = {
    "score": "reweighted",
    "int8": False,
    "features": {
        # OpenAI trained CLIP with QuickGELU. timm's name without that word loads the same weights into plain GELU.
        "backbone": "vit_large_patch14_clip_quickgelu_336.openai",
        "layers": [6, 12, 18, 24],
        "radii": [1, 3, 5, 7],
        "patches": 1024,
        "dimensions": 512,
        "whitening": 0,
    },
    "bank": {"size": 4096, "neighbours": 1},
}


def _vit(settings: Settings, grid: tuple[int, int]) -> ViTSpec:
    """Each side of the grid is split evenly, into the parts that come nearest to the window that was asked for."""
    features = settings.features
    rows, columns = (-(-side // max(1, round(side / (features.window or side)))) for side in grid)
    return ViTSpec(kind="vit", name=features.backbone, layers=features.layers, window=(rows, columns))


VIT = Backbone(_vit)
REWEIGHTED = Scoring(lambda settings: ReweightedSpec(kind="reweighted", neighbourhood=settings.bank.neighbourhood))
