import csv
import io
import json
import shutil
import sqlite3
import subprocess
from urllib.parse import quote

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from coilsight_service.storage import recorder
from coilsight_service.storage.tables import metadata
from coilsight_training.simulation.coil import COIL_ID, write_coil
from tests.support import COILSIGHT, FIXTURES, eventually, good_frame, server_thread, with_spot

STEP_M = 0.032


def spans(gaps):
    return [(round(gap["from_m"] / STEP_M), round(gap["to_m"] / STEP_M), gap["reason"]) for gap in gaps]


def test_a_simulated_coil_shows_its_scratch_its_roll_and_its_gap(tmp_path, url):
    write_coil(tmp_path / "sim", train=0, frames=24, size=256)
    truth = json.loads((tmp_path / "sim/truth.json").read_text())
    with server_thread(tmp_path, database=url, line=tmp_path / "sim/line.toml") as server:
        server.mark_the_dark(0.55)
        server.http.post(f"/v1/coils/{COIL_ID}/start", json={"width_mm": truth["width_mm"]})
        subprocess.run([*COILSIGHT, "send", tmp_path / "sim/coil.jsonl", "--server", server.address], check=True)
        server.http.post(f"/v1/coils/{COIL_ID}/end", json={"length_m": truth["length_m"]})
        coil = server.http.get(f"/v1/coils/{COIL_ID}").json()
        (scratch,) = [one for one in coil["defects"] if one["length_mm"] > 30]
        assert server.http.get(f"/v1/crops/{scratch['crop']}").content.startswith(b"\xff\xd8")
    assert (coil["frames"], coil["coverage"]) == (44, {"top": pytest.approx(22 / 24)})
    assert [scratch["position_m"], scratch["position_m"] + scratch["length_mm"] / 1000] == pytest.approx(
        truth["scratch_m"], abs=0.01
    )
    assert [one["period_m"] for one in coil["repeats"]] == [pytest.approx(truth["roll_period_m"], rel=0.02)]
    assert [[gap["from_m"], gap["to_m"]] for gap in coil["gaps"]] == [pytest.approx(truth["gap_m"])] * 2


def test_two_servers_share_a_coil_and_a_resent_frame_counts_once(tmp_path, url):
    def send(server, number, frame, **more):
        server.post(
            frame, coil_id="C", position_m=number * STEP_M, offset_mm=0, max_defects=1, **{"side": "top"} | more
        )
        return server.http.get("/v1/coils/C").json()

    marked, black = with_spot(good_frame()), good_frame() * 0
    with server_thread(tmp_path, database=url) as first, server_thread(tmp_path, database=url) as second:
        send(first, 0, marked)
        send(second, 0, marked)
        send(first, 1, black)
        first.http.post("/v1/coils/C/end?length_m=0.128")
        coil = send(first, 2, good_frame(2))
        assert (coil["frames"], len(coil["defects"])) == (3, 1)
        assert spans(coil["gaps"]) == [(1, 2, "undecided"), (3, 4, "missed")]
        assert spans(send(second, 1, good_frame(1))["gaps"]) == [(3, 4, "missed")]
        coil = send(first, 0, marked, side="bottom")
        assert {(one["side"], one["parts"]) for one in coil["defects"]} == {("top", 1), ("bottom", 1)}
        assert [(one["coil_id"], one["frames"]) for one in first.http.get("/v1/coils").json()["coils"]] == [("C", 5)]
    with sqlalchemy.create_engine(
        url.replace("postgresql", "postgresql+psycopg"), poolclass=sqlalchemy.NullPool
    ).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_coil_id_stays_text(tmp_path, url):
    name = "=1+1'; DROP TABLE frames;--/../\"Ä% X"
    with server_thread(tmp_path, database=url) as server:
        server.post(with_spot(good_frame()), coil_id=name, camera="@cmd", position_m=1, offset_mm=-100)
        reply = server.http.get(f"/v1/coils/{quote(name, safe='')}?format=csv")
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))
    assert [(row["type"], row["coil_id"], row["camera"]) for row in rows] == [
        (kind, f"'{name}", "'@cmd") for kind in ("defect", "gap")
    ]
    assert float(rows[0]["offset_mm"]) < 0
    assert not set(reply.headers["content-disposition"].removeprefix('attachment; filename="')[:-1]) & set('"/;\r\n')


def test_only_the_latest_crops_are_kept(tmp_path, url):
    with server_thread(tmp_path, database=url, keep_crops=2) as server:
        for number in (0, 1, 2, 4):
            server.post(with_spot(good_frame(number)), coil_id="C", position_m=number)
        defects = server.http.get("/v1/coils/C").json()["defects"]
        assert [server.http.get(f"/v1/crops/{one['crop']}").status_code for one in defects] == [404, 404, 200, 200]


def test_a_lost_database_is_loud_stops_nothing_and_is_caught_up(tmp_path, postgres, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_BACKLOG_KB", 2)
    with server_thread(tmp_path, database=postgres.url) as server:
        assert server.http.get("/v1/coils").status_code == 200
        postgres.stop()
        verdicts = [server.post(good_frame(n), coil_id="C", position_m=n * STEP_M).json()["verdict"] for n in range(5)]
        assert (verdicts, server.http.get("/v1/coils").status_code) == (["ok"] * 5, 503)
        assert (server.metric("coilsight_store_up"), server.metric("coilsight_store_dropped_total")) == (0, 2)
        postgres.start()
        eventually(lambda: server.metric("coilsight_store_up"))
        server.http.post("/v1/coils/C/end", json={"length_m": 5 * STEP_M})
        assert spans(server.http.get("/v1/coils/C").json()["gaps"]) == [(3, 5, "missed")]


def test_a_full_disk_is_loud_and_stops_nothing(server):
    server.http.get("/v1/coils")
    engine = server.pipeline.coils.database.engine
    sqlalchemy.event.listen(engine, "checkout", lambda connection, *_: connection.execute("PRAGMA max_page_count=1"))
    assert {server.post(with_spot(good_frame(n)), coil_id="C", position_m=n).json()["verdict"] for n in range(30)} == {
        "defect"
    }
    eventually(lambda: server.metric("coilsight_store_up") == 0)
    assert "full" in server.http.get("/v1/status").json()["store_error"]


def test_a_database_of_format_1_opens_whole_and_a_newer_one_is_left_alone(tmp_path):
    shutil.copy(FIXTURES / "format_1/coils.sqlite", tmp_path / "coils.db")
    with server_thread(tmp_path) as server:
        coil = server.http.get("/v1/coils/A-1").json()
        assert (coil["frames"], coil["length_m"], spans(coil["gaps"])) == (
            3,
            0.16,
            [(2, 3, "missed"), (4, 5, "missed")],
        )
        assert [server.http.get(f"/v1/crops/{one['crop']}").status_code for one in coil["defects"]] == [200]
    with sqlite3.connect(tmp_path / "coils.db") as database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
    with server_thread(tmp_path) as server:
        assert "newer release" in server.http.get("/v1/coils").json()["detail"]
