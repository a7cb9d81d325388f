"""Runs a recipe's ONNX graphs one after the other, on either CPU runtime."""

from collections.abc import Collection, Sequence
from typing import Any

from numpy.typing import NDArray

from coilsight.engines import SCORES, EngineOptions, Output, Outputs
from coilsight.engines.cpu_search import faiss_search, graph_search
from coilsight.engines.steps import Arrays, Prepare, pruned
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import stack
from coilsight.recipes.bank import Rows
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import FEATURES, REFINE


class CpuEngine:
    """The last stage is split by its outputs, so that the map costs nothing until it is read."""

    max_batch = 1  # one tile fills the cores; a batch would only add latency and memory

    def __init__(self, recipe: Recipe, options: EngineOptions, prepare: Prepare) -> None:
        self._manifest, self._options, self._prepare = recipe.manifest, options, prepare
        self._features = prepare(recipe.graph(FEATURES, options.kind.precision), options.threads)
        refine = recipe.graph(REFINE)
        self._spots, self._map = (prepare(pruned(refine, [name]), options.threads) for name in SCORES)
        self.use_bank(recipe.bank(options.kind.precision))

    def use_bank(self, rows: Rows) -> None:
        """For `teach`. Not to be called while tiles are being scored."""
        neighbours, threads, precision = self._manifest.neighbours, self._options.threads, self._options.kind.precision
        self.bank = rows
        if self._options.bank == "faiss":
            self._search = faiss_search(rows, neighbours, threads)
        else:
            self._search = self._prepare(graph_search(rows, neighbours, precision), threads)

    def run(self, tiles: Sequence[Pixels], outputs: Collection[Output] = SCORES) -> list[Outputs]:
        return [self._run_one(tile, outputs) for tile in tiles]

    def _run_one(self, tile: Pixels, outputs: Collection[Output]) -> Outputs:
        padded, extents = stack([tile], self._manifest.tile)
        arrays: Arrays = {"tiles": padded, "extents": extents, "bank": self.bank}
        for step in (self._features, self._search, self._spots):
            arrays |= step(arrays)
        ready: dict[Output, NDArray[Any]] = {name: arrays[name][0] for name in outputs if name != "map"}
        return Outputs(ready, {"map": lambda: self._map(arrays)["map"][0]} if "map" in outputs else {})
