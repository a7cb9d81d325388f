"""Exports a detector's three stages to ONNX."""

import logging
import warnings
from collections.abc import Mapping

import torch
from torch import Tensor

from coilsight.recipes.stages import STAGES, Stage
from coilsight_models.detector import Detector
from coilsight_training.progress import track

OPSET = 23  # the first with Attention, which runtimes map to their fused kernels


def _export(stage: Stage, module: torch.nn.Module, tensors: Mapping[str, Tensor]) -> bytes:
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


@torch.no_grad()
def export_stages(detector: Detector, tiles: Tensor, extents: Tensor, bank: Tensor) -> dict[str, bytes]:
    """Each stage's file. The example is a batch of two, since the exporter takes a size of one as fixed."""
    tiles, extents = tiles.repeat(2, 1, 1), extents.repeat(2, 1)
    features = detector.features(tiles, extents)
    tensors = {
        "tiles": tiles,
        "extents": extents,
        "bank": bank,
        "features": features,
        "nearest": detector.search(features, bank),
    }
    return {
        stage.file: _export(stage, getattr(detector, stage.name), tensors)
        for stage in track(STAGES, "Exporting to ONNX")
    }
