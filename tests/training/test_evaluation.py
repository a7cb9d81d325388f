import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

from coilsight.errors import InputError
from coilsight_training.evaluation.curves import Curves, PixelCounts, region_overlaps
from coilsight_training.evaluation.report import write_report
from coilsight_training.evaluation.run import evaluate
from coilsight_training.examples.datasets import good_frames_in


def by_sklearn(labels, scores):
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    f1 = (2 * precision * recall / (precision + recall + 1e-12)).max()
    return {
        "auroc": metrics.roc_auc_score(labels, scores),
        "f1": f1,
        "ap": metrics.average_precision_score(labels, scores),
    }


def test_frame_and_pixel_metrics_match_scikit_learn():
    rng, counts = np.random.default_rng(0), PixelCounts()
    truth = rng.random((6, 80, 80)) < 0.05
    maps = (rng.normal(0, 1, truth.shape) + 2 * truth).astype(np.float32)
    for pair in zip(maps, truth, strict=True):
        counts.add(*pair)
    assert counts.curves().figures() == pytest.approx(by_sklearn(truth.ravel(), maps.ravel()), abs=5e-4)
    tied = maps.ravel().round()
    assert Curves.of(tied, truth.ravel()).figures() == pytest.approx(by_sklearn(truth.ravel(), tied))


def test_region_metrics_count_a_speck_as_much_as_a_stain():
    truth, counts = np.zeros((20, 20), bool), PixelCounts()
    truth[0, 0] = truth[10:, 10:] = True
    found = truth.copy()
    found[0, 0] = False
    counts.add(np.where(found, 2, np.where(truth, 0, 1)).astype(np.float32), truth)
    assert counts.aupro() == pytest.approx(0.5)
    found[:, 13] = False
    assert region_overlaps(found, truth) == [0, 0.6]


def test_the_three_layouts_give_the_same_figures(inspector, dataset, tmp_path):
    for folder in ("plain/good", "plain/bad", "kolektor/test"):
        (tmp_path / folder).mkdir(parents=True)
    for path in (dataset / "test").glob("*/*.png"):
        good, beside = path.parent.name == "good", tmp_path / "kolektor/test" / f"{path.stem}_GT.png"
        shutil.copy(path, tmp_path / "plain" / ("good" if good else "bad"))
        shutil.copy(path, beside.parent)
        mask = (
            Image.new("L", (128, 128))
            if good
            else Image.open(dataset / "ground_truth" / path.parent.name / f"{path.stem}_mask.png")
        )
        mask.point(lambda level: level // 255).save(beside)
    mvtec, plain, kolektor = (
        evaluate(inspector, one).figures() for one in (dataset, tmp_path / "plain", tmp_path / "kolektor")
    )
    assert mvtec["image"] == plain["image"] == kolektor["image"]
    assert (plain["pixel"], kolektor["pixel"]) == (None, pytest.approx(mvtec["pixel"]))
    assert (mvtec["good"], mvtec["defective"], mvtec["kinds"]["tiny_dross"]["defective"]) == (6, 15, 5)
    recalls = [one["recall"] for one in mvtec["rates"]]
    assert (recalls[0], recalls, mvtec["confusion"]) == (mvtec["line"]["recall"], sorted(recalls, reverse=True), None)
    assert (mvtec["simulated"], plain["simulated"]) == (True, False)
    assert len(good_frames_in(tmp_path / "kolektor/test")) == 6


def test_the_report_keeps_names_as_text_and_counts_an_undecided_frame(inspector, dataset, tmp_path):
    shutil.copytree(dataset / "test/good", tmp_path / "set/good")
    shutil.copytree(dataset / "test/dross", tmp_path / "set/<script>")
    Image.new("L", (128, 128)).save(tmp_path / "set/good/black.png")
    evaluation = evaluate(inspector, tmp_path / "set")
    page = write_report(evaluation, tmp_path / "report").read_text()
    assert (evaluation.figures()["line"]["undecided"], page.count("data:image/jpeg"), "<script>" in page) == (
        1,
        8,
        False,
    )
    assert evaluation.figures()["line"]["false_alarms"] >= 1


def test_a_missing_mask_is_an_error(inspector, dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "set")
    next((tmp_path / "set/ground_truth/tiny_dross").iterdir()).unlink()
    with pytest.raises(InputError, match="has no mask"):
        evaluate(inspector, tmp_path / "set")
