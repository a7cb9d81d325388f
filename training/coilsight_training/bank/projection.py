"""Fits the projection that shortens a patch's features."""

from collections.abc import Sequence

import torch

from coilsight.frames.pixels import Pixels
from coilsight_models.patch_features import PatchFeatures
from coilsight_training.bank.memory import patches_on_strip
from coilsight_training.networks.device import fast_precision, tile_inputs
from coilsight_training.progress import track

PATCHES = 16_000  # many times the features' length, and still a quick decomposition
SPARE_COMPONENTS = 32  # a randomised decomposition is exact only well short of the rank that it is asked for
VARIANCE_FLOOR = 1e-4  # of the mean variance, so that whitening cannot blow up a component that is all but constant


@torch.no_grad()
def fit_projection(network: PatchFeatures, windows: Sequence[Pixels], whitening: float) -> None:
    """Sets the projection to the main components of these tiles' patches.

    `whitening`, from 0 to 1, turns down the components that good strip varies most in. The total variance stays.
    """
    samples = []
    with fast_precision():
        for window in track(windows, "Finding components"):
            features = network.unprojected(*tile_inputs([window], network.tile))[0].float()
            features = features[patches_on_strip(network, window.shape)]
            samples.append(features[torch.randperm(len(features))[: PATCHES // len(windows)]])
    patches = torch.cat(samples)
    mean, (dimensions, width) = patches.mean(0), network.projection.weight.shape
    if dimensions == width:
        axes = torch.eye(width).to(mean)
    else:
        rank = min(dimensions + SPARE_COMPONENTS, *patches.shape)
        axes = torch.svd_lowrank(patches - mean, q=rank, niter=3)[2][:, :dimensions].T
    variance = ((patches - mean) @ axes.T).var(0)
    variance = variance + VARIANCE_FLOOR * variance.mean()
    gains = variance ** (-whitening / 2)
    axes = axes * (gains * (variance.sum() / (variance * gains**2).sum()).sqrt())[:, None]
    network.projection.weight.zero_()[: len(axes)] = axes
    network.projection.bias.copy_(-network.projection.weight @ mean)
