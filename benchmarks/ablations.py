"""The papers' ablations and anomalib's PatchCore, on one set and on short schedules, so that two cores can run them."""

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.common import dataset, figures, fitted, pair, table
from benchmarks.presets import DINO, NARROW
from coilsight import Frame
from coilsight_training.evaluation.curves import Curves, PixelCounts
from coilsight_training.examples.datasets import GOOD, good_frames_in, labelled_frames_in

SET = "kolektor"
SHORT = {"bank": {"views": 0, "candidates": 30_000}, "student": {"steps": 150}}
CASES = {
    "ViT-Query, radii 1": ("vit-query", DINO, {"features": {"radii": [1]}}),
    "ViT-Query, radii 1, 3": ("vit-query", DINO, {"features": {"radii": [1, 3]}}),
    "ViT-Query, radii 1, 3, 5, 7": ("vit-query", DINO),
    "VQGNet": ("vqgnet", DINO, NARROW),
    **{
        f"VQGNet without {part.upper()}": ("vqgnet", DINO, NARROW, {"galvanet": {part: False}})
        for part in ("iws", "mbca", "csa")
    },
    "MKD-IR": ("mkd", SHORT),
    "MKD-IR without distillation: VGG-16 and the bank": ("mkd", SHORT, {"features": {"kind": "teacher"}}),
    "MKD-IR without reweighting: the mean of 5 neighbours": (
        "mkd",
        SHORT,
        {"bank": {"neighbourhood": 1, "neighbours": 5}},
    ),
    "MKD-IR, loss on blocks 2 to 4": ("mkd", SHORT, {"student": {"loss_layers": [2, 3, 4]}}),
    "MKD-IR, loss on blocks 3 to 5": ("mkd", SHORT, {"student": {"loss_layers": [3, 4, 5]}}),
    "MKD-IR, student as wide as VGG-16": ("mkd", SHORT, {"student": {"widths": [64, 128, 256, 512, 512]}}),
    "MKD-IR as published: 16 wide, squared loss, raw distances": (
        "mkd",
        SHORT,
        {"student": {"widths": [16] * 5, "loss": "squared", "synthetic_defects": False}},
        {"features": {"unit_length": False, "whitening": 0}},
    ),
}


@torch.no_grad()
def patchcore():
    """With its defaults: 256 px, layers 2 and 3 of a wide ResNet-50, and a tenth of the patches."""
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel

    def image(pixels):
        small = F.interpolate(torch.from_numpy(pixels)[None, None] / 255, (256, 256), mode="bilinear", antialias=True)
        return (small - torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)) / torch.tensor([0.229, 0.224, 0.225]).view(
            3, 1, 1
        )

    torch.manual_seed(0)
    model, frames, counts, scores = (
        PatchcoreModel(["layer2", "layer3"]),
        labelled_frames_in(dataset(SET)),
        PixelCounts(),
        [],
    )
    for path in good_frames_in(dataset(SET) / "train/good"):
        model(image(Frame.read(path).pixels))
    model.subsample_embedding(0.1)
    for frame in frames:
        pixels = Frame.read(frame.path).pixels
        output = model.eval()(image(pixels))
        counts.add(
            F.interpolate(output.anomaly_map, pixels.shape, mode="bilinear")[0, 0].numpy(), frame.truth(pixels.shape)
        )
        scores.append(float(output.pred_score))
    labels = np.array([frame.kind != GOOD for frame in frames])
    return {"image": Curves.of(np.array(scores), labels).figures(), "pixel": counts.curves().figures()}


def rows():
    yield ["anomalib's PatchCore", pair(patchcore())]
    for label, (preset, *changes) in CASES.items():
        yield [label, pair(figures(fitted(SET, preset, *changes), SET))]
    yield ["MKD-IR on 4 frames", pair(figures(fitted(SET, "mkd", SHORT, pick=lambda paths: paths[::15]), SET))]


def run():
    table(f"Ablations on {SET}", ["", "image AUROC / pixel F1"], rows())
