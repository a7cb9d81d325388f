"""onnxruntime on the CPU."""

import onnxruntime

from coilsight.engines import EngineOptions
from coilsight.engines.cpu_engine import CpuEngine
from coilsight.engines.steps import Step
from coilsight.recipes.recipe import Recipe


def prepare(graph: bytes, threads: int) -> Step:
    options = onnxruntime.SessionOptions()
    # Left to choose, onnxruntime counts the host's cores and pins a thread to each, whatever the process may use.
    options.intra_op_num_threads = threads
    # Stages take turns, and a finished one's threads would otherwise spin on the cores that the next one needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    inputs, outputs = ([put.name for put in puts] for puts in (session.get_inputs(), session.get_outputs()))
    return lambda arrays: dict(zip(outputs, session.run(outputs, {name: arrays[name] for name in inputs}), strict=True))


def start(recipe: Recipe, options: EngineOptions) -> CpuEngine:
    return CpuEngine(recipe, options, prepare)
