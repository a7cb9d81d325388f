"""onnxruntime on a GPU, in fp16, with I/O binding.

torch captures its work as a CUDA graph. onnxruntime's own capture would forbid other threads' allocations meanwhile.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import onnxruntime
import torch

from coilsight.engines import EngineOptions
from coilsight.engines.bound_engine import BoundEngine, Tensors
from coilsight.engines.cuda_graph import Launch, require_cuda
from coilsight.engines.cuda_session import graph_for_cuda, open_session
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import Stage

TYPES: dict[str, tuple[Any, torch.dtype]] = {
    "tensor(uint8)": (np.uint8, torch.uint8),
    "tensor(int64)": (np.int64, torch.int64),
    "tensor(float16)": (np.float16, torch.float16),
}


def _bind_session(graph: bytes, tensors: Tensors) -> Launch:
    """One session for each batch size, since a CUDA graph holds fixed shapes and addresses."""
    device, batch = tensors["tiles"].device, len(tensors["tiles"])
    session = open_session(graph, batch, torch.cuda.current_stream().cuda_stream if device.type == "cuda" else None)
    for output in session.get_outputs():
        tensors[output.name] = torch.zeros((batch, *output.shape[1:]), dtype=TYPES[output.type][1], device=device)
    binding = session.io_binding()
    for attach, puts in ((binding.bind_input, session.get_inputs()), (binding.bind_output, session.get_outputs())):
        for put in puts:
            tensor = tensors[put.name]
            attach(put.name, device.type, device.index or 0, TYPES[put.type][0], tuple(tensor.shape), tensor.data_ptr())
    run_options = onnxruntime.RunOptions()
    run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    return partial(session.run_with_iobinding, binding, run_options)


def start(recipe: Recipe, options: EngineOptions) -> BoundEngine:
    if options.kind.gpu:
        require_cuda()
    graph = cache(lambda *stages: graph_for_cuda(recipe, stages))

    def bind(stages: Sequence[Stage], tensors: Tensors) -> Launch:
        return _bind_session(graph(*stages), tensors)

    return BoundEngine(recipe, bind, options)
