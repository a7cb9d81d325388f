"""A graph that a CPU runtime has made ready to run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
# Takes the inputs that it needs from among those given, by name, and returns its outputs by name.
Step = Callable[[Mapping[str, NDArray[Any]]], Arrays]
# Each CPU runtime's `prepare`, from a graph and a number of threads.
Prepare = Callable[[bytes, int], Step]


def pruned(graph: bytes, outputs: Sequence[str]) -> bytes:
    """The part of a graph that these outputs depend on."""
    model = onnx.load_from_string(graph)
    inputs = [put.name for put in model.graph.input]
    return bytes(onnx.utils.Extractor(model).extract_model(inputs, list(outputs)).SerializeToString())
