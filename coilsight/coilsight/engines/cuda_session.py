"""An onnxruntime session that runs wholly on the GPU, or does not open."""

from collections.abc import Sequence
from typing import Any

import onnxruntime

from coilsight.engines.cuda_operators import for_cuda
from coilsight.engines.graphs import half_precision, join
from coilsight.errors import EngineError
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import Stage

CUDA = "CUDAExecutionProvider"


def graph_for_cuda(recipe: Recipe, stages: Sequence[Stage]) -> bytes:
    return bytes(for_cuda(half_precision(join(recipe, stages))).SerializeToString())


def open_session(graph: bytes, batch: int, stream: int | None) -> Any:
    """Without a CUDA stream it runs on the CPU, which is how the graphs' numbers are tested where there is no GPU."""
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", batch)
    options.intra_op_num_threads = 1  # the host only queues work
    provider: tuple[str, dict[str, str]] = "CPUExecutionProvider", {}
    if stream is not None:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        provider = CUDA, {"user_compute_stream": str(stream)}
    session = onnxruntime.InferenceSession(graph, options, providers=[provider], enable_fallback=False)
    if provider[0] not in session.get_providers():
        raise EngineError("onnxruntime could not start CUDA, and would have run on the CPU")
    return session
