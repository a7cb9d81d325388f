"""The good frames' features in one precision. They stay on disk, so that their number does not count against memory."""

from pathlib import Path

import numpy as np
import torch

from coilsight.recipes.bank import Rows
from coilsight_training.good_frames import GoodFrames
from coilsight_training.progress import track
from coilsight_training.serving_path import ServingPath


class Encoded:
    def __init__(self, path: ServingPath, frames: GoodFrames, spill: Path) -> None:
        self.path, self.frames, self._spill = path, frames, spill
        for frame in track(frames.kept, f"Encoding frames ({path.precision})"):
            np.save(self._file(frame), np.array([path.encode(window) for window in frames.windows(frame)], np.float16))

    def _file(self, frame: int) -> Path:
        return self._spill / f"{self.path.precision}-{frame}.npy"

    def of(self, frame: int) -> Rows:
        """[tiles, N, D]"""
        return np.asarray(np.load(self._file(frame)), np.float32)

    def on_strip(self, frame: int) -> list[Rows]:
        """For each tile, [rows, columns, D] of the patches that show strip."""
        network = self.path.network
        used = network.used(torch.tensor(self.frames.tiling(frame).shapes())).tolist()
        grids = self.of(frame).reshape(len(used), *network.grid, -1)
        return [grid[:rows, :columns] for grid, (rows, columns) in zip(grids, used, strict=True)]
