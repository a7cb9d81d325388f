"""onnxruntime on a GPU, in fp16, with I/O binding and CUDA graphs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import onnxruntime
import torch

from coilsight.engines import BankSearch
from coilsight.engines.bound_engine import WARM_UP_RUNS, BoundEngine, Launch, Tensors, require_cuda
from coilsight.engines.graphs import half_precision, join
from coilsight.errors import EngineError
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import Stage

CUDA = "CUDAExecutionProvider"
TYPES: dict[str, tuple[Any, torch.dtype]] = {
    "tensor(uint8)": (np.uint8, torch.uint8),
    "tensor(int64)": (np.int64, torch.int64),
    "tensor(float16)": (np.float16, torch.float16),
}


def bind_session(graph: bytes, tensors: Tensors) -> Launch:
    """One session for each batch size, since a CUDA graph holds fixed shapes and addresses."""
    device = tensors["tiles"].device
    options, run_options = onnxruntime.SessionOptions(), onnxruntime.RunOptions()
    options.add_free_dimension_override_by_name("batch", len(tensors["tiles"]))
    provider: tuple[str, dict[str, str]] = "CPUExecutionProvider", {}
    if device.type == "cuda":
        provider = CUDA, {"enable_cuda_graph": "1", "user_compute_stream": str(torch.cuda.current_stream().cuda_stream)}
        run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=[provider])
    if provider[0] not in session.get_providers():
        raise EngineError("onnxruntime could not start CUDA, and would have run on the CPU")
    session.disable_fallback()

    for output in session.get_outputs():
        shape = len(tensors["tiles"]), *output.shape[1:]
        tensors[output.name] = torch.zeros(shape, dtype=TYPES[output.type][1], device=device)
    binding = session.io_binding()
    for attach, puts in ((binding.bind_input, session.get_inputs()), (binding.bind_output, session.get_outputs())):
        for put in puts:
            tensor = tensors[put.name]
            attach(put.name, device.type, device.index or 0, TYPES[put.type][0], tuple(tensor.shape), tensor.data_ptr())
    return partial(session.run_with_iobinding, binding, run_options)


def start(recipe: Recipe, bank: BankSearch, gpu: bool) -> BoundEngine:
    if gpu:
        require_cuda()
    thread = ThreadPoolExecutor(1, "onnx-cuda")  # onnxruntime keeps a CUDA graph with the thread that captured it

    @cache
    def graph(*stages: Stage) -> bytes:
        return bytes(half_precision(join(recipe, stages)).SerializeToString())

    def bind(stages: Sequence[Stage], tensors: Tensors) -> Launch:
        run = bind_session(graph(*stages), tensors)

        def launch() -> None:
            thread.submit(run).result()

        for _ in range(WARM_UP_RUNS):
            launch()
        return launch

    return BoundEngine(recipe, bind, bank, gpu)
