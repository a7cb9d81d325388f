"""The rules, on coils of 1,000 m by 1,000 mm that are made up here."""

from dataclasses import fields

import pytest

from coilsight.errors import InputError
from coilsight_service.grading.judging import judge
from coilsight_service.line.coil import Coil, CoilDefect, Fault, Gap, StripExtent
from coilsight_service.line.config import Line

CAMERAS = [{"name": side, "side": side, "offset_mm": 0} for side in ("top", "bottom")]


def defect(position_m=500, **more):
    known = {"side": "top", "length_mm": 2, "width_mm": 2, "area_mm2": 4, "edge_mm": 300, "kind": "dross", "id": 7}
    return CoilDefect(
        **dict.fromkeys(one.name for one in fields(CoilDefect)) | known | more | {"position_m": position_m}
    )


def gap(from_m, to_m, from_mm=0, to_mm=1000):
    return Gap(None, "top", None, from_m, to_m, from_mm, to_mm, "missed")


def coil(*defects, gaps=(), **more):
    seen = 1 - sum((one.to_m - one.from_m) * (one.to_mm - one.from_mm) for one in gaps) / 1e6
    known = {"length_m": 1000, "coverage": {"top": seen, "bottom": 1}, "defects": defects, "gaps": gaps}
    known |= {"harmless": [], "faults": [], "strip": [StripExtent(None, "top", 0, 1000)]}
    return Coil(**dict.fromkeys(one.name for one in fields(Coil)) | known | more)


def rules(*limits, line=None, **grade):
    grades = [{"name": "A", "limits": limits} | grade]
    return Line.model_validate({"cameras": CAMERAS, "grades": grades} | (line or {}))


@pytest.mark.parametrize(
    ("limit", "counted", "not_counted"),
    [
        ({"kinds": ["Dross"]}, [{}, {"kind": None}, {"kind": "unknown"}], [{"kind": "oil"}]),
        ({"min_area_mm2": 4}, [{}, {"area_mm2": None}], [{"area_mm2": 3.9}]),
        ({"min_length_mm": 50}, [{"length_mm": 50}], [{"width_mm": 60}]),
        ({"min_width_mm": 50}, [{"width_mm": 50}], [{"length_mm": 60}]),
        ({"sides": ["top"]}, [{}, {"side": None}], [{"side": "bottom"}]),
        ({"within_edge_mm": 20}, [{"edge_mm": 20}, {"edge_mm": None}], [{"edge_mm": 21}]),
        ({"beyond_edge_mm": 20}, [{"edge_mm": 19}, {"edge_mm": None}], [{"edge_mm": 18}]),
        ({"repeating": True}, [{"period_m": 1.9}], [{}]),
        ({"repeating": False}, [{}], [{"period_m": 1.9}]),
    ],
)
def test_a_limit_counts_what_it_names_and_what_is_unknown(limit, counted, not_counted):
    decisions = [judge(coil(defect(**one)), rules(limit | {"max_count": 0})).decision for one in counted + not_counted]
    assert decisions == ["hold"] * len(counted) + ["release"] * len(not_counted)


def test_a_count_holds_in_any_stretch_and_the_reason_names_its_defects():
    line, spread = rules({"max_count": 2, "within_m": 100}), [defect(60 * at, id=at) for at in range(16)]
    assert judge(coil(*spread), line).decision == "release"
    held = judge(coil(*spread, defect(590, id=99)), line)
    assert (held.decision, sorted(held.evidence[0].defects)) == ("hold", [9, 10, 99])
    assert "(max_count 2; within_m 100): #9 dross at 540.00 m" in held.reasons[0]
    for further in (defect(None), defect(0, length_mm=200_000)):
        assert judge(coil(defect(250), defect(260), further), line).decision == "hold"


def test_a_harmless_mark_counts_only_against_a_limit_on_its_kind():
    oily = coil(harmless=[defect(kind="oil")])
    limits = {"max_count": 0}, {"max_count": 0, "kinds": ["oil"]}
    assert [judge(oily, rules(limit)).decision for limit in limits] == ["release", "hold"]


def test_scrap_is_exempt_from_limits_and_coverage_unless_the_encoder_stuck_in_it():
    line = rules({"max_count": 0}, max_gap_m=1, line={"scrap_head_m": 20, "scrap_tail_m": 30})
    assert judge(coil(defect(19), defect(970), gaps=[gap(0, 20.5), gap(975, 1000)]), line).decision == "release"
    for spoilt in (
        coil(defect(19, length_mm=1001)),
        coil(defect(969.9)),
        coil(gaps=[gap(0, 21.1)]),
        coil(gaps=[gap(0, 20), *(gap(at, at + 0.98) for at in range(100, 200, 10))]),
        coil(defect(5), faults=[Fault(None, "top", "encoder_stuck", None, 5, 5, "")]),
        coil(length_m=50),
    ):
        assert judge(spoilt, line).decision == "hold"


def test_strip_that_was_not_seen_never_releases():
    line = rules(max_gap_m=1)
    assert judge(coil(gaps=[gap(0, 1, 0, 500), gap(1, 2, 500, 1000)]), line).decision == "release"
    for spoilt, words in (
        (coil(gaps=[gap(0, 0.6, 0, 500), gap(0.6, 1.2, 400, 1000)]), "gap from 0.00 to 1.20 m"),
        (coil(coverage={"top": 0.98999, "bottom": 1}), "98.99% of side top"),
        (coil(coverage={"top": 1, "bottom": None}), "side bottom is unknown"),
        (coil(coverage={"top": 1}), "side bottom is unknown"),
    ):
        held = judge(spoilt, line)
        assert (held.decision, words in held.reasons[0]) == ("hold", True)
    assert judge(coil(coverage={}), rules(line={"cameras": []})).decision == "hold"


def test_a_coil_gets_its_best_grade_and_is_released_if_that_was_ordered():
    line = Line(grades=[{"name": name, "limits": [{"max_count": most}]} for most, name in enumerate("ABC")])
    given = [judge(coil(*[defect()] * count, grade="B"), line) for count in range(4)]
    expected = [("release", "A", 0), ("release", "B", 0), ("downgrade", "C", 1), ("hold", None, 2)]
    assert [(one.decision, one.grade, len(one.reasons)) for one in given] == expected


@pytest.mark.parametrize(
    ("grade", "words"),
    [
        ("limits = [{min_area_mm2 = 4}]", "limits.0.max_count: Field required"),
        ("limits = [{min_area = 4, max_count = 0}]", "limits.0.min_area: unknown name"),
        ("limits = []\nmin_coverage = 99", "min_coverage: Input should be less than or equal to 1"),
        ("limits = [{sides = ['Top'], max_count = 0}]", "no camera has the side 'Top'"),
        ("limits = [{kinds = [], max_count = 0}]", "limits.0.kinds"),
        ("limits = []\n[[grades]]\nname = 'A'\nlimits = []", "two grades have the name 'A'"),
    ],
)
def test_a_mistake_in_a_grade_is_named(tmp_path, grade, words):
    cameras = "cameras = [{name = 'a', side = 'top', offset_mm = 0}]"
    (tmp_path / "line.toml").write_text(f"{cameras}\n[[grades]]\nname = 'A'\n{grade}")
    with pytest.raises(InputError, match=words):
        Line.read(tmp_path / "line.toml")
