"""Makes the 8-bit form of the features' graph."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from coilsight.engines import onnx_cpu
from coilsight.engines.int8 import int8_product
from coilsight.frames.pixels import Pixels
from coilsight.inspection.tiling import stack
from coilsight_training.progress import track

SAMPLE_STEP = 2  # every other patch is enough to tell how the channels move together


def _linear_layers(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The products with constant weights that a bias follows, which leaves out those that resize the tile.

    The last one is left out too. It is the projection, which amplifies faint directions and would amplify rounding.
    """
    constants = {one.name for one in graph.initializer}
    biased = {node.input[0] for node in graph.node if node.op_type == "Add" and node.input[1] in constants}
    products = (node for node in graph.node if node.op_type == "MatMul" and node.input[1] in constants)
    return [node for node in products if node.output[0] in biased][:-1]


def quantised(graph: bytes, windows: Sequence[Pixels], tile: tuple[int, int]) -> bytes:
    """`windows` give the range of each layer's input. They should show defects too, or those would be clipped."""
    model, probe = onnx.load_from_string(graph), onnx.load_from_string(graph)
    layers = {node.output[0]: node.input[0] for node in _linear_layers(model.graph)}
    probe.graph.output.extend(onnx.ValueInfoProto(name=source) for source in set(layers.values()))
    run = onnx_cpu.prepare(probe.SerializeToString(), torch.get_num_threads())
    extremes: dict[str, list[np.ndarray]] = {source: [] for source in layers.values()}
    moments: dict[str, np.ndarray] = {}
    for window in track(windows, "Measuring ranges for INT8"):
        tiles, extents = stack([window], tile)
        values = run({"tiles": tiles, "extents": extents})
        for source, seen in extremes.items():
            channels = values[source].reshape(-1, values[source].shape[-1])
            seen += channels.min(0), channels.max(0)
            some = torch.from_numpy(channels[::SAMPLE_STEP])
            moments[source] = moments.get(source, 0) + (some.T @ some).numpy()

    constants, nodes = {one.name: one for one in model.graph.initializer}, []
    for node in model.graph.node:
        if node.output[0] not in layers:
            nodes.append(node)
            continue
        source, weights = node.input[0], numpy_helper.to_array(constants[node.input[1]])
        low, high = np.min(extremes[source], 0), np.max(extremes[source], 0)
        replacement, added = int8_product(source, weights, node.output[0], low, high, moments[source])
        nodes += replacement
        constants |= {one.name: one for one in added}
    needed = {name for node in nodes for name in node.input}
    kept = [one for name, one in constants.items() if name in needed]
    rewritten = onnx.helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, kept)
    return bytes(
        onnx.helper.make_model(
            rewritten, opset_imports=model.opset_import, ir_version=model.ir_version
        ).SerializeToString()
    )
