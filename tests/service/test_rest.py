import base64
import io

import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from coilsight.inspection.masks import from_run_lengths
from tests.support import encoded, good_frame, with_spot

BAD = with_spot(with_spot(good_frame()), 10, 100)


def test_a_reply_is_what_the_library_gives(server, inspector):
    place = {
        "frame_id": "f1",
        "coil_id": "C",
        "pass_no": 0,
        "side": "top",
        "camera": "2",
        "position_m": 0.0,
        "offset_mm": -5.0,
    }
    reply, result = server.post(BAD, **place).json(), inspector.inspect(BAD)
    assert place.items() <= reply.items()
    assert (reply["verdict"], reply["score"], reply["defect_count"], reply["recipe"]) == (
        "defect",
        result.score,
        2,
        "galv",
    )
    assert np.array_equal(from_run_lengths(reply["mask"]["counts"], *reply["mask"]["size"]), result.mask)
    png = base64.b64decode(server.post(BAD, mask="png").json()["mask"])
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(png))) == 255, result.mask)
    few = server.post(BAD, mask="none", max_defects=1).json()
    assert (few["mask"], few["defect_count"], [one["score"] for one in few["defects"]]) == (None, 2, [result.score])


def test_every_form_of_body_gives_the_same_score(server):
    wide = BAD.astype("<u2") << 4
    replies = [
        server.post(BAD),
        server.http.post(
            "/v1/inspect", content=encoded(BAD), headers={"Content-Type": "application/x-www-form-urlencoded"}
        ),
        server.http.post("/v1/inspect", files={"file": ("Bänd 1.BMP", encoded(BAD, "BMP"))}),
        server.http.post("/v1/inspect", content=iter([encoded(BAD)])),
        server.post(encoded(wide), bit_depth=12),
        server.post(BAD.tobytes(), width=128, height=128),
        server.post(wide.tobytes(), width=128, height=128, pixel_format="Mono12"),
    ]
    assert len({reply.json()["score"] for reply in replies}) == 1


@pytest.mark.parametrize(
    ("body", "query", "status", "cause"),
    [
        (b"", {}, 400, "empty"),
        (b"hello", {}, 400, "not a PNG"),
        (encoded(BAD)[:-900], {}, 400, "truncated"),
        (encoded(BAD.astype(np.uint16) << 4), {}, 400, "bit_depth"),
        (b"abc", {"width": 2, "height": 2}, 400, "take 4 bytes"),
        (b"abcd", {"width": 2}, 400, "height"),
        (b"abcd", {"width": 2, "height": 2, "pixel_format": "YUV422"}, 400, "Mono12p"),
        (b"abcd", {"width": 9000, "height": 9000}, 413, "64 megapixels"),
        (encoded(BAD), {"recipe": "../galv"}, 404, "one of: galv"),
        (encoded(BAD), {"coilid": "C"}, 400, "coilid"),
        (encoded(BAD), {"position_m": "nan"}, 400, "position_m"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_problem_that_names_the_cause(server, body, query, status, cause):
    reply = server.post(body, **query)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert cause in reply.json()["detail"]
    assert server.metric("coilsight_rejections_total", reason=reply.json()["reason"]) == 1
    assert server.metric("coilsight_queue_depth") == 0


def test_a_form_of_two_frames_is_refused_since_one_would_go_unseen(server):
    assert (
        server.http.post("/v1/inspect", files=[("file", encoded(good_frame())), ("file", encoded(BAD))]).status_code
        == 400
    )


def test_metrics_count_verdicts_and_time_each_stage(server):
    for frame in (good_frame(), BAD, np.zeros_like(BAD)):
        server.post(frame)
    assert [server.metric("coilsight_frames_total", verdict=one) for one in ("ok", "defect", "undecided")] == [1, 1, 1]
    assert server.metric("coilsight_request_seconds_count", protocol="rest") == 3
    assert server.metric("coilsight_stage_seconds_count", stage="engine") == 3
    assert server.metric("coilsight_batch_size_count") == 2
    assert 'le="0.00025"' in server.http.get("/metrics").text


def test_nothing_that_the_openapi_spec_allows_or_forbids_gives_a_5xx(server):
    server.post(BAD, coil_id="0", position_m=1)
    operations = [one.ok() for one in schemathesis.openapi.from_url(f"{server.url}/openapi.json").get_all_operations()]
    cases = [one.as_strategy(generation_mode=mode) for one in operations for mode in schemathesis.GenerationMode]

    @settings(max_examples=400, suppress_health_check=list(HealthCheck))
    @given(st.one_of(cases))
    def call(case):
        status = case.call().status_code
        assert status < 500 or (status == 504 and "deadline_ms" in (case.query or {}))

    assert len(operations) >= 10
    call()
