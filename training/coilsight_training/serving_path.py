"""Computes for `fit` as the engine that serves a precision does, so that banks and thresholds hold in service."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from coilsight.engines import SCORES, Output, engine_kind, fastest_on_cpu
from coilsight.engines.cpu_search import graph_search
from coilsight.engines.steps import Arrays, Step, pruned
from coilsight.engines.torch_engine import run_stages
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import stack
from coilsight.recipes.bank import Rows
from coilsight.recipes.manifest import Precision
from coilsight.recipes.stages import FEATURES, REFINE, Stage
from coilsight_models.detector import Detector
from coilsight_training.networks.device import training_device


class ServingPath:
    """On a GPU, `float` runs in torch. Everything else runs from the exported graphs, on the fastest CPU runtime."""

    def __init__(self, precision: Precision, detector: Detector, features_graph: bytes) -> None:
        self.precision, self.network, self.features_graph = precision, detector.features, features_graph
        self._detector = detector
        self._on_gpu = precision == "float" and training_device().type == "cuda"
        self._features = self._in_torch(FEATURES) if self._on_gpu else self._on_cpu(features_graph)
        self._refine: dict[Output, Step] = {}

    def use_refine_graph(self, graph: bytes) -> None:
        """The last stage is trained on this path's features, and so comes later."""
        self._refine = {
            name: self._in_torch(REFINE) if self._on_gpu else self._on_cpu(pruned(graph, [name])) for name in SCORES
        }

    def encode(self, window: Pixels) -> Rows:
        """[N, D]"""
        features: Rows = self._features(self._inputs(window))["features"][0]
        return features

    def search(self, rows: Rows) -> Step:
        """From `features` and `hidden` to `nearest`."""
        return self._on_cpu(graph_search(rows, self._detector.search.neighbours, self.precision, hiding=True))

    def refine(self, output: Output, window: Pixels, features: Rows, nearest: NDArray[Any], bank: Rows) -> NDArray[Any]:
        found = {"features": features[None], "nearest": nearest[None], "bank": bank}
        result: NDArray[Any] = self._refine[output](self._inputs(window) | found)[output][0]
        return result

    def _inputs(self, window: Pixels) -> Arrays:
        return dict(zip(FEATURES.inputs, stack([window], self.network.tile), strict=True))

    def _on_cpu(self, graph: bytes) -> Step:
        step: Step = engine_kind(fastest_on_cpu([self.precision])).module().prepare(graph, torch.get_num_threads())
        return step

    def _in_torch(self, stage: Stage) -> Step:
        @torch.no_grad()
        def step(arrays: Mapping[str, NDArray[Any]]) -> Arrays:
            inputs = {name: torch.from_numpy(arrays[name]).to(training_device()) for name in stage.inputs}
            return {name: one.cpu().numpy() for name, one in run_stages(self._detector, [stage], inputs).items()}

        return step
