import numpy as np
import pytest

from coilsight.inspection.cuts import CutAllowance
from coilsight.recipes.thresholds import explain, frame_threshold, supported_rate


@pytest.mark.parametrize(("frames", "rate"), [(10, 0.01), (60, 0.01), (60, 0.001), (3000, 0.01)])
def test_the_threshold_gives_about_the_rate_asked_for(frames, rate):
    rng = np.random.default_rng(0)
    thresholds = np.array([frame_threshold(rng.gumbel(5, 1, frames), rate) for _ in range(1000)])
    true_rate = np.mean(1 - np.exp(-np.exp(5 - thresholds)))
    assert rate / 3 < true_rate < rate * 1.5


def test_a_lower_rate_never_lowers_the_threshold():
    scores = np.random.default_rng(1).gumbel(5, 1, 1500)
    thresholds = [frame_threshold(scores, rate) for rate in np.geomspace(0.5, 1e-6, 400)]
    assert thresholds == sorted(thresholds)


def test_what_the_frames_support_is_the_clopper_pearson_bound():
    assert supported_rate(0, 60) == pytest.approx(1 - 0.05 ** (1 / 60))
    assert supported_rate(2, 100) == pytest.approx(0.0616, abs=1e-4)
    text = explain(np.full(60, 0.5), 0.01)
    assert "extrapolated" in text
    assert "4,870 per 100,000" in text
    assert "defects can pass" not in text
    assert "defects can pass" in explain(np.full(10, 0.5), 0.01)


def test_only_a_cut_tile_gets_an_allowance():
    excess = tuple(tuple(row + 10.0 * column for column in range(5)) for row in range(6))
    cuts = CutAllowance((1024, 512), excess, ((0, 0.25, 1, 2, 3.5, 6), (0, 0.25, 1, 2, 4)))
    shapes = [(1024, 512), (1100, 600), (512, 512), (1100, 128), (362, 512), (1, 1)]
    assert [-cuts.apply(np.zeros(1, np.float32), shape)[0] for shape in shapes] == pytest.approx(
        [0, 0, 2, 30, 2.5, 45], abs=0.01
    )
