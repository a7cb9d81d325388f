"""The other presets. CLIP ViT-L is replaced by DINOv2-S, and without a GPU, GalvaNet by a narrow one."""

import torch

from benchmarks.common import REAL_SETS, figures, fitted, pair, table

DINO = {"features": {"backbone": "vit_small_patch14_reg4_dinov2.lvd142m", "layers": [3, 6, 9, 12]}}
NARROW = {
    "galvanet": {"widths": [8, 16, 16, 32]},
    "training": {"crop_px": 128, "steps": 800},
    "anomalies": {"pool": 100},
}
PAPER_SETS = REAL_SETS[:3]


def row(preset, names, *changes):
    results = [figures(fitted(name, preset, *changes), name) for name in names]
    return [preset, *map(pair, results), *["-"] * (len(REAL_SETS) - len(names)), pair(*results)]


def run():
    cases = [
        ("line-fast", REAL_SETS),
        ("mkd", REAL_SETS[:4]),
        ("vit-query", PAPER_SETS, DINO),
        ("vqgnet", PAPER_SETS, DINO, {} if torch.cuda.is_available() else NARROW),
    ]
    table("Presets", ["preset", *REAL_SETS, "mean"], (row(*case) for case in cases))
