"""Trains `line`'s residual head, on good tiles and on tiles with local and with wide synthetic defects."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from coilsight_models.blending import BlendingScorer
from coilsight_training.bank.memory import Memory
from coilsight_training.networks.device import fast_precision, training_device
from coilsight_training.networks.optimise import optimise
from coilsight_training.synthesis.pool import Sample, damage_widely, make_pool

GOOD_FRAMES = 100  # about as many as there are tiles in each of the other two groups
WIDE_SHARE = 2 / 3  # tiles with a wide defect, for each with local ones
BATCH_A_GROUP = 2
FULL_AT_SHARE = 1 / 4  # a patch counts in full as defect, or as strip, once this much of it is
LEARNING_RATE = 0.003
WEIGHT_DECAY = 1.0  # strong, since the head would otherwise memorise its few hundred tiles


@torch.no_grad()
def _lesson(scorer: BlendingScorer, sample: Sample) -> tuple[Tensor, Tensor, Tensor]:
    """The head's evidence, the patches that are defect, and those that are strip."""
    layers = torch.zeros(2, *scorer.tile, device=training_device())
    height, width = sample.truth.shape
    layers[0, :height, :width], layers[1, :height, :width] = torch.from_numpy(sample.truth), 1
    truth, strip = (F.adaptive_avg_pool2d(layers, scorer.grid) / FULL_AT_SHARE).clamp(max=1).split(1)
    return scorer.evidence(*sample.searched)[0].half(), truth, strip


def _clean(memory: Memory, frame: int, turn: int) -> Sample:
    """Frames take turns in which of their tiles they give."""
    windows = memory.frames.windows(frame)
    pixels, features = windows[turn % len(windows)], memory.features_of(frame)[turn % len(windows)]
    return Sample(pixels, np.zeros(pixels.shape, bool), memory.searched(frame, features))


def train_head(scorer: BlendingScorer, memory: Memory, local: Sequence[Sample], steps: int, rng: Generator) -> None:
    """Local defects count as good strip for the wide logit, which so learns to pass over their halos."""
    wide = make_pool(memory, damage_widely, 1 + int(WIDE_SHARE * len(local)), rng)
    good = (_clean(memory, frame, turn) for turn, frame in enumerate(rng.permutation(memory.frames.kept)[:GOOD_FRAMES]))
    groups = [[_lesson(scorer, sample) for sample in samples] for samples in (wide, local, good)]
    is_wide = torch.arange(len(groups) * BATCH_A_GROUP, device=training_device()).view(-1, 1, 1, 1) < BATCH_A_GROUP

    def loss_at(_: float) -> Tensor:
        batch = [group[at] for group in groups for at in rng.integers(len(group), size=BATCH_A_GROUP)]
        evidence, truth, strip = map(torch.stack, zip(*batch, strict=True))
        with fast_precision():
            local_logits, wide_logits = scorer.head(evidence.float().contiguous(memory_format=torch.channels_last))
        loss = F.binary_cross_entropy_with_logits(local_logits.float(), truth, strip * ~is_wide)
        return loss + F.binary_cross_entropy_with_logits(wide_logits.float(), truth * is_wide, strip)

    optimise(
        scorer.head,
        loss_at,
        "Training the residual head",
        steps=steps,
        learning_rate=LEARNING_RATE,
        weight_decay=WEIGHT_DECAY,
    )
