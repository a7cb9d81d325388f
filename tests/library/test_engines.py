"""Every preset on every engine. The GPU engines' own code runs here too, as far as a CPU can run it."""

import numpy as np
import onnxruntime
import pytest
import torch

from coilsight import Inspector, Recipe
from coilsight.engines import onnx_cuda, tensorrt_plan
from coilsight.engines.graphs import standalone
from coilsight.engines.self_test import self_test
from coilsight.engines.torch_engine import load_detector, run_stages
from coilsight.inspection.tiling import stack
from coilsight.recipes.stages import FEATURES, REFINE, STAGES
from tests.support import RECIPE, good_frame, with_spot

FRAMES = [good_frame(), with_spot(good_frame(1)), with_spot(good_frame(2, (70, 300)))]


def scores(recipe, engine, bank="graph"):
    inspector = Inspector(recipe, engine, bank)
    return [inspector.inspect(frame).score for frame in FRAMES]


@pytest.mark.parametrize(("engine", "bank"), [("onnx-cpu", "graph"), ("onnx-cpu", "faiss"), ("torch-cpu", "faiss")])
def test_engines_and_searches_agree_with_torch(preset_recipe, engine, bank):
    assert scores(preset_recipe, engine, bank) == pytest.approx(scores(preset_recipe, "torch-cpu"), rel=2e-3)


def test_the_exported_file_stands_alone_for_any_batch(preset_recipe):
    session = onnxruntime.InferenceSession(
        standalone(preset_recipe).SerializeToString(), providers=["CPUExecutionProvider"]
    )
    frames = [FRAMES[0], FRAMES[1], FRAMES[1][:50, :90]]
    tiles, extents = stack(frames, preset_recipe.manifest.tile)
    (spots,) = session.run(["spots"], {"tiles": tiles, "extents": extents})
    engine = Inspector(preset_recipe, "torch-cpu").engine
    assert spots == pytest.approx(np.stack([engine.run([frame])[0].spots for frame in frames]), rel=2e-3, abs=1e-3)
    assert (
        float(session.get_modelmeta().custom_metadata_map["frame_threshold"]) == preset_recipe.manifest.thresholds.frame
    )


@pytest.mark.parametrize("bank", ["graph", "faiss"])
def test_the_fp16_graph_passes_the_self_test_through_io_binding(preset_recipe, bank):
    engine = onnx_cuda.start(preset_recipe, bank, gpu=False)
    self_test(engine, "onnx-cuda", preset_recipe)
    assert np.isfinite(engine.run([FRAMES[0]])[0].spots).all()


def test_the_networks_compile_whole_and_survive_fp16(preset_recipe):
    tiles, extents = map(torch.from_numpy, stack(FRAMES[:2], preset_recipe.manifest.tile))
    detector, inputs = load_detector(preset_recipe), {"tiles": tiles, "extents": extents}
    bank = torch.from_numpy(preset_recipe.bank())
    exact = run_stages(detector, STAGES, inputs | {"bank": bank})["spots"]
    compiled = torch.compile(run_stages, backend="eager", fullgraph=True, dynamic=False)
    half = compiled(detector.half(), STAGES, inputs | {"bank": bank.half()})["spots"]
    assert half.amax((1, 2)).tolist() == pytest.approx(exact.amax((1, 2)).tolist(), rel=0.02)


def test_tensorrt_builds_every_preset(preset_recipe):
    assert len(tensorrt_plan.build_plan(preset_recipe)) > 10_000


def test_tensorrt_builds_the_stages_around_faiss_and_mends_its_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COILSIGHT_CACHE", str(tmp_path))
    recipe = Recipe.load(RECIPE)
    plan = tensorrt_plan.cached_plan(recipe, [FEATURES])
    (entry,) = tmp_path.iterdir()
    written = entry.stat().st_mtime_ns
    assert tensorrt_plan.cached_plan(recipe, [FEATURES]) == plan
    assert entry.stat().st_mtime_ns == written
    entry.write_bytes(entry.read_bytes()[:100])
    assert min(len(tensorrt_plan.cached_plan(recipe, [stage])) for stage in (FEATURES, REFINE)) > 10_000


@pytest.mark.gpu
@pytest.mark.parametrize("bank", ["graph", "faiss"])
@pytest.mark.parametrize("engine", ["torch", "onnx-cuda", "tensorrt"])
def test_gpu_engines_agree_with_fp32(preset_recipe, engine, bank):
    rtx_only = tensorrt_plan.library()[0].__name__ == "tensorrt_rtx"
    if engine == "tensorrt" and rtx_only and torch.cuda.get_device_capability()[0] not in (8, 12):
        pytest.skip("tensorrt-rtx does not run on this GPU: install tensorrt")
    assert scores(preset_recipe, engine, bank) == pytest.approx(scores(preset_recipe, "torch-cpu"), rel=0.02)
