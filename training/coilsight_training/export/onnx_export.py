"""Exports a detector's three stages to ONNX."""

import copy
import logging
import warnings

import torch
from torch import Tensor

from coilsight.recipes.stages import Stage
from coilsight_models.detector import Detector

OPSET = 23  # the first with Attention, which runtimes map to their fused kernels
EXAMPLE_BATCH = 2  # the exporter would take a size of one as fixed
EXAMPLE_ROWS = 32


def _example(detector: Detector) -> dict[str, Tensor]:
    """The exporter traces shapes and not values."""
    network = detector.features
    patches, dimensions = network.grid[0] * network.grid[1], network.projection.out_features
    return {
        "tiles": torch.ones(EXAMPLE_BATCH, *network.tile, dtype=torch.uint8),
        "extents": torch.tensor([network.tile] * EXAMPLE_BATCH),
        "features": torch.zeros(EXAMPLE_BATCH, patches, dimensions),
        "nearest": torch.zeros(EXAMPLE_BATCH, patches, detector.search.neighbours, dtype=torch.long),
        "bank": torch.zeros(EXAMPLE_ROWS, dimensions),
    }


@torch.no_grad()
def export_stage(stage: Stage, detector: Detector) -> bytes:
    """Always from a copy on the CPU, so that a recipe's graphs do not depend on where it was fitted."""
    detector = copy.deepcopy(detector).cpu()
    module, tensors = getattr(detector, stage.name), _example(detector)
    sizes = {name: {0: torch.export.Dim.DYNAMIC} for name in stage.inputs}  # the batch, and the bank's rows
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            tuple(tensors[name] for name in stage.inputs),
            input_names=stage.inputs,
            output_names=stage.outputs,
            dynamic_shapes=sizes,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for value in graph.inputs:
        assert value.shape is not None
        value.shape = value.shape.copy()
        value.shape[0] = "rows" if value.name == "bank" else "batch"
    # The exporter notes each node's source file and line, which would put this machine's paths in the recipe.
    for node in graph.all_nodes():
        node.metadata_props.clear()
    graph.metadata_props.clear()
    data: bytes = program.model_proto.SerializeToString()
    return data
