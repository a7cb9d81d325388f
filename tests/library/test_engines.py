"""Every preset on every engine. The GPU engines' own code runs here too, as far as a CPU can run it."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import torch

from coilsight import Inspector, Recipe
from coilsight.engines import SCORES, onnx_cpu, openvino_cpu, tensorrt_plan
from coilsight.engines.cpu_search import graph_search
from coilsight.engines.graphs import standalone
from coilsight.engines.self_test import self_test
from coilsight.engines.torch_engine import load_detector, run_stages
from coilsight.errors import EngineError
from coilsight.inspection.tiling import spots_on_strip, stack
from coilsight.recipes.stages import FEATURES, REFINE, STAGES
from tests.support import RECIPE, good_frame, on_gpu, onnx_cuda_on_cpu, with_spot

FRAMES = [good_frame(), with_spot(good_frame(1)), with_spot(good_frame(2, (70, 300)))]


def scores(recipe, engine, bank="graph"):
    inspector = Inspector(recipe, engine, bank)
    return [inspector.inspect(frame).score for frame in FRAMES]


@pytest.mark.parametrize(("engine", "bank"), [("onnx-cpu", "graph"), ("onnx-cpu", "faiss"), ("torch-cpu", "faiss")])
def test_engines_and_searches_agree_with_torch(preset_recipe, engine, bank):
    assert scores(preset_recipe, engine, bank) == pytest.approx(scores(preset_recipe, "torch-cpu"), rel=2e-3)


@pytest.mark.parametrize("engine", ["onnx-cpu", "torch-cpu"])
def test_an_engine_gives_the_outputs_that_are_asked_of_it(engine):
    recipe = Recipe.load(RECIPE)
    (outputs,) = Inspector(recipe, engine).engine.run([FRAMES[0]], ("features", "nearest"))
    distances = np.linalg.norm(outputs["features"][:, None] - recipe.bank(), axis=2)
    assert outputs["nearest"].tolist() == distances.argsort(1)[:, :5].tolist()
    with pytest.raises(KeyError):
        outputs["map"]


@pytest.mark.parametrize("runtime", [onnx_cpu, openvino_cpu])
@pytest.mark.parametrize("count", [17, 1000])
def test_the_search_in_8_bits_finds_rows_as_near_as_the_nearest_and_none_that_is_hidden(runtime, count):
    rng = np.random.default_rng(0)
    rows, queries = (rng.normal(0, 0.05, (size, 64)).astype(np.float32) for size in (count, 200))
    hidden = np.arange(count) % 3 == 0
    search = runtime.prepare(graph_search(rows, 5, "int8", hiding=True), 1)
    nearest = search({"features": queries[None], "hidden": hidden})["nearest"][0]
    distances = np.linalg.norm(queries[:, None] - rows, axis=2)
    assert not hidden[nearest].any()
    assert np.take_along_axis(distances, nearest, 1).mean(1) == pytest.approx(
        np.sort(distances[:, ~hidden])[:, :5].mean(1), rel=0.01
    )


def test_a_recipe_without_an_8_bit_bank_runs_in_full_precision_and_says_so():
    assert Inspector.load(RECIPE).engine_name == "onnx-cpu"
    with pytest.raises(EngineError, match="no int8 bank: use --engine onnx-cpu"):
        Inspector.load(RECIPE, engine="openvino-int8")


def test_the_exported_file_stands_alone_for_any_batch(preset_recipe):
    session = onnxruntime.InferenceSession(
        standalone(preset_recipe).SerializeToString(), providers=["CPUExecutionProvider"]
    )
    frames = [FRAMES[0], FRAMES[1], FRAMES[1][:50, :90]]
    tiles, extents = stack(frames, preset_recipe.manifest.tile)
    (spots,) = session.run(["spots"], {"tiles": tiles, "extents": extents})
    inspector = Inspector(preset_recipe, "torch-cpu")
    for own, frame in zip(spots, frames, strict=True):
        served, on_strip = inspector.spots(inspector.score([frame])[0], frame), spots_on_strip(frame.shape)
        assert own[on_strip] == pytest.approx(served[on_strip], rel=0.02, abs=0.02 * inspector.thresholds.frame)
    assert [put.name for put in session.get_outputs()] == ["map", "spots"]
    assert float(session.get_modelmeta().custom_metadata_map["frame_threshold"]) == inspector.thresholds.frame


@pytest.mark.parametrize("bank", ["graph", "faiss"])
def test_the_graph_for_cuda_passes_the_self_test_through_io_binding(preset_recipe, bank):
    engine = onnx_cuda_on_cpu(preset_recipe, bank)
    self_test(engine, "onnx-cuda", preset_recipe)
    assert np.isfinite(engine.run([FRAMES[0]])[0]["spots"]).all()


def test_the_networks_compile_whole_and_survive_fp16(preset_recipe):
    tiles, extents = map(torch.from_numpy, stack(FRAMES[:2], preset_recipe.manifest.tile))
    detector, inputs = load_detector(preset_recipe), {"tiles": tiles, "extents": extents}
    bank = torch.from_numpy(preset_recipe.bank())
    exact = run_stages(detector, STAGES, inputs | {"bank": bank})["spots"]
    compiled = torch.compile(run_stages, backend="eager", fullgraph=True, dynamic=False)
    half = compiled(detector.half(), STAGES, inputs | {"bank": bank.half()})["spots"]
    assert half.amax((1, 2)).tolist() == pytest.approx(exact.amax((1, 2)).tolist(), rel=0.02)


def test_tensorrt_builds_every_preset_with_the_documented_tensors(any_recipe):
    trt, logger = tensorrt_plan.library()
    builder = trt.Builder(logger)
    network, config, _parser = tensorrt_plan.describe_build(builder, any_recipe, STAGES, SCORES)
    tensors = [*map(network.get_input, range(network.num_inputs)), *map(network.get_output, range(network.num_outputs))]
    assert {one.name: (one.dtype, tuple(one.shape)) for one in tensors} == {
        "tiles": (trt.uint8, (-1, 128, 128)),
        "extents": (trt.int64, (-1, 2)),
        "map": (trt.float16, (-1, 64, 64)),
        "spots": (trt.float16, (-1, 16, 16)),
    }
    assert not tensorrt_plan.is_rtx() or config.get_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
    assert builder.build_serialized_network(network, config) is not None


def test_tensorrt_builds_the_stages_around_faiss_and_rebuilds_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COILSIGHT_CACHE", str(tmp_path))
    recipe = Recipe.load(RECIPE)
    plan = tensorrt_plan.cached_plan(recipe, [FEATURES])
    (entry,) = tmp_path.iterdir()
    written = entry.stat().st_mtime_ns
    assert tensorrt_plan.cached_plan(recipe, [FEATURES]) == plan
    assert entry.stat().st_mtime_ns == written
    entry.write_bytes(entry.read_bytes()[:100])
    assert min(len(tensorrt_plan.cached_plan(recipe, [stage])) for stage in (FEATURES, REFINE)) > 10_000


@pytest.mark.parametrize("bank", ["graph", "faiss"])
@pytest.mark.parametrize("engine", on_gpu())
def test_gpu_engines_agree_with_fp32(preset_recipe, engine, bank):
    assert scores(preset_recipe, engine, bank) == pytest.approx(scores(preset_recipe, "torch-cpu"), rel=0.02)


@pytest.mark.parametrize("engine", on_gpu())
def test_a_gpu_engine_serves_unharmed_while_others_come_and_go(engine):
    """More engines than torch's pool of streams could hold."""
    inspector, stop = Inspector.load(RECIPE, engine=engine), threading.Event()
    expected = inspector.inspect(FRAMES[1]).score

    def serve():
        return {inspector.inspect(FRAMES[1]).score for _ in iter(stop.is_set, True)}

    with ThreadPoolExecutor(1) as thread:
        served = thread.submit(serve)
        try:
            for _ in range(8):
                Inspector.load(RECIPE, engine=engine)
                gc.collect()
        finally:
            stop.set()
    assert served.result() == {expected}
