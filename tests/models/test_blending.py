"""The parts of `line`'s score."""

import math

import pytest
import torch

from coilsight_models.blending import support
from coilsight_models.tiles import enlarge, inside


def patches(high, level):
    x = torch.zeros(1, 1, 20, 20)
    x[0, 0][high] = level
    return x


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_crack_has_the_support_of_its_patches_and_a_blemish_none(dtype):
    strip = torch.ones(1, 1, 20, 20, dtype=dtype)
    crack, blemish = patches((10, slice(8, 13)), 40).to(dtype), patches((10, 10), 40).to(dtype)
    assert float(support(crack, strip, 9)[0, 0, 10, 10]) == pytest.approx(math.log(5), abs=0.01)
    assert float(support(blemish, strip, 9)[0, 0, 10, 10]) == pytest.approx(0, abs=0.01)


def test_padding_lends_no_support():
    strip = inside(torch.tensor([[200, 101]]), (200, 200), (20, 20)).float()
    assert strip.sum() == 20 * 11
    repeated = patches((10, slice(10, None)), 40)
    assert float(support(repeated, strip, 9)[0, 0, 10, 10]) == pytest.approx(0, abs=0.01)


def test_enlarging_keeps_every_patch_at_its_height():
    x = torch.arange(27.0 * 38).view(1, 1, 27, 38)
    assert enlarge(x, (48, 68)).unique().equal(x.unique())
    assert enlarge(x, (27, 38)).equal(x)
