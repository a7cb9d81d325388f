"""Dispositions through real servers, and what the MES is told of them."""

import base64
import hashlib
import hmac
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from coilsight import Client
from coilsight_service.grading import grader
from coilsight_service.storage.reviews import read_marked
from tests.service.lines import GRADED, STEP_M, call, graded, line_server, pass_coil, report, send
from tests.support import eventually, free_port, good_frame, server_process, with_spot

SECRET = b"0123456789abcdef0123456789abcdef"


def overrule(server, decision, **more):
    body = {"decision": decision, "name": "<b>Shift B</b>", "reason": "looked at on the table"} | more
    return server.http.post("/v1/coils/C/overrule", json=body)


def test_coils_are_released_downgraded_and_held_and_each_protocol_says_so(tmp_path, url):
    coils = {"clean": {}, "spot": {"spots": [3]}, "ordered": {"spots": [3], "grade": "B"}, "gap": {"lost": [1, 2, 3]}}
    with line_server(tmp_path, GRADED, database=url) as server, Client(server.address) as client:
        assert "A, B" in server.http.post("/v1/coils/X/start?width_mm=32&grade=Z").json()["detail"]
        for name, flaws in coils.items():
            pass_coil(server, name, **flaws)
        given = {name: graded(server, name) for name in coils}
        spotted = report(server, "spot")
        assert client.coil("spot") == spotted
        found = server.http.get("/v1/coils", params={"decision": "release", "search": "ORD", "recipe": "galv"}).json()
        assert server.metric("coilsight_dispositions_total", decision="release") == 2
    expected = [("release", "A"), ("downgrade", "B"), ("release", "B"), ("hold", None)]
    assert [(one["decision"], one["grade"]) for one in given.values()] == expected
    assert given["spot"]["evidence"][0]["defects"] == [spotted["defects"][0]["id"]]
    assert (spotted["defects"][0]["edge_mm"], [one["coil_id"] for one in found["coils"]]) == (14, ["ordered"])


def test_a_late_frame_grades_a_run_again_by_the_rules_that_it_kept(tmp_path):
    with line_server(tmp_path, GRADED) as server:
        pass_coil(server, lost=[2, 3, 4])
        assert graded(server)["decision"] == "hold"
    with line_server(tmp_path, GRADED.replace("max_count = 0", "max_count = 9")) as server:
        for number in (2, 3, 4):
            send(server, number, with_spot(good_frame()) if number == 4 else None, camera="one", coil_id="C")
        assert graded(server)["decision"] == "downgrade"
        assert report(server)["dispositions"][0]["decision"] == "hold"


def test_a_run_is_not_released_while_a_server_still_has_one_of_its_frames(tmp_path, url, monkeypatch):
    monkeypatch.setattr(grader, "PATIENCE_S", 1)
    lenient = GRADED.replace('"A"\n', '"A"\nmin_coverage = 0.5\n')
    with (
        line_server(tmp_path, lenient, database=url) as first,
        line_server(tmp_path, lenient, database=url) as second,
        ThreadPoolExecutor() as pool,
    ):
        gate = second.gate()
        gate.open.clear()
        call(first, "start", width_mm=32)
        pool.submit(send, second, 4, with_spot(good_frame()), camera="one")
        eventually(lambda: gate.batches)
        pass_coil(first, lost=[4])
        assert "on their way" in graded(first)["reasons"][0]
        gate.open.set()
        eventually(lambda: report(first)["decision"] == "downgrade")
        assert [one["decision"] for one in report(first)["dispositions"]] == ["hold", "downgrade"]


def test_a_frozen_server_holds_the_coil_until_it_is_known_to_be_dead(tmp_path, monkeypatch):
    monkeypatch.setattr(grader, "PATIENCE_S", 0.5)
    database = f"sqlite:///{tmp_path}/coils.db"
    with line_server(tmp_path, GRADED) as server, server_process(tmp_path / "other", "--database", database) as other:
        with server.pipeline.coils.database.writing():  # so that it does not freeze with the lock
            other.process.send_signal(signal.SIGSTOP)
        pass_coil(server)
        assert graded(server)["decision"] == "hold"
        other.process.kill()
        eventually(lambda: report(server)["decision"] == "release")


def test_a_killed_server_leaves_no_process_behind(tmp_path):
    (tmp_path / "line.toml").write_text(GRADED)
    with server_process(tmp_path, "--line", "line.toml") as server:
        children = psutil.Process(server.process.pid).children()
    assert children
    eventually(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in children))


def test_a_person_overrules_on_record_until_a_new_defect_comes(tmp_path):
    with line_server(tmp_path, GRADED) as server, Client(server.address) as client:
        pass_coil(server, spots=[1, 5], lost=[7, 8])
        assert graded(server)["decision"] == "hold"
        for wrong in ({"name": " "}, {"reason": ""}, {"grade": "B"}):
            assert overrule(server, "release", **wrong).status_code == 400
        assert overrule(server, "release").json()["grade"] == "A"
        send(server, 7, camera="one", coil_id="C")
        eventually(lambda: server.pipeline.coils.run("C")["grade_at"] is None)
        assert graded(server)["overruled_by"] == "<b>Shift B</b>"
        page = server.http.get("/v1/coils/C?format=certificate").text
        for words in ("RELEASE, grade A", "&lt;b&gt;Shift B", "hold</b>", "Coverage: 90%", "galv, version", "<svg"):
            assert words in page
        send(server, 8, with_spot(good_frame()), camera="one", coil_id="C")
        assert (graded(server)["decision"], graded(server)["overruled_by"]) == ("hold", None)
        assert client.overrule("C", "downgrade", name="QA", reason="cut out", grade="B") == graded(server)


def test_a_review_corrects_the_grade_on_record_and_can_be_taken_back(tmp_path, url):
    line = GRADED.replace("{max_count = 0}", "{max_count = 0, kinds = ['dross']}")
    with line_server(tmp_path, line, database=url, keep_crops=1) as server, Client(server.address) as client:
        pass_coil(server, spots=[3])
        assert graded(server)["decision"] == "downgrade"
        (defect,) = server.http.get("/v1/reviews").json()["waiting"]
        address = f"/v1/defects/{defect['id']}/review"
        for kind, decision, group in (("Good", "release", "dismissed"), ("scale", "release", "defects")):
            assert server.http.post(address, json={"kind": kind}).status_code == 200
            coil = report(server)
            assert (coil["decision"], coil[group][0]["review"]) == (decision, kind.lower())
        assert server.http.get("/v1/reviews").json() == {"waiting": [], "kinds": {"scale": 1}}
        pass_coil(server, "later", spots=[1, 2, 3])
        assert server.http.get(f"/v1/crops/{defect['crop']}").status_code == 200
        client.review(defect["id"], None)
        assert report(server)["decision"] == "downgrade"
        record = [one["detail"] for one in server.http.get("/v1/changes?coil_id=C").json() if one["action"] == "review"]
        assert [(one["before"], one["kind"]) for one in record] == [("scale", None), ("good", "scale"), (None, "good")]
        assert [server.http.post(address, json=body).status_code for body in ({}, {"kind": "unknown"})] == [400, 400]
        assert server.http.post("/v1/defects/999/review", json={"kind": "good"}).status_code == 404


def test_a_reviewed_defects_tile_is_read_back_to_the_last_pixel(server):
    frame = with_spot(good_frame(shape=(96, 128)))
    server.mark_the_dark()
    server.post(frame, coil_id="C")
    server.http.post(f"/v1/defects/{report(server)['defects'][0]['id']}/review", json={"kind": "spot"})
    with server.pipeline.coils.database.reading() as connection:
        (marked,), lacking = read_marked(connection, "galv", [])
    assert (marked.tile.tolist(), marked.mask().tolist(), lacking) == (frame.tolist(), (frame == 10).tolist(), 0)


def test_a_roll_is_named_and_dirt_on_the_lens_is_no_roll(tmp_path):
    with line_server(tmp_path, "rolls = [{name = 'pinch', diameter_mm = 25.5}]\n" + GRADED) as server:
        call(server, "start", width_mm=32)
        for number in range(30):
            frame = with_spot(good_frame(number), 10, 60) if number % 4 else good_frame(number)
            turn, row = divmod(number * 128 + 100, 320)
            send(server, number, with_spot(frame, 100, 100 - row) if row <= 100 and turn != 4 else frame, camera="one")
        coil = report(server)
    assert [(one["period_m"], one["roll"]) for one in coil["repeats"]] == [(2.5 * STEP_M, "pinch")]
    assert [(one["kind"], one["camera"]) for one in coil["faults"]] == [("lens_dirt", "one")]


@contextmanager
def receiver(port, statuses):
    """Checks signatures as the docs tell an MES to."""
    got = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            signed = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}.".encode() + body
            expected = "v1," + base64.b64encode(hmac.digest(SECRET, signed, hashlib.sha256)).decode()
            status = next(statuses, 204) if self.headers["webhook-signature"] == expected else 401
            got.append((status, json.loads(body)))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield got
        finally:
            server.shutdown()


def test_the_mes_gets_every_disposition_in_order_across_an_outage_and_a_restart(tmp_path, url):
    (tmp_path / "secret").write_text(f"whsec_{base64.b64encode(SECRET).decode()}\r\n")
    port = free_port()
    options = {
        "webhook_url": f"http://127.0.0.1:{port}/mes",
        "webhook_secret_file": tmp_path / "secret",
        "database": url,
    }
    with line_server(tmp_path, GRADED, **options) as server:
        pass_coil(server, "first", 2)
        pass_coil(server, "C", 2, lost=[0])
        graded(server)
        overrule(server, "release")
        eventually(lambda: server.metric("coilsight_outbox_waiting") == 3)
        assert "MES" in eventually(lambda: server.http.get("/v1/status").json()["alerts"])[0]
    with (
        line_server(tmp_path, GRADED, **options) as server,
        line_server(tmp_path, GRADED, **options),
        receiver(port, iter([204, 500, 307])) as got,
    ):
        eventually(lambda: len(got) == 5, 60)
        time.sleep(0.6)
        eventually(lambda: server.metric("coilsight_outbox_waiting") == 0)
    told = [
        (status, one["sequence"], one["data"]["coil_id"], one["data"]["disposition"]["decision"]) for status, one in got
    ]
    assert told == [
        (204, 1, "first", "release"),
        *((one, 2, "C", "hold") for one in (500, 307, 204)),
        (204, 3, "C", "release"),
    ]
    assert len({one["id"] for _, one in got}) == 3


@pytest.mark.parametrize("path", ["/v1/coils/C", "/v1/coils/C?format=certificate"])
def test_without_grades_there_is_no_disposition(server, path):
    send(server, 0, coil_id="C")
    call(server, "end", length_m=STEP_M)
    assert ('"disposition":null' if "=" not in path else "NOT GRADED") in server.http.get(path).text
    assert "no grades" in overrule(server, "release").json()["detail"]
