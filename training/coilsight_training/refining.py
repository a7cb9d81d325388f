"""Trains what refines the bank's distances, on synthetic defects: GalvaNet, and the residual head."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from coilsight.settings import Training
from coilsight.tiling import stack
from coilsight_models.refined_scoring import BlendingScorer, RefiningScorer
from coilsight_training.crops import Crops, Source
from coilsight_training.device import fast_precision, tile_inputs, training_device
from coilsight_training.losses import balanced_loss, segmentation_loss, speck_loss
from coilsight_training.memory import Memory
from coilsight_training.optimise import optimise
from coilsight_training.pool import Sample

HEAD_GOOD_FRAMES = 100
HEAD_BATCH = 4, 2  # damaged tiles, good tiles
PRIOR_LOGIT = -3.0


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
            return loss + speck_loss(logits[:, 1:].float(), target[:, 1:], target[:, :1])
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


def train_head(scorer: BlendingScorer, memory: Memory, pool: Sequence[Sample], steps: int, rng: Generator) -> None:
    with torch.no_grad():
        damaged = torch.cat([scorer.evidence(*_searched(memory, one.frame, one.features[None])).half() for one in pool])
        frames = rng.permutation(memory.frames.kept)[:HEAD_GOOD_FRAMES]
        good = torch.cat(
            [scorer.evidence(*_searched(memory, one, memory.features_of(one)[:1])).half() for one in frames]
        )
    masks = (torch.from_numpy(stack([one.truth.view(np.uint8)], scorer.tile)[0]).float() for one in pool)
    # A patch that is a quarter defect counts as all defect.
    truth = (4 * torch.stack([F.adaptive_avg_pool2d(mask, scorer.grid) for mask in masks])).clamp(max=1).to(good.device)
    clean = torch.zeros_like(truth[:1]).expand(HEAD_BATCH[1], -1, -1, -1)

    def loss_at(_: float) -> Tensor:
        some, others = torch.randint(len(damaged), HEAD_BATCH[:1]), torch.randint(len(good), HEAD_BATCH[1:])
        logits = scorer.head(torch.cat([damaged[some], good[others]]).float())
        return segmentation_loss(logits, torch.cat([truth[some], clean]), dice=False)

    optimise(scorer.head, loss_at, "Training the residual head", steps=steps, learning_rate=0.003, weight_decay=0.1)
