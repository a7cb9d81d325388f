"""The two ways in which the CPU engines find each patch's nearest rows of the bank."""

from collections.abc import Mapping
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from coilsight.engines.int8 import int8_product
from coilsight.engines.steps import Arrays, Step
from coilsight.recipes.bank import Rows, flat_index
from coilsight.recipes.manifest import Precision

GROUP_ROWS = 32  # near the square root of rows over neighbours, where the two rankings below cost the least together
FAR = -1e30  # the closeness of a row that must not be found
# A defect's features can lie beyond the bank's range. Clipping them moves only which rows are found, not the distance.
RANGE_MARGIN = 1.5
OPSET, IR_VERSION = 21, 10


def faiss_search(rows: Rows, neighbours: int, threads: int) -> Step:
    index = flat_index(rows)

    def search(arrays: Mapping[str, NDArray[Any]]) -> Arrays:
        faiss.omp_set_num_threads(threads)  # it holds for the calling thread only
        return {"nearest": index.search(arrays["features"][0], neighbours)[1][None]}

    return search


def graph_search(rows: Rows, neighbours: int, precision: Precision, *, hiding: bool = False) -> bytes:
    """An ONNX graph from `features` [1, N, D] to `nearest` [1, N, neighbours], with the bank as a constant.

    Ranking all rows would take longer than the product that compares them. But the k nearest rows lie in the k groups
    whose own nearest are the nearest, so it ranks the groups, and then the rows of those k.

    With `hiding`, it also takes `hidden` [rows], which is true for the rows that must not be found.
    """
    groups = max(neighbours, -(-len(rows) // GROUP_ROWS))
    spare = GROUP_ROWS * groups - len(rows)
    columns = np.ascontiguousarray(np.pad(rows, ((0, spare), (0, 0))).T)
    # A query's own length changes no order, so closeness is its product with a row, less half of the row's square.
    offsets = np.pad(-0.5 * np.square(rows).sum(1), (0, spare), constant_values=FAR)
    node = helper.make_node
    if precision == "int8":
        low, high = RANGE_MARGIN * rows.min(0), RANGE_MARGIN * rows.max(0)
        nodes, constants = int8_product("features", columns, "products", low, high)
    else:
        nodes, constants = [node("MatMul", ["features", "columns"], ["products"])], []
        constants.append(numpy_helper.from_array(columns, "columns"))
    inputs = [helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, "patches", rows.shape[1]])]
    values: dict[str, Any] = {
        "offsets": offsets,
        "grouped_shape": [1, -1, GROUP_ROWS, groups],
        "member_axis": [2],
        "count": [neighbours],
        "last_axis": [-1],
        "members": np.arange(GROUP_ROWS) * groups,
        "candidates_shape": [1, -1, neighbours * GROUP_ROWS],
    }
    if hiding:
        inputs.append(helper.make_tensor_value_info("hidden", TensorProto.BOOL, [len(rows)]))
        values |= {"far": np.float32(FAR), "spare": [0, spare]}
        nodes += [
            node("Pad", ["hidden", "spare"], ["all_hidden"]),
            node("Where", ["all_hidden", "far", "offsets"], ["shown"]),
        ]
    nodes += [
        node("Add", ["products", "shown" if hiding else "offsets"], ["closeness"]),
        node("Reshape", ["closeness", "grouped_shape"], ["grouped"]),
        node("ReduceMax", ["grouped", "member_axis"], ["group_closeness"], keepdims=0),
        node("TopK", ["group_closeness", "count"], ["best_closeness", "best_groups"]),
        node("Unsqueeze", ["best_groups", "last_axis"], ["first_rows"]),
        node("Add", ["first_rows", "members"], ["their_rows"]),
        node("Reshape", ["their_rows", "candidates_shape"], ["candidates"]),
        node("GatherElements", ["closeness", "candidates"], ["candidate_closeness"], axis=2),
        node("TopK", ["candidate_closeness", "count"], ["nearest_closeness", "places"]),
        node("GatherElements", ["candidates", "places"], ["nearest"], axis=2),
    ]
    constants += [numpy_helper.from_array(np.asarray(value), name) for name, value in values.items()]
    nearest = helper.make_tensor_value_info("nearest", TensorProto.INT64, [1, "patches", neighbours])
    graph = helper.make_graph(nodes, "search", inputs, [nearest], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return bytes(model.SerializeToString())
