"""From good frames to a detector, its bank and its thresholds."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.cuts import CutAllowance
from coilsight.inspection.exposure import ExposureRange
from coilsight.recipes.bank import Rows
from coilsight.recipes.recipe import Thresholds
from coilsight.recipes.settings import Settings
from coilsight.recipes.thresholds import frame_threshold
from coilsight_models.blending import BlendingScorer
from coilsight_models.detector import Detector, build_detector
from coilsight_models.refined_scoring import RefiningScorer
from coilsight_models.vgg_stages import VGGStages
from coilsight_training.bank.memory import build_memory
from coilsight_training.calibration.scores import (
    cut_allowance,
    leave_out_odd_ones,
    patch_distances,
    score_frames,
    speck_level,
)
from coilsight_training.good_frames import GoodFrames
from coilsight_training.networks.device import training_device
from coilsight_training.networks.distillation import distil
from coilsight_training.networks.pretrained import pretrained
from coilsight_training.networks.refining import train_head, train_refiner
from coilsight_training.progress import track
from coilsight_training.synthesis.pool import damage, damage_widely, make_generator, make_pool

# A map of plain distances is outlined at the level that a good frame's highest point stays under this often.
PEAK_QUANTILE = 0.85


@dataclass(frozen=True)
class Learnt:
    detector: Detector
    bank: Rows
    thresholds: Thresholds
    cuts: CutAllowance
    scores: NDArray[np.float64]
    exposure: ExposureRange
    good_tile: Pixels
    damaged_tile: Pixels


def learn(frames: GoodFrames, settings: Settings) -> Learnt:
    torch.manual_seed(settings.seed)
    rng, generator, wanted = np.random.default_rng(settings.seed), make_generator(settings.anomalies), settings.features
    # Streams of their own, so that a setting of one step changes nothing that another draws.
    local_rng, wide_rng, refiner_rng, head_rng, cuts_rng = rng.spawn(5)
    with pretrained(wanted) as weights:
        detector = build_detector(settings.model_dump(), frames.tile, weights).to(training_device())
        teacher = VGGStages.teacher(wanted.backbone, wanted.layers, weights) if wanted.kind == "student" else None
    network, scorer = detector.features, detector.refine
    if teacher:
        distil(network, teacher.to(training_device()), frames, generator, settings.student, rng)

    with tempfile.TemporaryDirectory(prefix="coilsight-fit-") as spill:
        memory = build_memory(network, frames, settings, rng, Path(spill))
        if isinstance(scorer, RefiningScorer):
            # Screened before the refiner is trained too, or it would learn a stray defect as good strip.
            found = {one: patch_distances(network, memory, one) for one in track(frames.kept, "Screening frames")}
            leave_out_odd_ones(memory, {frame: float(patches.max()) for frame, patches in found.items()})
            usual = np.concatenate([found[frame] for frame in frames.kept])
            scorer.distance_mean.fill_(max(float(usual.mean()), 1e-3))
            scorer.distance_std.fill_(max(float(usual.std()), 1e-3))
            pool = make_pool(network, frames, partial(damage, generator), settings.anomalies.pool, local_rng)
            train_refiner(scorer, memory, pool, settings.training, refiner_rng)
            if isinstance(scorer, BlendingScorer):
                wide = make_pool(network, frames, damage_widely, 1 + 2 * len(pool) // 3, wide_rng)
                train_head(scorer, memory, pool, wide, settings.training.head_steps, head_rng)
                scorer.speck_level.fill_(speck_level(scorer, memory))
        scored = score_frames(scorer, memory)
        leave_out_odd_ones(memory, {frame: one.score for frame, one in scored.items()})
        good = [scored[frame] for frame in frames.kept]
        scores = np.array([one.score for one in good])
        cuts = cut_allowance(network, scorer, memory, scores, cuts_rng)

    thresholds = Thresholds(
        frame=frame_threshold(scores, settings.false_alarm_rate),
        pixel=scorer.outline_level or float(np.quantile([one.map_peak for one in good], PEAK_QUANTILE)),
    )
    exposure = ExposureRange.of([exposure for one in good for exposure in one.exposures])
    tile = frames.windows(frames.kept[int(np.argsort(scores)[len(scores) // 2])])[0]
    damaged = damage(generator, rng, tile)[0]
    return Learnt(detector.cpu().requires_grad_(False), memory.rows, thresholds, cuts, scores, exposure, tile, damaged)
