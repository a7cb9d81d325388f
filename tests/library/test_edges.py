"""What is strip, what is background, and what cannot be told. The fixture's pixels are 0.25 mm."""

import os
import tracemalloc

import numpy as np
import pytest

from coilsight import Frame, Inspector
from coilsight.inspection.edges import bands_of, find_edge, tears
from coilsight.inspection.strip import Margin, Surroundings, find_strip
from coilsight_training.good_frames import GoodFrames
from coilsight_training.settings import Settings
from coilsight_training.simulation.dataset import save_png
from coilsight_training.simulation.edges import EDGE_DAMAGE, edge_line, on_background, strip_within
from coilsight_training.simulation.spangle import photograph, spangle
from coilsight_training.teaching import Lessons, teach
from tests.support import RECIPE, DarkMarks, covers, good_frame, with_background, with_spot

WIDE = good_frame(1, (128, 512))
UNDECLARED = Margin(), Margin()


@pytest.fixture(scope="module")
def marks():
    inspector = Inspector.load(RECIPE, engine="onnx-cpu")
    inspector.engine = DarkMarks()
    return inspector


def declared(pixels, left=0, right=0):
    return Frame(pixels, offset_mm=100, strip_from_mm=100 + left / 4, strip_to_mm=100 + (pixels.shape[1] - right) / 4)


def skewed(seed, damage=None, size_px=0):
    rng = np.random.default_rng(seed)
    edge = edge_line(rng, 512, 80)
    metal = strip_within(edge, 256)
    if damage:
        EDGE_DAMAGE[damage](rng, metal, edge, size_px)
    return photograph(rng, on_background(spangle(rng, (512, 256), 70), metal, 0.7), lamp=128), edge


@pytest.mark.parametrize(("left", "right"), [(5, 0), (70, 0), (0, 90), (41, 33)])
@pytest.mark.parametrize("wander_px", [-60, 0, 60])
def test_a_clean_edge_near_the_declared_one_is_ok(inspector, left, right, wander_px):
    result = inspector.inspect(
        declared(with_background(WIDE[:, :256], left, right), left + wander_px, right - wander_px)
    )
    assert result.verdict == "ok"
    assert result.edge_left_px == (pytest.approx(left, abs=1) if left else None)
    assert result.edge_right_mm == (pytest.approx(100 + (256 - right) / 4, abs=0.3) if right else None)
    assert result.inspected_fraction == pytest.approx((256 - left - right) / 256, abs=0.01)


@pytest.mark.parametrize("columns", [6, 40, 256, 495])
@pytest.mark.parametrize("way", [1, -1])
def test_darkness_that_nobody_declared_is_undecided_and_says_how_to_declare(marks, columns, way):
    result = marks.inspect(with_background(WIDE, columns)[:, ::way])
    assert (result.verdict, "strip_from_mm" in result.reason) == ("undecided", True)


def test_darkness_beyond_the_wander_is_undecided_and_a_defect_in_the_rest_stands(marks):
    dark = with_background(WIDE, 200)
    assert marks.inspect(declared(dark, 110)).verdict == "ok"
    assert "says that there is strip" in marks.inspect(declared(dark, 90)).reason
    assert marks.inspect(declared(dark, 110), wander_mm=5).verdict == "undecided"
    result = marks.inspect(with_spot(dark, 300))
    assert (result.defect_count, result.inspected_fraction) == (1, pytest.approx(312 / 512, abs=0.01))
    assert covers(result.defects[0], 306, 46)


@pytest.mark.parametrize(
    ("band", "gain"),
    [
        (np.s_[:, :150], 0.55),
        (np.s_[:, -300:], 0.55),
        (np.s_[:, 200:260], 0.05),
        (np.s_[:, 200:220], 0.25),
        (np.s_[:, 200:260], 9),
        (np.s_[40:80], 0.05),
        (np.s_[:], np.clip((np.arange(512) - 100) / 300, 0.05, 1)),
    ],
    ids=["shadow", "wide shadow", "dead lamp", "narrow", "blinded", "dark rows", "soft"],
)
def test_a_band_that_cannot_be_seen_is_not_inspected(marks, band, gain):
    frame = WIDE.copy()
    frame[band] = np.minimum(frame[band] * float(gain) if np.isscalar(gain) else frame * gain, 255)
    for sent in (frame, declared(frame)):
        assert marks.inspect(sent).verdict == "undecided"


def test_a_shadow_within_the_wander_is_no_edge(marks):
    for seed in range(8):
        frame = good_frame(seed, (512, 256))
        frame[:, :60] = frame[:, :60] * 0.52
        assert marks.inspect(declared(frame)).verdict == "undecided"


def test_darkness_that_does_not_run_the_whole_length_is_a_defect(inspector):
    frame = good_frame(1)
    frame[:100, :30] = 12
    result = inspector.inspect(frame)
    assert (result.verdict, result.edge_left_px) == ("defect", None)


@pytest.mark.parametrize(("at", "width"), [(0, 3), (20, 3), (150, 8), (300, 12), (500, 8)])
@pytest.mark.parametrize("margins", [UNDECLARED, (Margin(400, declared=True),) * 2])
def test_a_bright_line_is_never_an_edge(at, width, margins):
    frame = WIDE // 2
    frame[:, at : at + width] = 255
    strip = find_strip(frame, margins, Surroundings(darkest=35, usual=64))
    assert (strip.seen, strip.objections) == ((range(512),), ())


@pytest.mark.parametrize("level", [0, 12, 200])
def test_a_camera_wholly_beside_the_strip_is_at_fault_for_nothing(inspector, level):
    result = inspector.inspect(
        Frame(np.full((128, 128), level, np.uint8), offset_mm=0, strip_from_mm=60, strip_to_mm=900)
    )
    assert (result.verdict, result.inspected_fraction, result.reason) == ("ok", 0, None)


def test_strip_may_wander_out_of_a_view_that_it_only_just_enters(inspector):
    dark = with_background(good_frame(), 128)
    verdicts = [
        inspector.inspect(Frame(dark, offset_mm=0, strip_from_mm=at, strip_to_mm=900)).verdict for at in (20, 5)
    ]
    assert verdicts == ["ok", "undecided"]


def test_strip_that_is_wider_than_declared_is_inspected_all_the_same(marks):
    assert marks.inspect(declared(with_spot(WIDE, 20), 300)).verdict == "defect"


def test_clean_edges_with_skew_are_traced_and_not_torn():
    for seed in range(20):
        pixels, truth = skewed(seed)
        edge = find_edge(pixels, bands_of(pixels), 0, may_leave_view=False)
        assert (np.abs(edge.line - truth).max() < 1.5, tears(edge, 6)) == (True, None)


@pytest.mark.parametrize(("damage", "size_px"), [(name, size) for name in EDGE_DAMAGE for size in (7, 16, 30)])
def test_a_torn_edge_is_a_defect_whatever_the_networks_say(damage, size_px):
    blind = Inspector.load(RECIPE, engine="onnx-cpu")
    blind.engine = DarkMarks()
    blind.engine.run = lambda *_: [{"spots": np.zeros((16, 16), np.float32), "map": np.zeros((64, 64), np.float32)}]
    for seed, way in enumerate((1, -1, 1, -1)):
        pixels, edge = skewed(seed, damage, size_px)
        result = blind.inspect(declared(pixels[:, ::way], *(80, 0)[::way]))
        rows, columns = np.nonzero(result.mask[:, ::way])
        assert result.verdict == "defect"
        assert -2 < (columns - edge[rows]).min() < (columns - edge[rows]).max() < size_px + 22


def test_the_depth_of_a_notch_that_alarms_is_a_setting(inspector, tmp_path):
    frame = with_background(WIDE[:, :200], 72)
    frame[50:70, :82] = 12
    lenient = Inspector(teach(inspector.recipe, Lessons(), tmp_path / "new", {"edge_depth_px": 16}).recipe)
    assert [one.inspect(declared(frame, 72)).verdict for one in (inspector, lenient)] == ["defect", "ok"]


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("row", [20, 250, 490])
def test_a_mark_in_the_rim_is_found_where_it_lies(marks, way, row):
    pixels, edge = skewed(3)
    x = int(edge[row]) + 6
    pixels[row : row + 8, x : x + 8] = 42
    (defect,) = marks.inspect(declared(pixels[:, ::way], *(80, 0)[::way])).defects
    assert (defect.x, defect.y, defect.width) == pytest.approx((x if way == 1 else 248 - x, row, 8), abs=4)


def test_ignored_columns_are_cut_out_and_no_others(inspector, tmp_path):
    ignoring = Inspector(
        teach(inspector.recipe, Lessons(), tmp_path / "new", {"ignore_columns": [[0, 21], [203, 243]]}).recipe
    )
    ignoring.engine = DarkMarks()
    frame = with_background(WIDE, 21)
    frame[:, 203:243] = 0
    result = ignoring.inspect(frame)
    assert (result.verdict, result.inspected_fraction) == ("ok", 451 / 512)
    assert covers(ignoring.inspect(with_spot(frame, 243, size=4)).defects[0], 244, 42)


def test_background_is_learnt_where_most_good_frames_show_it(tmp_path):
    lefts = [*range(30, 50, 2), 150, 0, 256]
    for number, left in enumerate(lefts):
        save_png(
            tmp_path / f"{number:02}.png", with_background(good_frame(number, (128, 256)), left, 60 * (number < 3))
        )
    frames = GoodFrames(sorted(tmp_path.iterdir()), Settings())
    assert 48 < frames.background_px[0] < 60
    assert frames.background_px[1] == 0
    margins = [Margin(one) for one in frames.background_px]
    doubts = [
        len(find_strip(with_background(WIDE, left), margins, frames.surroundings).objections) for left in (0, 50, 80)
    ]
    assert doubts == [0, 0, 1]


@pytest.mark.parametrize("shape", [(1, 2**21), (16, 2**17), (2**16, 32)])
def test_a_frame_of_any_shape_takes_little_memory(shape):
    frame = with_background(np.random.default_rng(0).integers(100, 150, shape, np.uint8), 12)
    tracemalloc.start()
    find_strip(frame, (Margin(40), Margin()), Surroundings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * frame.size


def test_any_frame_and_declaration_gives_a_verdict_and_black_strip_is_never_ok(inspector, tmp_path):
    rng, surface, inspectors = np.random.default_rng(0), good_frame(0, (200, 400)), []
    for number, ignored in enumerate(([], [[0, 13]], [[50, 53], [61, 130], [390, 999]])):
        inspectors.append(
            Inspector(teach(inspector.recipe, Lessons(), tmp_path / str(number), {"ignore_columns": ignored}).recipe)
        )
        inspectors[-1].engine = DarkMarks()
    for _ in range(int(os.environ.get("EDGE_FRAMES", 400))):
        height, width = rng.choice([1, 7, 9, 33, 128, 200]), rng.choice([1, 15, 17, 40, 129, 400])
        left, right = rng.uniform(-0.5, 1.1, 2) * width * (rng.random(2) < 0.7)
        edges = edge_line(rng, height, left), edge_line(rng, height, right)
        metal = strip_within(edges[0], width) & strip_within(edges[1], width)[:, ::-1]
        if rng.random() < 0.3:
            EDGE_DAMAGE[rng.choice(list(EDGE_DAMAGE))](rng, metal, edges[0], rng.uniform(2, 60))
        pixels = np.where(metal, surface[:height, :width], rng.integers(0, 14, metal.shape, np.uint8))
        told = np.array([left, right]) + rng.uniform(-30, 30, 2)
        frame = declared(pixels, *told) if told.sum() < width and rng.random() < 0.8 else Frame(pixels)
        chosen = rng.integers(3)
        result = inspectors[chosen].inspect(frame, with_map=True, wander_mm=5)
        assert 0 <= result.inspected_fraction <= 1
        assert (result.verdict == "defect") == bool(result.defects)
        if result.verdict == "ok" and not chosen:
            first, last = (0, 0) if frame.offset_mm is None else np.maximum(told + 20, 0).astype(int)
            assert metal[:, first + 8 : max(0, width - last - 8)].all()


def test_edges_of_real_strip_are_found_past_their_notches(real_data):
    frames = [Frame.read(path).pixels for path in sorted((real_data / "strip_frames").glob("*.jpg"))]
    strips = [find_strip(pixels, UNDECLARED, Surroundings()) for pixels in frames]
    assert [strip.left.edge.column for strip in strips[:5]] == pytest.approx([1730, 1202, 453, 851, 450], abs=10)
    assert [tears(strip.left.edge, 6) is not None for strip in strips[:5]] == [True, True, False, False, False]
    assert [strip.sides for strip in strips[5:]] == [[]] * 4
