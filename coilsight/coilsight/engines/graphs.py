"""Joins a recipe's stages into one ONNX graph."""

from collections.abc import Sequence

import onnx
from onnx import compose, helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import STAGES, Stage


def join(recipe: Recipe, stages: Sequence[Stage] = STAGES) -> onnx.ModelProto:
    """The bank becomes a constant. What no stage makes is an input, and the last stage's outputs are the outputs."""
    inputs: dict[str, onnx.ValueInfoProto] = {}
    nodes: list[onnx.NodeProto] = []
    made, constants = {"bank"}, [numpy_helper.from_array(recipe.bank(), "bank")]
    for stage in stages:
        model = compose.add_prefix(onnx.load_from_string(recipe.read(stage.file)), f"{stage.name}/")
        own = {f"{stage.name}/{name}": name for name in (*stage.inputs, *stage.outputs)}
        for node in model.graph.node:
            node.input[:] = [own.get(name, name) for name in node.input]
            node.output[:] = [own.get(name, name) for name in node.output]
        for value in (*model.graph.input, *model.graph.output):
            value.name = own[value.name]
        inputs |= {value.name: value for value in model.graph.input if value.name not in made}
        made |= set(stage.outputs)
        nodes += model.graph.node
        constants += model.graph.initializer
    for value in model.graph.output:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    graph = helper.make_graph(nodes, "coilsight", list(inputs.values()), model.graph.output, constants)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inputs and outputs too. Norms stay in fp32, since their squares overflow."""
    half: onnx.ModelProto = convert_float_to_float16(model, op_block_list=["ReduceL2"])
    OnnxModel(half).topological_sort()  # the casts are appended after the nodes that read them
    return half


def standalone(recipe: Recipe) -> onnx.ModelProto:
    """For other runtimes. Its metadata holds the thresholds, in the units of its outputs."""
    model, manifest = join(recipe), recipe.manifest
    notes = {
        "recipe": recipe.name,
        "recipe_version": recipe.version,
        "frame_threshold": str(manifest.thresholds.frame),
        "pixel_threshold": str(manifest.thresholds.pixel),
    }
    helper.set_model_props(model, notes)
    onnx.checker.check_model(model)
    return model
