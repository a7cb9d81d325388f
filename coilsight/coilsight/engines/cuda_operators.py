"""Rewrites a graph in operators that onnxruntime has CUDA kernels for.

One node without a kernel would run on the CPU, and then the graph could not be captured.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

# The last opset in which MaxPool has a CUDA kernel. Opsets 22 and 23 add only data types, and new operators.
OPSET = 21
MICROSOFT = "com.microsoft"

Shapes = dict[str, onnx.TensorShapeProto]


def _attention(node: NodeProto, shapes: Shapes) -> list[NodeProto]:
    """Attention takes [B, heads, tokens, size], and onnxruntime's own operator [B, tokens, heads × size]."""
    result, heads = node.output[0], shapes[node.input[0]].dim[1].dim_value
    scale: dict[str, Any] = {one.name: one.f for one in node.attribute if one.name == "scale"}
    nodes = [
        helper.make_node("Constant", [], [f"{result}/{name}"], value=numpy_helper.from_array(np.array(shape)))
        for name, shape in (("joined_shape", [0, 0, -1]), ("split_shape", [0, 0, heads, -1]))
    ]
    parts = [f"{result}/{name}" for name in ("queries", "keys", "values")]
    for source, part in zip(node.input, parts, strict=True):
        nodes.append(helper.make_node("Transpose", [source], [f"{part}/by_token"], perm=[0, 2, 1, 3]))
        nodes.append(helper.make_node("Reshape", [f"{part}/by_token", f"{result}/joined_shape"], [part]))
    return [
        *nodes,
        helper.make_node("MultiHeadAttention", parts, [f"{result}/joined"], domain=MICROSOFT, num_heads=heads, **scale),
        helper.make_node("Reshape", [f"{result}/joined", f"{result}/split_shape"], [f"{result}/split"]),
        helper.make_node("Transpose", [f"{result}/split"], [result], perm=[0, 2, 1, 3]),
    ]


def _remainder(node: NodeProto, _: Shapes) -> list[NodeProto]:
    """Mod checks a computed divisor on the host. The graphs take remainders of whole numbers from zero up only."""
    (dividend, divisor), result = node.input, node.output[0]
    return [
        helper.make_node("Div", [dividend, divisor], [f"{result}/quotient"]),
        helper.make_node("Mul", [f"{result}/quotient", divisor], [f"{result}/whole"]),
        helper.make_node("Sub", [dividend, f"{result}/whole"], [result]),
    ]


REWRITES: dict[str, Callable[[NodeProto, Shapes], list[NodeProto]]] = {"Attention": _attention, "Mod": _remainder}


def for_cuda(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    shapes = {value.name: value.type.tensor_type.shape for value in graph.value_info}
    nodes = [new for node in graph.node for new in REWRITES.get(node.op_type, lambda same, _: [same])(node, shapes)]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(rewritten, opset_imports=opsets, ir_version=model.ir_version)
