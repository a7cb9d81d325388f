"""onnxruntime on the CPU, in fp32."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime

from coilsight.engines import BankSearch, TileScores
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import stack
from coilsight.recipes.bank import flat_index
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import SEARCH, STAGES


def cpu_session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    # Stages take turns, and a finished one's threads would otherwise spin on the cores that the next one needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxCpuEngine:
    max_batch = 1  # one tile fills the cores; a batch would only add latency and memory

    def __init__(self, recipe: Recipe, bank: BankSearch) -> None:
        self._tile, self.bank = recipe.manifest.tile, recipe.bank()
        self._index = flat_index(self.bank) if bank == "faiss" else None
        self._neighbours = recipe.manifest.settings.bank.neighbours
        self._sessions = {stage: cpu_session(recipe.read(stage.file)) for stage in STAGES}

    def tensors(self, tiles: Sequence[Pixels]) -> dict[str, Any]:
        """Every stage's outputs, by name."""
        padded, extents = stack(tiles, self._tile)
        tensors: dict[str, Any] = {"tiles": padded, "extents": extents, "bank": self.bank}
        for stage, session in self._sessions.items():
            if stage is SEARCH and self._index is not None:
                outputs = [np.stack([self._index.search(rows, self._neighbours)[1] for rows in tensors["features"]])]
            else:
                outputs = session.run(stage.outputs, {put.name: tensors[put.name] for put in session.get_inputs()})
            tensors.update(zip(stage.outputs, outputs, strict=True))
        return tensors

    def run(self, tiles: Sequence[Pixels]) -> list[TileScores]:
        tensors = self.tensors(tiles)
        return [TileScores(spots, map_.view) for map_, spots in zip(tensors["map"], tensors["spots"], strict=True)]


def start(recipe: Recipe, bank: BankSearch, gpu: bool) -> OnnxCpuEngine:
    return OnnxCpuEngine(recipe, bank)
