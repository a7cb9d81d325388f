import itertools

import pytest

from tests.library.test_edges import with_background
from tests.support import good_frame


@pytest.fixture
def look(server):
    """The verdict on a camera's next frame, with that much background on its left."""
    numbers = itertools.count()

    def verdict(background, weld=False, **query):
        number = next(numbers)
        frame = with_background(good_frame(number, (128, 256)), background)
        frame[60 : 60 + 5 * weld] = 20
        return server.post(frame, **{"camera": "1", "coil_id": "A", "position_m": number} | query).json()["verdict"]

    return verdict


def test_a_wandering_edge_is_ok_and_a_jumped_one_stays_undecided(look):
    assert [look(background) for background in (0, 10, 30, 50)] == ["ok"] * 4
    assert [look(130), look(130), look(130, coil_id="B")] == ["undecided"] * 3
    assert [look(130, camera="2"), look(50)] == ["ok"] * 2


def test_the_width_may_change_at_a_weld_or_with_the_coil(look):
    assert [look(20), look(20, weld=True), look(100), look(20, coil_id="B")] == ["ok", "defect", "ok", "ok"]


def test_the_same_pixels_at_a_new_position_are_undecided(server):
    replies = [server.post(good_frame(), camera="1", position_m=position).json() for position in (5, 5, 6, 7)]
    assert [reply["verdict"] for reply in replies] == ["ok", "ok", "undecided", "undecided"]
    assert ("frozen" in replies[2]["reason"], replies[2]["score"]) == (True, None)
    assert server.metric("coilsight_camera_repeats_total", camera="1") == 2


def test_drift_is_reported_under_a_bounded_number_of_labels(server):
    for camera in range(50):
        server.post(good_frame() // 4 * 3, camera=f'"{camera}\n')
    ours, recipes = (
        server.metric("coilsight_camera_brightness", camera='"49\n', source=one) for one in ("camera", "recipe")
    )
    assert ours / recipes == pytest.approx(0.75, abs=0.15)
    assert server.http.get("/metrics").text.count("coilsight_camera_repeats_total{") == 32
