"""TensorRT, through its own Python API, replayed as CUDA graphs."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from coilsight.engines import EngineOptions
from coilsight.engines.bound_engine import BoundEngine, Tensors
from coilsight.engines.cuda_graph import Launch, require_cuda
from coilsight.engines.tensorrt_plan import cached_plan, is_rtx, library
from coilsight.errors import EngineError
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import Stage


class _Execution:
    """One batch size's context, bound to fixed tensors."""

    def __init__(self, runtime: Any, engine: Any, tensors: Tensors) -> None:
        trt, _ = library()
        config = engine.create_runtime_config()
        if is_rtx():
            # By default it starts on slow stand-in kernels and swaps them later, which a captured graph never would.
            config.dynamic_shapes_kernel_specialization_strategy = trt.DynamicShapesKernelSpecializationStrategy.EAGER
        self._context = context = engine.create_execution_context(config)
        self._owners = config, engine, runtime  # a context must not outlive them
        if context is None:
            raise EngineError("TensorRT could not make an execution context: is the GPU's memory full?")
        types = {trt.float16: torch.float16, trt.float32: torch.float32, trt.int64: torch.int64}
        names = [engine.get_tensor_name(number) for number in range(engine.num_io_tensors)]
        inputs = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]
        for name in inputs:
            if not context.set_input_shape(name, tuple(tensors[name].shape)):
                raise EngineError(f"TensorRT refused the shape of {name}")
        for name in names:
            if name not in inputs:
                dtype = types[engine.get_tensor_dtype(name)]
                tensors[name] = torch.zeros(tuple(context.get_tensor_shape(name)), dtype=dtype, device="cuda")
            if not context.set_tensor_address(name, tensors[name].data_ptr()):
                raise EngineError(f"TensorRT refused the address of {name}")

    def __call__(self) -> None:
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise EngineError("TensorRT could not queue the batch")


def start(recipe: Recipe, options: EngineOptions) -> BoundEngine:
    require_cuda()
    trt, logger = library()
    runtime = trt.Runtime(logger)

    @cache
    def engine(*stages: Stage) -> Any:
        loaded = runtime.deserialize_cuda_engine(cached_plan(recipe, stages))
        if loaded is None:
            raise EngineError(f"{trt.__name__} cannot run on this GPU: its own message is above")
        return loaded

    def bind(stages: Sequence[Stage], tensors: Tensors) -> Launch:
        return _Execution(runtime, engine(*stages), tensors)

    return BoundEngine(recipe, bind, options)
