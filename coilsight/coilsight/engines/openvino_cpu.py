"""OpenVINO on the CPU. What is not in 8 bits runs in bfloat16 where the CPU has it, and else in fp32."""

import threading
from collections.abc import Mapping
from typing import Any

import openvino
from numpy.typing import NDArray

from coilsight.engines import EngineOptions
from coilsight.engines.cpu_engine import CpuEngine
from coilsight.engines.steps import Arrays, Step
from coilsight.recipes.recipe import Recipe


class _Step:
    """Fixed shapes run fastest, so the graph is compiled for those of its first call, and again if they change."""

    def __init__(self, graph: bytes, threads: int) -> None:
        self._core = openvino.Core()
        self._model = self._core.read_model(graph)
        self._inputs = [put.any_name for put in self._model.inputs]
        self._config = {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": "1", "ENABLE_CPU_PINNING": False}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._running = threading.Lock()  # a request holds the buffers of one run

    def __call__(self, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
        inputs = {name: arrays[name] for name in self._inputs}
        shapes = {name: array.shape for name, array in inputs.items()}
        with self._running:
            if shapes != self._shapes:
                self._model.reshape(shapes)
                self._request = self._core.compile_model(self._model, "CPU", self._config).create_infer_request()
                self._shapes = shapes
            return {put.any_name: array for put, array in self._request.infer(inputs, share_inputs=True).items()}


def prepare(graph: bytes, threads: int) -> Step:
    return _Step(graph, threads)


def start(recipe: Recipe, options: EngineOptions) -> CpuEngine:
    return CpuEngine(recipe, options, prepare)
