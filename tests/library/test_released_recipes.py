"""Recipes that a release wrote give the scores that it gave, on every engine. Never write these fixtures again."""

import json

import pytest

from coilsight import Inspector
from tests.support import FIXTURES

FORMAT_1 = FIXTURES / "format_1"
RELEASED = json.loads((FORMAT_1 / "scores.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
@pytest.mark.parametrize("bank", ["graph", "faiss"])
@pytest.mark.parametrize("engine", ["onnx-cpu", "torch-cpu"])
def test_a_recipe_of_format_1_keeps_its_scores(name, engine, bank):
    inspector = Inspector.load(FORMAT_1 / name, engine=engine, bank=bank)
    for frame, released in RELEASED[name].items():
        result = inspector.inspect(FORMAT_1 / "frames" / f"{frame}.png")
        assert (result.verdict, result.score) == (released["verdict"], pytest.approx(released["score"], rel=1e-4))
        assert result.mask.sum() == pytest.approx(released["mask_px"], rel=0.01)
