"""Recipes that a release wrote give the scores that it gave, on every engine. Never write these fixtures again."""

import json

import pytest

from coilsight import Inspector, Recipe
from coilsight_training.teaching import Lessons, teach
from tests.support import FORMAT_1, on_gpu, onnx_cuda_on_cpu

RELEASED = json.loads((FORMAT_1 / "scores.json").read_text())
pytestmark = pytest.mark.parametrize("name", RELEASED)


def assert_as_released(inspector, name, score_tolerance=1e-4, mask_tolerance=0.01):
    for frame, released in RELEASED[name].items():
        result = inspector.inspect(FORMAT_1 / "frames" / f"{frame}.png")
        assert result.verdict == released["verdict"]
        assert result.score == pytest.approx(released["score"], rel=score_tolerance)
        assert result.mask.sum() == pytest.approx(released["mask_px"], rel=mask_tolerance)


@pytest.mark.parametrize("bank", ["graph", "faiss"])
@pytest.mark.parametrize("engine", [None, "onnx-cpu", "torch-cpu"])
def test_a_recipe_of_format_1_keeps_its_scores(name, engine, bank):
    assert_as_released(Inspector.load(FORMAT_1 / name, engine=engine, bank=bank), name)


def test_it_keeps_them_in_the_graph_for_cuda(name):
    inspector = Inspector.load(FORMAT_1 / name)
    inspector.engine = onnx_cuda_on_cpu(inspector.recipe)
    assert_as_released(inspector, name, 0.02, 0.1)


@pytest.mark.parametrize("engine", on_gpu())
def test_it_keeps_them_on_a_gpu(name, engine):
    assert_as_released(Inspector.load(FORMAT_1 / name, engine=engine), name, 0.02, 0.1)


@pytest.mark.parametrize("engine", ["onnx-cpu", "torch-cpu"])
def test_teaching_writes_it_in_the_current_format_with_the_same_scores(name, engine, tmp_path):
    teach(Recipe.load(FORMAT_1 / name), Lessons(), tmp_path / "new", {"mm_per_px_along": 1})
    assert json.loads((tmp_path / "new/recipe.json").read_text())["format"] == 2
    assert_as_released(Inspector.load(tmp_path / "new", engine=engine), name)
