"""Builds the bank of good patches, and searches it as if a given frame had never been seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from coilsight.errors import InputError
from coilsight.frames.pixels import Pixels
from coilsight.recipes.bank import Rows, flat_index, has_gpu
from coilsight.recipes.settings import Settings
from coilsight_models.patch_features import PatchFeatures
from coilsight_training.bank.coreset import greedy_coreset
from coilsight_training.good_frames import GoodFrames
from coilsight_training.networks.device import fast_precision, tile_inputs, training_device
from coilsight_training.progress import track

PROJECTION_VIEWS = 32
PROJECTION_PATCHES = 16_000


@torch.no_grad()
def encode(network: PatchFeatures, window: Pixels, *, project: bool = True) -> Tensor:
    """[N, D]"""
    with fast_precision():
        features = network.unprojected(*tile_inputs([window], network.tile))[0].float()
    projected: Tensor = network.projection(features) if project else features
    return projected


def patches_on_strip(network: PatchFeatures, shape: tuple[int, ...]) -> Tensor:
    """Their numbers among the tile's N."""
    rows, columns = network.used(torch.tensor([shape]))[0].tolist()
    return torch.arange(math.prod(network.grid)).view(network.grid)[:rows, :columns].flatten()


def _sample(network: PatchFeatures, features: Tensor, shape: tuple[int, ...], count: int) -> Tensor:
    patches = patches_on_strip(network, shape)
    return features[patches[torch.randperm(len(patches))[:count]]]


@torch.no_grad()
def fit_projection(network: PatchFeatures, windows: Sequence[Pixels], whitening: float) -> None:
    """Sets the projection to the main components of these tiles' patches.

    `whitening`, from 0 to 1, turns down the components that good strip varies most in. The total variance stays.
    """
    share = PROJECTION_PATCHES // len(windows)
    patches = torch.cat(
        [
            _sample(network, encode(network, one, project=False), one.shape, share)
            for one in track(windows, "Finding components")
        ]
    )
    mean, (dimensions, width) = patches.mean(0), network.projection.weight.shape
    if dimensions == width:
        axes = torch.eye(width).to(mean)
    else:
        axes = torch.svd_lowrank(patches - mean, q=min(dimensions + 32, *patches.shape), niter=3)[2][:, :dimensions].T
    variance = ((patches - mean) @ axes.T).var(0)
    variance = variance + 1e-4 * variance.mean()
    gains = variance ** (-whitening / 2)
    axes = axes * (gains * (variance.sum() / (variance * gains**2).sum()).sqrt())[:, None]
    network.projection.weight.zero_()[: len(axes)] = axes
    network.projection.bias.copy_(-network.projection.weight @ mean)


@dataclass
class Memory:
    """The bank, with the frame that each row came from."""

    rows: Rows
    owners: NDArray[np.integer]
    frames: GoodFrames
    neighbours: int
    spill: Path  # holds every good frame's features

    def features_of(self, frame: int) -> Tensor:
        """[tiles, N, D]"""
        return torch.from_numpy(np.load(self.spill / f"{frame}.npy")).to(training_device()).float()

    def search_without(self, frame: int, features: Tensor) -> tuple[Tensor, Tensor]:
        """The nearest rows [..., neighbours] and the bank that they number, with the frame and its twins left out.

        A frame finds its own patches in the bank, which would make good strip look better than it will in service.
        """
        rows = self.rows[~np.isin(self.owners, self.frames.twins(frame))]
        if len(rows) < 16:
            raise InputError(f"{self.frames.paths[frame]} alone fills the bank: add frames like it, or raise bank.size")
        queries = features.flatten(0, -2).cpu().numpy()
        nearest = torch.from_numpy(flat_index(rows, gpu=has_gpu()).search(queries, self.neighbours)[1])
        return nearest.view(*features.shape[:-1], -1).to(features.device), torch.from_numpy(rows).to(features.device)

    def forget(self, frame: int) -> None:
        kept = self.owners != frame
        self.rows, self.owners = self.rows[kept], self.owners[kept]


def build_memory(network: PatchFeatures, frames: GoodFrames, settings: Settings, rng: Generator, spill: Path) -> Memory:
    """Every tile gives the same number of candidates, so memory does not grow with the number of frames."""
    views = [frames.varied_view(rng).pixels for _ in range(min(PROJECTION_VIEWS, 4 * len(frames.kept)))]
    fit_projection(network, views, settings.features.whitening)
    tiles = sum(len(frames.tiling(frame).places) for frame in frames.kept)
    extra, cut = max(settings.bank.views - tiles, settings.bank.views // 5), settings.bank.views // 3
    share = max(1, settings.bank.candidates // (tiles + extra))
    candidates, owners = [], []

    def add(frame: int, window: Pixels) -> Tensor:
        features = encode(network, window)
        candidates.append(_sample(network, features, window.shape, share))
        owners.append(np.full(len(candidates[-1]), frame))
        return features

    for frame in track(frames.kept, "Encoding frames"):
        features = torch.stack([add(frame, window) for window in frames.windows(frame)])
        np.save(spill / f"{frame}.npy", features.half().cpu().numpy())
    for cut_share in track([0.0] * extra + [1.0] * cut, "Encoding variations"):
        view = frames.varied_view(rng, cut_share)
        add(view.frame, view.pixels)
    points = torch.cat(candidates)
    chosen = greedy_coreset(points, settings.bank.size)
    return Memory(
        points[chosen].cpu().numpy(), np.concatenate(owners)[chosen.numpy()], frames, settings.bank.neighbours, spill
    )
