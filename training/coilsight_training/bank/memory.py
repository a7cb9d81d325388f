"""Builds one precision's bank of good patches, and searches it as if a given frame had never been seen."""

import math
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from coilsight.engines import Output
from coilsight.errors import InputError
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import spots_on_strip
from coilsight.recipes.bank import Rows
from coilsight_models.patch_features import PatchFeatures
from coilsight_training.bank.coreset import greedy_coreset
from coilsight_training.bank.encoded import Encoded
from coilsight_training.networks.device import training_device
from coilsight_training.progress import track
from coilsight_training.settings import Bank

MIN_ROWS = 16  # the most neighbours that the settings allow
FAR_AWAY = 1e4  # a coordinate that no patch's features come near
# As shares of `bank.views`: the fewest flipped and relit copies, however many frames there are, and those cut short.
MIN_VARIED_SHARE = 1 / 5
CUT_SHARE = 1 / 3


def patches_on_strip(network: PatchFeatures, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Their numbers among the tile's N."""
    rows, columns = network.used(torch.tensor([shape]))[0].tolist()
    return np.arange(math.prod(network.grid)).reshape(network.grid)[:rows, :columns].ravel()


class Memory:
    """The bank, with the frame that each row came from.

    A frame finds its own patches in the bank, which would make good strip look better than it will in service. So
    every search here names a frame, and leaves out the rows of that frame and of its twins.
    """

    def __init__(self, encoded: Encoded, settings: Bank, rng: Generator) -> None:
        """Every tile gives the same number of candidates, so memory does not grow with the number of frames."""
        path, frames = encoded.path, encoded.frames
        self.path, self.frames, self.features_of = path, frames, encoded.of
        tiles = sum(len(frames.tiling(frame).places) for frame in frames.kept)
        varied = max(settings.views - tiles, int(MIN_VARIED_SHARE * settings.views))
        share = max(1, settings.candidates // (tiles + varied))
        candidates, owners = [], []

        def add(frame: int, features: Rows, shape: tuple[int, ...]) -> None:
            candidates.append(features[rng.permutation(patches_on_strip(path.network, shape))[:share]])
            owners.append(np.full(len(candidates[-1]), frame))

        for frame in (frame for frame in frames.kept if frame not in frames.suspect):
            for features, shape in zip(encoded.of(frame), frames.tiling(frame).shapes(), strict=True):
                add(frame, features, shape)
        for cut_share in track([0.0] * varied + [1.0] * int(CUT_SHARE * settings.views), "Encoding variations"):
            view = frames.varied_view(rng, cut_share)
            add(view.frame, path.encode(view.pixels), view.pixels.shape)
        points = np.concatenate(candidates)
        chosen = greedy_coreset(points, settings.size, rng)
        self._use(points[chosen], np.concatenate(owners)[chosen])

    def _use(self, rows: Rows, owners: NDArray[np.integer]) -> None:
        self.rows, self._owners, self._search = rows, owners, self.path.search(rows)
        self._far = rows.copy()  # in which rows are moved away for one call
        self._bank = torch.from_numpy(rows).to(training_device())

    def leave_out(self, frames: list[int], why: str) -> None:
        for frame in frames:
            self.frames.leave_out(frame, why)
        if frames:
            kept = ~np.isin(self._owners, frames)
            self._use(self.rows[kept], self._owners[kept])

    def _nearest(self, frame: int | None, features: Rows) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The nearest rows [N, neighbours] for one tile's features, and which rows were hidden from it."""
        hidden = np.isin(self._owners, [] if frame is None else self.frames.twins(frame))
        if frame is not None and np.count_nonzero(~hidden) < MIN_ROWS:
            raise InputError(f"{self.frames.paths[frame]} alone fills the bank: add frames like it, or raise bank.size")
        return self._search({"features": features[None], "hidden": hidden})["nearest"][0], hidden

    def searched(self, frame: int, features: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """What a scorer in torch takes for one tile: its features, their nearest rows, and the bank."""
        queries, nearest = (torch.from_numpy(one[None]) for one in (features, self._nearest(frame, features)[0]))
        return queries.to(self._bank.device), nearest.to(self._bank.device), self._bank

    def score(self, frame: int, window: Pixels) -> float:
        """The highest spot of any pixels that come from that frame."""
        return float(self.output("spots", frame, window, self.path.encode(window))[spots_on_strip(window.shape)].max())

    def output(self, name: Output, frame: int | None, window: Pixels, features: Rows) -> NDArray[Any]:
        """What the serving path gives for one tile. With no frame, the whole bank is searched."""
        nearest, hidden = self._nearest(frame, features)
        # The reweighted score searches the bank once more by itself.
        self._far[hidden] = FAR_AWAY
        try:
            return self.path.refine(name, window, features, nearest, self._far)
        finally:
            self._far[hidden] = self.rows[hidden]
