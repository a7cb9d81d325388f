"""Rewrites a graph in operators that onnxruntime has CUDA kernels for.

A node that runs on the CPU, or that copies from the host as it runs, cannot be part of a CUDA graph.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

# The last opset in which MaxPool has a CUDA kernel. Opsets 22 and 23 add only data types, and new operators.
OPSET = 21
MICROSOFT = "com.microsoft"

Shapes = dict[str, list[int]]  # with 0 for the batch


def _attention(node: NodeProto, shapes: Shapes) -> list[NodeProto]:
    """Attention takes [B, heads, tokens, size], and onnxruntime's own operator [B, tokens, heads × size]."""
    result, heads = node.output[0], shapes[node.input[0]][1]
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


def _product(node: NodeProto, shapes: Shapes) -> list[NodeProto]:
    """One matrix times a batch of them is turned round, since that kernel copies a list of addresses from the host."""
    (left, right), result = node.input, node.output[0]
    rank = len(shapes.get(right, ()))
    if len(shapes.get(left, ())) != 2 or rank <= 2:
        return [node]
    swap = [*range(rank - 2), rank - 1, rank - 2]
    return [
        helper.make_node("Transpose", [left], [f"{result}/left"], perm=[1, 0]),
        helper.make_node("Transpose", [right], [f"{result}/right"], perm=swap),
        helper.make_node("MatMul", [f"{result}/right", f"{result}/left"], [f"{result}/turned"]),
        helper.make_node("Transpose", [f"{result}/turned"], [result], perm=swap),
    ]


REWRITES: dict[str, Callable[[NodeProto, Shapes], list[NodeProto]]] = {
    "Attention": _attention,
    "MatMul": _product,
    "Mod": _remainder,
}


def for_cuda(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in graph.value_info}
    shapes |= {constant.name: list(constant.dims) for constant in graph.initializer}
    nodes = [new for node in graph.node for new in REWRITES.get(node.op_type, lambda same, _: [same])(node, shapes)]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(rewritten, opset_imports=opsets, ir_version=model.ir_version)
