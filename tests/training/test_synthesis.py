"""The anomaly generator and the simulator."""

import cv2
import numpy as np
import pytest

from coilsight_training.simulation.dataset import simulated_frame
from coilsight_training.simulation.defects import DEFECTS
from coilsight_training.synthesis.fills import FILLS, out_of_distribution_gray
from coilsight_training.synthesis.generator import AnomalyGenerator
from coilsight_training.synthesis.shapes import SHAPES, perlin_noise
from tests.support import good_frame


def test_perlin_noise_is_smooth_and_zero_on_its_lattice():
    noise = perlin_noise(np.random.default_rng(0), 64, (4, 2))
    assert np.abs(noise[::16, ::32]).max() < 1e-6
    assert np.abs(np.diff(noise)).max() < 0.15 < np.abs(noise).max() <= 1


def test_gray_fills_come_from_both_tails_and_never_between():
    rng = np.random.default_rng(0)
    levels = np.array([out_of_distribution_gray(rng, 100, 10) for _ in range(300)])
    assert np.abs(levels - 100).min() > 23.2
    assert 0 <= levels.min() < 10 < 245 < levels.max() <= 255


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fill", FILLS)
def test_a_hard_defect_changes_its_mask_and_nothing_else(shape, fill):
    frame, rng = good_frame(), np.random.default_rng(0)
    painted, truth = AnomalyGenerator([shape], [fill], soft=False).paint(rng, frame, [3, 9, 30, 30, 60, 60, 90, 200])
    assert np.array_equal(painted[~truth], frame[~truth])
    assert np.mean(painted[truth] != frame[truth]) > 0.7


def test_a_moved_fill_has_the_donors_texture_and_the_frames_brightness():
    flat, stripes = np.full((64, 64), 100, np.uint8), np.tile(np.array([150, 250], np.uint8), (64, 32))
    painted, truth = AnomalyGenerator(["ellipse"], ["moved"], soft=False).paint(
        np.random.default_rng(0), flat, [40], stripes
    )
    assert painted[truth].mean() == pytest.approx(100, abs=6)
    assert painted[truth].std() > 15


def test_a_defect_under_the_least_contrast_is_not_painted():
    flat = np.full((64, 64), 100, np.uint8)
    generator = AnomalyGenerator(["rectangle"], ["gain"], soft=False, min_contrast=0.1)
    painted = [generator.paint(np.random.default_rng(seed), flat, [20]) for seed in range(40)]
    changes = [np.abs(pixels[truth] - 100.0).mean() for pixels, truth in painted if truth.any()]
    assert 0 < len(changes) < 40
    assert min(changes) >= 10


def test_a_texture_fill_shows_the_users_picture():
    generator = AnomalyGenerator(["rectangle"], ["texture"], soft=False, textures=[np.full((8, 8), 7, np.uint8)])
    painted, truth = generator.paint(np.random.default_rng(0), good_frame(), [40])
    assert set(painted[truth]) == {7}


@pytest.mark.parametrize("kind", DEFECTS)
def test_a_simulated_defect_lies_where_its_mask_says(kind):
    (good, _), (bad, mask) = (simulated_frame(np.random.default_rng(3), 256, one) for one in ("good", kind))
    ratio = cv2.blur(bad, (2, 2)) / cv2.blur(good, (2, 2))
    change = np.abs(ratio / np.median(ratio) - 1)
    assert change[mask].mean() > 2 * change[~mask].mean()
    assert kind.startswith("tiny") == (max(cv2.boundingRect(mask.astype(np.uint8))[2:]) <= 12)
