"""Trains what refines the bank's distances, on synthetic defects: GalvaNet, and the residual head."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from coilsight.recipes.settings import Training
from coilsight_models.blending import BlendingScorer
from coilsight_models.refined_scoring import RefiningScorer
from coilsight_training.bank.memory import Memory
from coilsight_training.networks.device import fast_precision, tile_inputs, training_device
from coilsight_training.networks.losses import balanced_loss, segmentation_loss, speck_loss
from coilsight_training.networks.optimise import optimise
from coilsight_training.synthesis.crops import Crops, Source
from coilsight_training.synthesis.pool import Sample

HEAD_GOOD_FRAMES = 100
HEAD_BATCH_A_GROUP = 2
PRIOR_LOGIT = -3.0
SPECK_WEIGHT = 0.5


def _searched(memory: Memory, frame: int, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return features, *memory.search_without(frame, features)


@torch.no_grad()
def _source(scorer: RefiningScorer, memory: Memory, sample: Sample) -> Source:
    tiles, extents = tile_inputs([sample.pixels], scorer.tile)
    deviation = scorer.deviation(*_searched(memory, sample.frame, sample.features[None]))
    height, width = sample.pixels.shape
    anomaly_map = scorer.refiner_inputs(tiles, extents, deviation)[0, 1, :height, :width].half().cpu().numpy()
    offset = -1 / float(scorer.contrast)
    return Source(sample.pixels, -offset / max(float(tiles.float().mean()), 1.0), offset, anomaly_map, sample.truth)


def train_refiner(
    scorer: RefiningScorer,
    memory: Memory,
    pool: Sequence[Sample],
    settings: Training,
    rng: Generator,
) -> None:
    scorer.contrast.fill_(max(0.01, float(np.median([one.pixels.std() / (one.pixels.mean() + 1) for one in pool]))))
    crops = Crops(
        [_source(scorer, memory, sample) for sample in pool], settings.crop_px, isinstance(scorer, BlendingScorer), rng
    )
    assert scorer.refiner.logit.bias is not None
    torch.nn.init.constant_(scorer.refiner.logit.bias, PRIOR_LOGIT)

    def loss_at(done: float) -> Tensor:
        inputs, truth = (torch.from_numpy(array).to(training_device()) for array in crops.batch(settings.batch))
        with fast_precision():
            logits, verdicts = scorer.refiner(inputs.contiguous(memory_format=torch.channels_last))
        stride, reach = settings.crop_px // logits.shape[-1], settings.dilation_px // 2
        target = F.max_pool2d(truth, stride + 2 * reach, stride, reach)
        loss = segmentation_loss(logits[:, :1].float(), target[:, :1], dice=settings.dice)
        if verdicts is None:
            return loss + SPECK_WEIGHT * speck_loss(logits[:, 1:].float(), target[:, 1:], target.amax(1, keepdim=True))
        classification = F.binary_cross_entropy_with_logits(verdicts.float(), truth.amax((1, 2, 3)))
        return balanced_loss(loss, classification, done, settings.classification_weight)

    optimise(
        scorer.refiner,
        loss_at,
        "Training GalvaNet",
        steps=settings.steps,
        learning_rate=settings.learning_rate,
        optimizer=settings.optimizer,
    )


@torch.no_grad()
def _lesson(scorer: BlendingScorer, memory: Memory, sample: Sample) -> tuple[Tensor, Tensor, Tensor]:
    """The head's evidence, the patches that are defect, and those that are strip. A quarter of a patch is enough."""
    layers = torch.zeros(2, *scorer.tile, device=training_device())
    height, width = sample.truth.shape
    layers[0, :height, :width], layers[1, :height, :width] = torch.from_numpy(sample.truth), 1
    truth, strip = (4 * F.adaptive_avg_pool2d(layers, scorer.grid)).clamp(max=1).split(1)
    return scorer.evidence(*_searched(memory, sample.frame, sample.features[None]))[0].half(), truth, strip


def _clean(memory: Memory, frame: int) -> Sample:
    pixels = memory.frames.windows(frame)[0]
    return Sample(frame, pixels, np.zeros(pixels.shape, bool), memory.features_of(frame)[0])


def train_head(
    scorer: BlendingScorer, memory: Memory, local: Sequence[Sample], wide: Sequence[Sample], steps: int, rng: Generator
) -> None:
    """Local defects count as good strip for the wide logit, which so learns to pass over their halos."""
    good = (_clean(memory, frame) for frame in rng.permutation(memory.frames.kept)[:HEAD_GOOD_FRAMES])
    groups = [[_lesson(scorer, memory, sample) for sample in samples] for samples in (wide, local, good)]
    is_wide = torch.arange(3 * HEAD_BATCH_A_GROUP, device=training_device()).view(-1, 1, 1, 1) < HEAD_BATCH_A_GROUP

    def loss_at(_: float) -> Tensor:
        batch = [group[at] for group in groups for at in rng.integers(len(group), size=HEAD_BATCH_A_GROUP)]
        evidence, truth, strip = map(torch.stack, zip(*batch, strict=True))
        with fast_precision():
            local_logits, wide_logits = scorer.head(evidence.float().contiguous(memory_format=torch.channels_last))
        loss = F.binary_cross_entropy_with_logits(local_logits.float(), truth, strip * ~is_wide)
        return loss + F.binary_cross_entropy_with_logits(wide_logits.float(), truth * is_wide, strip)

    optimise(scorer.head, loss_at, "Training the residual head", steps=steps, learning_rate=0.003, weight_decay=1.0)
