"""The papers' modules, against cases small enough to work by hand."""

import math

import pytest
import torch
from torch import nn

from coilsight_models.biaxial_attention import BiaxialCrossAttention, attend_rows, cross_gate
from coilsight_models.coordinate_attention import CoordinateSpatialAttention
from coilsight_models.detector import Detector
from coilsight_models.galvanet import GalvaNet
from coilsight_models.image_weighting import ImageWeighting
from coilsight_models.patch_features import aggregate
from coilsight_models.scoring import distances, reweighting
from coilsight_models.search import BankSearch
from coilsight_models.vgg_stages import VGGStages
from coilsight_training.methods import architecture_of, resolve


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def filled(module, weight):
    for name, parameter in module.named_parameters():
        nn.init.constant_(parameter, 0 if name.endswith("bias") else weight)
    return module.requires_grad_(False)


def test_neighbour_aggregation_puts_each_radius_side_by_side():
    stage = torch.arange(9.0).view(1, 1, 3, 3)
    features = aggregate([stage], [1, 3], (3, 3), unit_length=False)[0]
    assert features[[0, 4, 8]].tolist() == [[0, 2], [4, 4], [8, 6]]
    unit = aggregate([torch.rand(1, 4, 3, 3), 100 * torch.rand(1, 5, 3, 3)], [1, 3], (3, 3), unit_length=True)
    assert unit.norm(dim=-1).flatten().tolist() == pytest.approx([1] * 9)


def test_the_search_finds_the_nearest_rows_and_a_nan_stays_a_nan():
    bank, features = torch.tensor([[0.0, 0], [3, 4], [10, 0]]), torch.tensor([[[3.0, 3], [9, 0], [math.nan, 0]]])
    nearest = BankSearch(1)(features, bank)
    assert nearest[0, :2, 0].tolist() == [1, 2]
    assert distances(features, nearest, bank)[0].tolist() == pytest.approx([1, 1, math.nan], nan_ok=True)


def test_reweighting_follows_equation_7():
    bank = torch.tensor([[0.0], [-1], [50]])
    weight = reweighting(torch.tensor([[2.0]]), bank[:1], bank, 2)
    assert weight.item() == pytest.approx(1 - math.exp(2) / (math.exp(2) + math.exp(3)))


def test_iws_gates_each_input_by_the_inputs_means():
    x = torch.tensor([[0.0, 2.0], [-0.5, -0.5]]).view(1, 2, 1, 2)
    assert torch.allclose(filled(ImageWeighting(2, hidden=1), 1)(x), x * sigmoid(1 - 0.5))


def test_in_mbca_a_token_is_a_whole_row():
    rows = torch.tensor([[2.0, 0], [0, 4]]).view(1, 1, 2, 2)
    own = math.e / (math.e + 1)
    assert attend_rows(rows, rows, heads=1).flatten().tolist() == pytest.approx(
        [2 * own, 4 * (1 - own), 2 * (1 - own), 4 * own]
    )


def test_mbca_weighs_each_branch_by_the_others_channel_means():
    a, b = torch.tensor([0.0, math.log(3)]).view(1, 2, 1, 1), torch.tensor([4.0, 4.0]).view(1, 2, 1, 1)
    assert cross_gate(a, b).item() == pytest.approx(sigmoid(math.log(3) / 2 + 4))


def test_mbca_keeps_the_shape_and_reaches_along_whole_rows():
    torch.manual_seed(0)
    x = torch.randn(2, 16, 6, 64, requires_grad=True)
    output = BiaxialCrossAttention(16)(x)
    output[0, :, 0, 0].sum().backward()
    assert output.shape == x.shape
    assert x.grad[0, :, 0, 63].any()
    assert not x.grad[1].any()


def test_csa_appends_the_product_of_equation_33():
    x = torch.tensor([1.0, 3.0]).view(1, 2, 1, 1)
    gate = sigmoid(2 + 3) * sigmoid(2)
    assert filled(CoordinateSpatialAttention(2), 1)(x).flatten().tolist() == pytest.approx([1, 3, 4 * gate, 12 * gate])


def test_galvanet_has_the_widths_of_tables_1_and_2():
    with torch.device("meta"):
        network = GalvaNet(**resolve("vqgnet").galvanet.model_dump())
        logits, verdict = network(torch.empty(2, 2, 1024, 1024))
    widths = [one.out_channels for one in network.modules() if isinstance(one, nn.Conv2d) and one.kernel_size == (5, 5)]
    assert widths == [32] * 2 + [64] * 7 + [1024] * 3 + [8, 16, 32]
    assert (logits.shape, verdict.shape, network.classifier.decide.in_features) == ((2, 1, 128, 128), (2,), 66)


def test_vqgnet_runs_at_the_papers_shape_on_clip_vit_l():
    small = resolve("vqgnet", {"features": {"patches": 16}})
    detector = Detector(architecture_of(small, (64, 64)))
    with torch.no_grad():
        tiles, extents = torch.randint(256, (1, 64, 64), dtype=torch.uint8), torch.tensor([[64, 64]])
        anomaly_map, spots = detector(tiles, extents, torch.randn(20, 512))
    assert len(detector.features.backbone.vit.blocks) == 24
    assert type(detector.features.backbone.vit.blocks[0].mlp.act).__name__ == "QuickGELU"
    assert detector.features.projection.in_features == 4 * 4 * 1024
    assert (anomaly_map.shape, spots.shape) == ((1, 32, 32), (1, 8, 8))
    assert spots.isfinite().all()


def test_the_student_has_no_biases_and_its_teachers_shapes():
    student, image = VGGStages.student([16] * 5, [3, 4]).eval(), torch.rand(1, 3, 64, 64)
    teacher = VGGStages.teacher("vgg16.tv_in1k", [3, 4], {})
    ours, theirs = (
        [tuple(one.shape[1:]) for one in network.pooled(image, [2, 3, 4, 5])] for network in (student, teacher)
    )
    assert ours == theirs == [(128, 16, 16), (256, 8, 8), (512, 4, 4), (512, 2, 2)]
    assert not [name for name, _ in student.named_parameters() if "bias" in name]
