"""Speed beside anomalib's torch models, on random weights, so that neither a network nor data is needed."""

import time
from unittest.mock import patch

import numpy as np
import timm
import torch

from benchmarks.common import SIMULATED, fitted, table
from coilsight import Inspector
from coilsight.engines.cuda_graph import CudaGraph
from coilsight.recipes.recipe import REFERENCE

GPU = torch.cuda.is_available()
BATCH = 8 if GPU else 1
UNTRAINED = {
    "features": {"weights": "random"},
    "bank": {"views": 0},
    "anomalies": {"pool": 4},
    "training": {"steps": 2, "head_steps": 2, "speck_steps": 2},
    "student": {"steps": 2},
}
PATCHCORE_FRAMES = 100
CPU_BANK_ROWS = 16_384  # at 1024 px its real bank has ten times as many, and would take two cores minutes a frame


def milliseconds(call):
    """A frame's share of the median, after a warm-up. A call of over three seconds is its own warm-up."""
    times = []
    while not times or (times[0] < 3 + 600 * GPU and (len(times) < 4 or sum(times[1:]) < 2)):
        started = time.perf_counter()
        call()
        if GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * np.median(times[1:] or times) / BATCH


def peer(name, side):
    from anomalib.models.image.dinomaly.torch_model import DinomalyModel
    from anomalib.models.image.efficient_ad.torch_model import EfficientAdModel
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel
    from anomalib.models.image.stfpm.torch_model import STFPMModel

    create = timm.create_model
    with patch("timm.create_model", lambda *names, **options: create(*names, **options | {"pretrained": False})):
        model = {
            "STFPM": lambda: STFPMModel(["layer1", "layer2", "layer3"]),
            "EfficientAD-S": EfficientAdModel,
            "PatchCore": lambda: PatchcoreModel(["layer2", "layer3"]),
            "Dinomaly-B": DinomalyModel,
        }[name]()
    if name == "PatchCore":
        rows = PATCHCORE_FRAMES * (side // 8) ** 2 // 10
        model.memory_bank = torch.randn(rows if GPU else min(rows, CPU_BANK_ROWS), 1536)
    return model.eval().requires_grad_(False)


def time_peer(name, side):
    """On a GPU it gets what ours has: fp16, the compiler, a CUDA graph where it can be captured, and the same batch."""
    side = side // 14 * 14 if name.startswith("Dino") else side
    model, images = peer(name, side), torch.rand(BATCH, 3, side, side)
    if not GPU:
        return milliseconds(lambda: model(images))
    model, images = torch.compile(model.cuda().half(), dynamic=False), images.cuda().half()
    return milliseconds(CudaGraph(lambda: lambda: model(images)) if name == "STFPM" else lambda: model(images))


def time_ours(preset):
    recipe = fitted(SIMULATED, preset, UNTRAINED, pick=lambda paths: paths[:12])
    engine, tiles = Inspector(recipe).engine, [recipe.arrays(REFERENCE)["good"]] * BATCH
    return milliseconds(lambda: engine.run(tiles))


def run():
    ours = {preset: time_ours(preset) for preset in ("line", "mkd")}

    def rows():
        yield from ([preset, f"{ms:.3g}", "-", "-", "-"] for preset, ms in ours.items())
        for name, default in (("STFPM", 256), ("EfficientAD-S", 256), ("PatchCore", 256), ("Dinomaly-B", 392)):
            full = time_peer(name, 1024)
            yield [
                name,
                f"{full:.4g}",
                *(f"{full / ms:.1f}×" for ms in ours.values()),
                f"{time_peer(name, default):.3g} ({default} px)",
            ]

    table("ms a frame", ["model", "at 1024 px", "against line", "against mkd", "at its default size"], rows())
