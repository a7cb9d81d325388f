"""Builds TensorRT engines from a recipe's graphs, with `tensorrt` or `tensorrt-rtx`, and caches them."""

import hashlib
import os
from collections.abc import Collection, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from coilsight.engines import GPU_BATCH_SIZES
from coilsight.engines.graphs import half_precision, join
from coilsight.engines.tail import with_tail
from coilsight.errors import EngineError
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import STAGES, Stage

DIGEST_BYTES = 32
PLAN_REVISION = "2"  # part of the cache's keys: raise it with any change to how plans are built


@cache
def library() -> tuple[Any, Any]:
    """The module and its logger, which must outlive everything that is made with it."""
    trt = import_module("tensorrt" if find_spec("tensorrt") else "tensorrt_rtx")
    return trt, trt.Logger(trt.Logger.ERROR)


def is_rtx() -> bool:
    return bool(library()[0].__name__ == "tensorrt_rtx")


def describe_build(
    builder: Any, recipe: Recipe, stages: Sequence[Stage], only: Collection[str] | None
) -> tuple[Any, ...]:
    """The network, the builder's settings, and the parser, which owns the network's weights.

    The network is strongly typed, so that the precision is the graph's.
    """
    trt, logger = library()
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    model = half_precision(join(recipe, stages, only))
    # A plan with only some outputs is for export, and so must give the served scores by itself.
    if not parser.parse((with_tail(model, recipe) if only else model).SerializeToString()):
        errors = "; ".join(str(parser.get_error(number)) for number in range(parser.num_errors))
        raise EngineError(f"TensorRT cannot read {recipe.name}: {errors}")
    config, profile, most = builder.create_builder_config(), builder.create_optimization_profile(), max(GPU_BATCH_SIZES)
    for put in map(network.get_input, range(network.num_inputs)):
        one = tuple(put.shape)[1:]
        profile.set_shape(put.name, (1, *one), (most, *one), (most, *one))
    config.add_optimization_profile(profile)
    if is_rtx():
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or it allocates as it runs, which a capture forbids
    return network, config, parser


def build_plan(recipe: Recipe, stages: Sequence[Stage] = STAGES, only: Collection[str] | None = None) -> bytes:
    trt, logger = library()
    builder = trt.Builder(logger)
    network, config, _parser = describe_build(builder, recipe, stages, only)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EngineError(f"TensorRT cannot build {recipe.name}: its own message is above")
    return bytes(plan)


def cached_plan(recipe: Recipe, stages: Sequence[Stage] = STAGES) -> bytes:
    """An entry starts with its own digest, so that one cut short is built again."""
    trt, _ = library()
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "any"
    key = "-".join(
        [recipe.version, PLAN_REVISION, *(stage.name for stage in stages), trt.__name__, trt.__version__, gpu]
    )
    path = Path(os.environ.get("COILSIGHT_CACHE", "~/.cache/coilsight")).expanduser() / f"{key.replace('/', '_')}.plan"
    entry = path.read_bytes() if path.exists() else b""
    if hashlib.sha256(entry[DIGEST_BYTES:]).digest() != entry[:DIGEST_BYTES]:
        plan = build_plan(recipe, stages)
        entry = hashlib.sha256(plan).digest() + plan
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(entry)
    return entry[DIGEST_BYTES:]
