"""Trains `line`'s speck network, and measures what good strip gets from it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from coilsight.inspection.tiling import spots_on_strip
from coilsight_models.blending import BlendingScorer
from coilsight_models.speck_net import STRIDE
from coilsight_training.good_frames import GoodFrames
from coilsight_training.networks.device import fast_precision, tile_inputs, training_device
from coilsight_training.networks.optimise import optimise
from coilsight_training.networks.refining import PRIOR_LOGIT
from coilsight_training.settings import Training
from coilsight_training.synthesis.crops import Crops

WORST_CELLS = 2  # of a crop's good strip: about one speck's worth
SPARED_CELLS = 5  # a square this wide around any defect, in which the network may say what it likes
LEVEL_FRAMES = 64
LEVEL_QUANTILE = 0.85


def speck_loss(logits: Tensor, specks: Tensor, defects: Tensor) -> Tensor:
    """On each crop's worst good cells, since one in a million is a false alarm, and on the peak at each speck."""
    near_defects = F.max_pool2d(defects, SPARED_CELLS, 1, SPARED_CELLS // 2) > 0
    worst = logits.masked_fill(near_defects, -torch.inf).flatten(1).topk(WORST_CELLS).values
    peaks = F.max_pool2d(logits, 3, 1, 1)
    return F.softplus(worst).mean() + (F.softplus(-peaks) * specks).sum() / specks.sum().clamp(min=1)


def train_speck_net(scorer: BlendingScorer, frames: GoodFrames, crops: Crops, settings: Training) -> None:
    network = scorer.speck_net
    assert network is not None
    assert network.logit.bias is not None
    torch.nn.init.constant_(network.logit.bias, PRIOR_LOGIT)

    def loss_at(_: float) -> Tensor:
        images, truths = (
            torch.from_numpy(array).to(training_device()) for array in crops.for_speck_net(settings.batch)
        )
        with fast_precision():
            logits = network(images.contiguous(memory_format=torch.channels_last), scorer.contrast)
        cells = F.avg_pool2d(truths, STRIDE)
        return speck_loss(logits.float(), cells[:, 1:], cells.amax(1, keepdim=True))

    optimise(
        network, loss_at, "Training the speck network", steps=settings.speck_steps, learning_rate=settings.learning_rate
    )
    scorer.speck_level.fill_(_speck_level(scorer, frames))


@torch.no_grad()
def _speck_level(scorer: BlendingScorer, frames: GoodFrames) -> float:
    """Some good surfaces are full of specks. A speck counts only as far as it stands out from theirs."""
    peaks: list[float] = []
    for frame in frames.kept[:: 1 + len(frames.kept) // LEVEL_FRAMES]:
        windows = frames.windows(frame)
        window = windows[len(peaks) % len(windows)]
        spots = scorer.specks(*tile_inputs([window], scorer.tile))[1][0]
        peaks.append(float(spots[spots_on_strip(window.shape)].max()))
    return float(np.quantile(peaks, LEVEL_QUANTILE))
