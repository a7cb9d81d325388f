"""Examples on a recipe that finds defects, from the command to the coil's report. The frames are simulated."""

import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest

from coilsight import Client, Frame, Inspector, Recipe
from coilsight.engines.graphs import standalone
from coilsight.inspection.tiling import stack
from coilsight_training.evaluation.run import evaluate
from coilsight_training.simulation.dataset import save_png
from tests.support import COILSIGHT, good_frame, server_thread

SIZE = 512


def marked(seed, *kinds):
    frame = good_frame(seed, (SIZE, SIZE)).astype(float)
    y, x = np.indices(frame.shape) - np.random.default_rng(seed).integers(120, 390, 2)[:, None, None]
    shapes = {"stain": (np.hypot(y, x) < 34, 0.5), "scratch": ((abs(x - y / 9) < 2) & (abs(y) < 90), 2.2)}
    for where, gain in map((shapes | {"hole": (np.hypot(y, x - 36) < 14, 0.02)}).get, kinds):
        frame[where] *= gain
    return frame.clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def taught(trained_recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    recipe = shutil.copytree(trained_recipe.folder, folder / "line")
    # One kind at a time, so that the second call must still know the first.
    for kind, more in (("scratch", ()), ("stain", ("--harmless", "stain", "--mm-per-px-along", "0.25"))):
        for seed in range(5):
            save_png(folder / kind / kind / f"{seed}.png", marked(seed + len(kind) * 10, kind))
        subprocess.run([*COILSIGHT, "teach", recipe, "--examples", folder / kind, *more, "--out", recipe], check=True)
    return Inspector.load(recipe)


def test_defects_are_named_and_harmless_ones_raise_no_alarm(taught):
    assert taught.recipe.record.finds.examples["scratch"] == 1
    scratches, stains = (
        [taught.inspect(marked(seed, kind)) for seed in range(100, 108)] for kind in ("scratch", "stain")
    )
    assert [one.defects[0].kind for one in scratches] == ["scratch"] * 8
    passed = [one for one in stains if one.verdict == "ok" and one.harmless]
    assert len(passed) >= 6
    assert {(one.harmless[0].kind, one.defects, one.mask.any(), one.score <= 1) for one in passed} == {
        ("stain", (), False, True)
    }
    assert sum(taught.inspect(marked(seed)).verdict != "ok" for seed in range(200, 220)) <= 2


@pytest.mark.parametrize("kinds", [("hole",), ("stain", "hole"), ("stain", "scratch")])
def test_a_kind_never_shown_alarms_and_so_does_a_harmless_mark_that_touches_a_defect(taught, kinds):
    assert {taught.inspect(marked(seed, *kinds)).verdict for seed in range(100, 106)} == {"defect"}


def test_evaluate_gives_the_confusion_of_kinds(taught, tmp_path):
    for seed in (100, 101):
        save_png(tmp_path / f"scratch/{seed}.png", marked(seed, "scratch"))
    save_png(tmp_path / "good/0.png", marked(200) * 0)
    assert evaluate(taught, tmp_path).figures()["confusion"] == {"good": {"undecided": 1}, "scratch": {"scratch": 2}}


def test_the_exported_file_gives_the_served_scores(taught):
    served = Inspector(taught.recipe, "onnx-cpu")
    session = onnxruntime.InferenceSession(standalone(taught.recipe).SerializeToString())
    for frame in (marked(1), marked(2, "scratch"), marked(3, "hole")[:, :400]):
        (spots,) = session.run(["spots"], dict(zip(("tiles", "extents"), stack([frame], (SIZE, SIZE)), strict=True)))
        score = spots[0, :, : frame.shape[1] // 8].max() / served.thresholds.frame
        assert score == pytest.approx(served.inspect(frame).score, rel=0.01)


def test_kinds_and_harmless_marks_reach_the_reply_and_the_coil(taught, tmp_path):
    stain = next(frame for seed in range(100, 108) if taught.inspect(frame := marked(seed, "stain")).verdict == "ok")
    with server_thread(tmp_path, taught.recipe.folder, engine=None) as server, Client(server.address) as client:
        replies = [
            client.inspect(Frame(frame, coil_id="C", position_m=n))
            for n, frame in enumerate((stain, marked(100, "scratch")))
        ]
        coil = client.coil("C")
        assert server.post(stain).json()["harmless"][0]["kind"] == "stain"
    assert (replies[0].verdict, replies[0].harmless[0].kind, replies[1].defects[0].kind) == ("ok", "stain", "scratch")
    assert ({one["kind"] for one in coil["harmless"]}, coil["defects"][0]["kind"]) == ({"stain"}, "scratch")
    assert Recipe.load(taught.recipe.folder).record.frames.keys() == {"examples"}
