"""Trains GalvaNet, on synthetic defects, to redraw the bank's coarse map."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from coilsight_models.architecture import GalvaNetSpec
from coilsight_models.refined_scoring import RefiningScorer
from coilsight_models.scoring import distances
from coilsight_training.bank.memory import Memory, patches_on_strip
from coilsight_training.calibration.screening import DEFECTIVE, odd_ones
from coilsight_training.networks.device import fast_precision, tile_inputs, training_device
from coilsight_training.networks.losses import balanced_loss, segmentation_loss
from coilsight_training.networks.optimise import optimise
from coilsight_training.progress import track
from coilsight_training.settings import Settings, Training
from coilsight_training.synthesis.crops import Crops, Source
from coilsight_training.synthesis.pool import Sample, damage, make_generator, make_pool

DEVIATION_SCALE = 4  # brings a clear defect's deviation to about the size of the image's values
# Two runtimes in 8 bits give features up to about a tenth of the usual distance apart, and a taught patch must be
# known on both. New strip comes no nearer to a row than about a third of the usual distance.
TAUGHT_RAMP = 0.1, 0.3
PRIOR_LOGIT = -3.0  # most pixels are good, and starting there saves the first steps
MIN_SPREAD = 1e-3  # of the distances, for frames that are all but the same
MIN_CONTRAST = 0.01  # on a mirror finish, dividing by less would blow up the sensor's noise


def refining_fields(settings: Settings) -> dict[str, Any]:
    """What the specs of all scorers with a GalvaNet share."""
    galvanet = GalvaNetSpec(**settings.galvanet.model_dump())
    return {"galvanet": galvanet, "deviation_scale": DEVIATION_SCALE, "taught_ramp": TAUGHT_RAMP}


def _patch_distances(memory: Memory, frame: int) -> NDArray[np.float32]:
    tiles = zip(memory.features_of(frame), memory.frames.tiling(frame).shapes(), strict=True)
    return np.concatenate(
        [
            distances(*memory.searched(frame, features))[0].cpu().numpy()[patches_on_strip(memory.path.network, shape)]
            for features, shape in tiles
        ]
    )


def _measure_good_strip(scorer: RefiningScorer, memory: Memory) -> None:
    """Screens the frames first, or the networks would learn a stray defect as good strip."""
    found = {frame: _patch_distances(memory, frame) for frame in track(memory.frames.kept, "Screening frames")}
    if not memory.frames.unsorted:
        memory.leave_out(odd_ones({frame: float(patches.max()) for frame, patches in found.items()}), DEFECTIVE)
    usual = np.concatenate([found[frame] for frame in memory.frames.kept])
    scorer.distance_mean.fill_(max(float(usual.mean()), MIN_SPREAD))
    scorer.distance_std.fill_(max(float(usual.std()), MIN_SPREAD))


@torch.no_grad()
def _source(scorer: RefiningScorer, sample: Sample) -> Source:
    tiles, extents = tile_inputs([sample.pixels], scorer.tile)
    height, width = sample.pixels.shape
    anomaly_map = scorer.coarse_map(extents, scorer.deviation(*sample.searched))[0, 0, :height, :width]
    offset = -1 / float(scorer.contrast)
    gain = -offset / max(float(tiles.float().mean()), 1.0)
    return Source(sample.pixels, gain, offset, anomaly_map.half().cpu().numpy(), sample.truth)


def make_lessons(
    scorer: RefiningScorer, memory: Memory, settings: Settings, rng: Generator, speck_crops: int = 0
) -> tuple[list[Sample], Crops]:
    """The tiles with synthetic defects, and the crops of them, that the small networks train on."""
    _measure_good_strip(scorer, memory)
    training, (pool_rng, crops_rng) = settings.training, rng.spawn(2)
    pool = make_pool(memory, partial(damage, make_generator(settings.anomalies)), settings.anomalies.pool, pool_rng)
    contrast = np.median([one.pixels.std(dtype=np.float32) / (one.pixels.mean() + 1) for one in pool])
    scorer.contrast.fill_(max(MIN_CONTRAST, float(contrast)))
    crops = Crops([_source(scorer, sample) for sample in pool], training.crop_px, speck_crops, crops_rng)
    return pool, crops


def train_refiner(scorer: RefiningScorer, crops: Crops, training: Training) -> None:
    assert scorer.refiner.logit.bias is not None
    torch.nn.init.constant_(scorer.refiner.logit.bias, PRIOR_LOGIT)

    def loss_at(done: float) -> Tensor:
        inputs, truth = (torch.from_numpy(array).to(training_device()) for array in crops.for_galvanet(training.batch))
        with fast_precision():
            logits, verdicts = scorer.refiner(inputs.contiguous(memory_format=torch.channels_last))
        stride, reach = training.crop_px // logits.shape[-1], training.dilation_px // 2
        loss = segmentation_loss(
            logits.float(), F.max_pool2d(truth, stride + 2 * reach, stride, reach), dice=training.dice
        )
        if verdicts is None:
            return loss
        classification = F.binary_cross_entropy_with_logits(verdicts.float(), truth.amax((1, 2, 3)))
        return balanced_loss(loss, classification, done, training.classification_weight)

    optimise(
        scorer.refiner,
        loss_at,
        "Training GalvaNet",
        steps=training.steps,
        learning_rate=training.learning_rate,
        optimizer=training.optimizer,
    )
