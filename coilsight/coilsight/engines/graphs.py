"""Joins a recipe's stages into one ONNX graph."""

from collections.abc import Collection, Sequence

import onnx
from onnx import compose, helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from coilsight.engines import SCORES
from coilsight.engines.tail import with_tail
from coilsight.recipes.recipe import Recipe
from coilsight.recipes.stages import STAGES, Stage


def join(recipe: Recipe, stages: Sequence[Stage] = STAGES, only: Collection[str] | None = None) -> onnx.ModelProto:
    """The bank becomes a constant. What no stage makes is an input, and what any makes, or `only` that, an output."""
    inputs: dict[str, onnx.ValueInfoProto] = {}
    outputs: list[onnx.ValueInfoProto] = []
    inner: list[onnx.ValueInfoProto] = []
    nodes: list[onnx.NodeProto] = []
    made, constants = {"bank"}, [numpy_helper.from_array(recipe.bank(), "bank")]
    for stage in stages:
        model = compose.add_prefix(onnx.load_from_string(recipe.graph(stage)), f"{stage.name}/")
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
        outputs += [value for value in model.graph.output if only is None or value.name in only]
        # cuda_operators.py needs these shapes.
        factors = {name for node in model.graph.node if node.op_type in ("Attention", "MatMul") for name in node.input}
        inner += [value for value in model.graph.value_info if value.name in factors]
    for value in outputs:
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    graph = helper.make_graph(nodes, "coilsight", list(inputs.values()), outputs, constants, value_info=inner)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inputs and outputs too. Norms stay in fp32, since their squares overflow."""
    half: onnx.ModelProto = convert_float_to_float16(model, op_block_list=["ReduceL2"])
    OnnxModel(half).topological_sort()  # the casts are appended after the nodes that read them
    return half


def standalone(recipe: Recipe) -> onnx.ModelProto:
    """For other runtimes. Its metadata holds the thresholds, in the units of its outputs."""
    model, thresholds = with_tail(join(recipe, only=SCORES), recipe), recipe.manifest.thresholds["float"]
    notes = {
        "recipe": recipe.name,
        "recipe_version": recipe.version,
        "frame_threshold": str(thresholds.frame),
        "pixel_threshold": str(thresholds.pixel),
    }
    helper.set_model_props(model, notes)
    onnx.checker.check_model(model)
    return model
