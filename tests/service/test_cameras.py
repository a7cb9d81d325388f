import numpy as np
import pytest

from tests.support import good_frame


def verdicts(server, frames, **query):
    return [server.post(frame, camera="1", position_m=n, **query).json()["verdict"] for n, frame in enumerate(frames)]


def test_the_same_picture_at_a_new_position_is_undecided(server):
    replies = [server.post(good_frame(), camera="1", position_m=position).json() for position in (5, 5, 6, 7, 5)]
    assert [reply["verdict"] for reply in replies] == ["ok", "ok", "undecided", "undecided", "ok"]
    assert ("frozen" in replies[2]["reason"], replies[2]["score"]) == (True, None)
    assert server.metric("coilsight_camera_repeats_total", camera="1") == 2


def test_stale_buffers_in_turn_are_caught_within_64_frames(server):
    server.mark_the_dark()
    frames = [good_frame(n) for n in range(65)]
    assert verdicts(server, frames[:64] * 2) == ["ok"] * 64 + ["undecided"] * 64
    assert verdicts(server, frames * 2, side="other") == ["ok"] * 130


def test_a_stamped_counter_does_not_hide_a_frozen_picture(server):
    frames = np.stack([good_frame()] * 4)
    frames[1, 0, 0], frames[2, -1, -8:], frames[3, :, 0] = 1, 130, 125
    assert verdicts(server, frames) == ["ok"] + ["undecided"] * 3


def test_without_a_position_only_the_same_id_is_a_resend(server):
    replies = [server.post(good_frame(), camera="1", frame_id=name).json()["verdict"] for name in "aab"]
    assert replies == ["ok", "ok", "undecided"]


def test_a_frame_that_names_no_camera_is_judged_by_itself(server):
    assert {server.post(good_frame(), position_m=n).json()["verdict"] for n in range(3)} == {"ok"}


def test_drift_is_reported_under_a_bounded_number_of_labels(server):
    for camera in range(50):
        server.post(good_frame() // 4 * 3, camera=f'"{camera}\n')
    ours, recipes = (
        server.metric("coilsight_camera_brightness", camera='"49\n', source=one) for one in ("camera", "recipe")
    )
    assert ours / recipes == pytest.approx(0.75, abs=0.15)
    assert server.http.get("/metrics").text.count("coilsight_camera_repeats_total{") == 32
