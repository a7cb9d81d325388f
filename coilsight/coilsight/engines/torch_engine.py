"""torch: on a GPU in fp16, compiled and replayed as CUDA graphs; on the CPU in plain fp32, as the reference."""

from collections.abc import Sequence

import safetensors.torch
import torch

from coilsight.engines import EngineOptions
from coilsight.engines.bound_engine import BoundEngine, Tensors
from coilsight.engines.cuda_graph import Launch, require_cuda
from coilsight.recipes.recipe import WEIGHTS, Recipe
from coilsight.recipes.stages import Stage
from coilsight_models.architecture import Architecture
from coilsight_models.detector import Detector

# Every recipe and batch size compiles the same function again, and dynamo's own limit is 8.
MAX_COMPILATIONS = 256


def load_detector(recipe: Recipe) -> Detector:
    detector = Detector(Architecture.model_validate(recipe.manifest.architecture))
    detector.load_state_dict(safetensors.torch.load(recipe.read(WEIGHTS)))
    return detector.requires_grad_(False)


def run_stages(detector: Detector, stages: Sequence[Stage], inputs: Tensors) -> Tensors:
    """Every stage's outputs, by name."""
    tensors = dict(inputs)
    for stage in stages:
        outputs = getattr(detector, stage.name)(*(tensors[name] for name in stage.inputs))
        tensors.update(zip(stage.outputs, outputs if isinstance(outputs, tuple) else [outputs], strict=True))
    return {name: tensors[name] for stage in stages for name in stage.outputs}


def start(recipe: Recipe, options: EngineOptions) -> BoundEngine:
    gpu = options.kind.gpu
    if gpu:
        require_cuda()
    torch.set_num_threads(options.threads)
    device, dtype = ("cuda", torch.float16) if gpu else ("cpu", torch.float32)
    detector, rows = load_detector(recipe).to(device, dtype), torch.from_numpy(recipe.bank()).to(device, dtype)
    forward = torch.compile(run_stages, dynamic=False, fullgraph=True) if gpu else run_stages

    def bind(stages: Sequence[Stage], tensors: Tensors) -> Launch:
        names = list(tensors)
        return lambda: tensors.update(
            forward(detector, stages, {"bank": rows} | {name: tensors[name] for name in names})
        )

    with torch._dynamo.config.patch(recompile_limit=MAX_COMPILATIONS):
        return BoundEngine(recipe, bind, options)
