"""The default preset, fitted on simulated strip with its real backbone, finds defects on every engine and protocol."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from coilsight import Client, Frame, Inspector
from coilsight_training.examples.datasets import GOOD, labelled_frames_in
from coilsight_training.teaching import Lessons, teach
from tests.support import on_gpu, onnx_cuda_on_cpu, server_process

CPU_ENGINES = ("openvino-int8", "onnx-int8", "onnx-cpu", "torch-cpu")
# The short schedule has given 0.99, 0.83, 0.36 and 0. These floors leave room for the luck of a fit on another CPU.
MIN_AUROC, MIN_RECALL, MIN_MASK_F1, MAX_FALSE_ALARMS = 0.95, 0.7, 0.28, 3


@pytest.fixture(scope="module")
def frames(strip):
    return labelled_frames_in(strip)


@pytest.fixture(scope="module")
def probes(frames):
    """Good frames, defective ones, and some of both cut short or narrow."""
    whole = [Frame.read(one.path).pixels for one in frames[::6]]
    return [*whole, whole[0][:200], whole[3][:, :300], whole[-1][100:150, 40:]]


@pytest.fixture(scope="module")
def exact(trained_recipe, probes):
    results = list(map(Inspector(trained_recipe, "torch-cpu").inspect, probes))
    assert {one.verdict for one in results} == {"ok", "defect"}
    return results


def test_the_served_recipe_reaches_the_floor_of_accuracy(trained_recipe, frames, tmp_path):
    with server_process(tmp_path, recipes=trained_recipe.folder) as server, Client(server.address) as client:
        results = list(client.stream(one.path for one in frames))
        over_rest = [server.post(one.path.read_bytes(), mask="none").json()["score"] for one in frames[::4]]
    assert over_rest == pytest.approx([one.score for one in results[::4]])

    defective, alarmed = (
        np.array([one.kind != GOOD for one in frames]),
        np.array([one.verdict != "ok" for one in results]),
    )
    truth, masks = np.array([one.truth((512, 512)) for one in frames]), np.array([one.mask for one in results])
    figures = {
        "auroc": roc_auc_score(defective, [one.score for one in results]),
        "recall": alarmed[defective].mean(),
        "mask_f1": 2 * (truth & masks).sum() / (truth.sum() + masks.sum()),
        "false_alarms": alarmed[~defective].sum(),
    }
    assert figures["auroc"] >= MIN_AUROC
    assert figures["recall"] >= MIN_RECALL
    assert figures["mask_f1"] >= MIN_MASK_F1
    assert figures["false_alarms"] <= MAX_FALSE_ALARMS


def assert_alike(results, exact, tolerance, overlap):
    assert [one.score for one in results] == pytest.approx([one.score for one in exact], rel=tolerance)
    clear = [(one.mask, other.mask) for one, other in zip(results, exact, strict=True) if other.score > 1 + tolerance]
    assert sum((a & b).sum() for a, b in clear) / sum((a | b).sum() for a, b in clear) >= overlap


@pytest.mark.parametrize("engine", ["onnx-cpu", *on_gpu()])
def test_engines_of_one_precision_agree_on_scores_and_masks(trained_recipe, probes, exact, engine):
    results = list(map(Inspector(trained_recipe, engine).inspect, probes))
    assert_alike(results, exact, *((0.001, 0.99) if engine == "onnx-cpu" else (0.02, 0.9)))


def test_the_graph_for_cuda_agrees_too(trained_recipe, probes, exact):
    inspector = Inspector(trained_recipe, "onnx-cpu")
    inspector.engine = onnx_cuda_on_cpu(trained_recipe)
    assert_alike(list(map(inspector.inspect, probes)), exact, 0.02, 0.9)


def test_the_8_bit_engines_agree_with_each_other_and_come_near_full_precision(trained_recipe, probes, exact):
    first, second = (list(map(Inspector(trained_recipe, name).inspect, probes)) for name in CPU_ENGINES[:2])
    assert_alike(first, second, 0.06, 0.8)
    assert_alike(first, exact, 0.15, 0.7)


def test_a_taught_frame_is_quiet_on_every_engine_and_other_defects_are_not(trained_recipe, frames, tmp_path):
    before = Inspector(trained_recipe)
    mark, other = (
        next(one.path for one in frames if one.kind == kind and before.inspect(one.path).score > 1.2)
        for kind in ("dross", "whiskers")
    )
    new = teach(trained_recipe, Lessons([mark]), tmp_path / "new", {"false_alarm_rate": 0.02}).recipe
    for precision, thresholds in trained_recipe.manifest.thresholds.items():
        assert len(new.bank(precision)) > len(trained_recipe.bank(precision))
        assert new.manifest.thresholds[precision].frame < thresholds.frame
    for inspector in (Inspector(new, engine) for engine in CPU_ENGINES):
        assert [inspector.inspect(path).verdict for path in (mark, other)] == ["ok", "defect"], inspector.engine_name
