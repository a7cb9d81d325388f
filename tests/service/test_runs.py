"""Runs, the line file, and what a report says of strip that nobody saw. A frame is 32 mm long and wide."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy
from alembic import command
from alembic.config import Config

from coilsight import Client, Frame
from coilsight.errors import InputError, ServerError
from coilsight_service.line import workers
from coilsight_service.line.config import Line
from coilsight_service.storage.database import Database
from coilsight_training.teaching import Lessons, teach
from tests.service.lines import LINE, NO_CAMERAS, STEP_M, call, line_server, report, send
from tests.support import FORMAT_1, eventually, good_frame, server_thread, with_background, with_spot


@pytest.fixture
def plain(server):
    server.mark_the_dark()
    return server


def boxes(coil):
    """Each gap along in frames, across in millimetres, and its camera and reason."""
    return [
        (
            round(gap["from_m"] / STEP_M),
            round(gap["to_m"] / STEP_M),
            *map(gap.get, ("from_mm", "to_mm", "camera", "reason")),
        )
        for gap in coil["gaps"]
    ]


def rows(server, table):
    with server.pipeline.coils.database.reading() as connection:
        return connection.exec_driver_sql(f"SELECT COUNT(*) FROM {table}").scalar()


def test_a_frame_takes_its_coil_and_its_strip_from_a_start_on_another_server(tmp_path, url):
    with line_server(tmp_path, database=url) as first, line_server(tmp_path, database=url) as second:
        edge = with_background(good_frame(), 20)
        assert [send(second, 0, edge, camera="left")[name] for name in ("verdict", "coil_id")] == ["undecided", None]
        started = call(first, "start", width_mm=56, grade="A")
        reply = send(second, 0, edge[::-1], camera="left")
        assert [reply[name] for name in ("verdict", "coil_id", "side", "strip_from_mm")] == ["ok", "C", "top", 4]
        again = call(second, "start", width_mm=99)
        assert (again["run"], again["width_mm"], again["started_at"]) == (1, 56, started["started_at"])
        call(second, "end", length_m=STEP_M)
        assert send(first, 1, camera="right")["coil_id"] is None


def test_a_silent_camera_is_a_gap_and_one_beside_the_strip_is_none(tmp_path):
    with line_server(tmp_path, LINE[:-2] + '{name = "under", side = "bottom", offset_mm = 0}]') as server:
        call(server, "start", width_mm=56)
        for number in range(4):
            send(server, number, with_background(good_frame(number), 8 + 4 * number), camera="left")
            assert send(server, number, good_frame() * 0, camera="outer")["verdict"] == "ok"
        coil = report(server)
    assert coil["coverage"] == {"top": 0.5, "bottom": 0}
    assert boxes(coil) == [
        (0, 4, 32, 60, "right", "missed"),
        (0, 4, 4, 32, "under", "missed"),
        (0, 4, 32, 60, None, "missed"),
    ]


def test_a_hole_between_cameras_and_the_dark_part_of_a_frame_are_gaps(plain):
    for number in range(2):
        dark = with_spot(with_background(good_frame(9), right=48)) if number else None
        send(plain, number, dark, coil_id="C", camera="a", offset_mm=0)
        send(plain, number, coil_id="C", camera="bb", offset_mm=50)
    coil = report(plain)
    assert boxes(coil) == [(0, 2, 32, 50, None, "missed"), (1, 2, 20, 32, "a", "undecided")]
    assert coil["coverage"] == {"": None}


def test_a_width_without_a_centre_gives_the_share_and_not_the_place(plain):
    call(plain, "start", width_mm=64)
    send(plain, 0, coil_id="C", offset_mm=0)
    assert (report(plain)["coverage"], boxes(report(plain))) == ({"": 0.5}, [(0, 1, None, None, None, "missed")])


def test_ignored_columns_are_a_gap_only_where_the_line_says_that_there_is_strip(tmp_path, inspector):
    recipe = teach(inspector.recipe, Lessons(), tmp_path / "r", {"ignore_columns": [[112, 999]]}).recipe
    with server_thread(tmp_path, recipe.folder) as server:
        send(server, 0, coil_id="C", offset_mm=0)
        send(server, 0, coil_id="D", offset_mm=0, strip_from_mm=0, strip_to_mm=32)
        assert (boxes(report(server)), boxes(report(server, "D"))) == ([], [(0, 1, 28, 32, None, "undecided")])


def test_what_cannot_be_placed_is_not_taken_for_covered(tmp_path, inspector):
    unscaled = teach(
        inspector.recipe, Lessons(), tmp_path / "r", {"mm_per_px_along": None, "mm_per_px_across": None}
    ).recipe
    with server_thread(tmp_path, unscaled.folder) as server:
        for number in (0, 2, 4, 10):
            send(server, number, coil_id="C", offset_mm=0)
        server.post(good_frame() * 0, coil_id="D")
        call(server, "end", "D", length_m=STEP_M)
        coil = report(server)
        assert boxes(coil) == [(6, 10, None, None, None, "missed"), (0, 12, None, None, None, "unknown")]
        assert (coil["coverage"], boxes(report(server, "D"))) == ({"": None}, [(0, 1, None, None, None, "unknown")])


def test_a_coil_that_is_wider_than_it_was_started_as_has_no_known_coverage(tmp_path):
    with line_server(tmp_path) as server:
        call(server, "start", width_mm=30)
        for camera in ("left", "right", "outer"):
            send(server, 0, good_frame(ord(camera[0])), camera=camera)
        coil = report(server)
    assert (coil["coverage"], [fault["kind"] for fault in coil["faults"]]) == ({"top": None}, ["strip_wider"])


def test_a_mirrored_camera_down_the_line_places_a_defect_where_it_is(tmp_path):
    line = 'cameras = [{name = "a", side = "top", offset_mm = 100, mirrored = true, downstream_m = 2}]'
    with line_server(tmp_path, line) as server:
        frame = with_spot(with_background(good_frame(), 40))[:, ::-1]
        reply = server.post(frame, camera="a", coil_id="C", position_m=2, strip_from_mm=110, strip_to_mm=132).json()
        coil = report(server)
    assert (reply["defects"][0]["offset_mm"], reply["defects"][0]["position_m"]) == pytest.approx((115, 0.01), abs=0.3)
    assert (reply["edge_right_mm"], coil["coverage"]) == (110, {"top": 1})


@pytest.mark.parametrize(
    ("positions", "kind"),
    [([0, 1, 1, 1, 1], "encoder_stuck"), ([0, 1, 2, 0, 1], "encoder_reset")],
    ids=["stuck", "reset"],
)
def test_other_frames_at_one_position_are_all_kept_and_the_encoder_is_named(plain, positions, kind):
    for number, position in enumerate(positions):
        send(plain, position, with_spot(good_frame(number)), coil_id="C", camera="a", offset_mm=0)
    coil = report(plain)
    assert (coil["frames"], len(coil["defects"]), [fault["kind"] for fault in coil["faults"]]) == (5, 5, [kind])
    assert {gap["reason"] for gap in coil["gaps"]} == {"encoder"}


def test_a_reset_is_found_where_the_positions_do_not_fall_on_the_old_ones(plain):
    for number, position in enumerate([*range(24), *np.arange(6) + 0.3]):
        send(plain, position, good_frame(number), coil_id="C", offset_mm=0, strip_from_mm=0, strip_to_mm=32)
    coil = report(plain)
    assert ([fault["kind"] for fault in coil["faults"]], coil["coverage"]) == (["encoder_reset"], {"": None})


def test_a_line_at_rest_is_no_fault_and_counts_a_defect_once(plain):
    rng, view = np.random.default_rng(0), with_spot(good_frame())
    for _ in range(5):
        frame = (view * rng.uniform(0.97, 1.03) + rng.normal(0, 2, view.shape)).clip(0, 255).astype(np.uint8)
        reply = send(plain, 0, frame, coil_id="C", camera="a", offset_mm=0)
    coil = report(plain)
    assert (coil["faults"], coil["gaps"], coil["frames"]) == ([], [], 5)
    assert [(one["area_mm2"], one["parts"]) for one in coil["defects"]] == [(reply["defects"][0]["area_mm2"], 1)]


def test_two_unnamed_cameras_keep_their_own_defects(plain):
    for number in range(2):
        send(plain, 0, with_spot(good_frame(number)), coil_id="C", offset_mm=32 * number)
    assert (len(report(plain)["defects"]), report(plain)["faults"]) == (2, [])


def test_a_frozen_picture_that_two_servers_each_saw_once_covers_one_place(tmp_path):
    with line_server(tmp_path, NO_CAMERAS) as first, line_server(tmp_path, NO_CAMERAS) as second:
        for number, server in enumerate((first, second)):
            assert send(server, number, good_frame(), coil_id="C", camera="a", offset_mm=0)["verdict"] == "ok"
            coil = report(server)
    assert boxes(coil) == [(1, 2, 0, 32, "a", "undecided")]


@pytest.mark.parametrize("how", ["start", "frames", "pass"])
def test_a_reused_id_or_a_second_pass_opens_a_new_run_and_the_old_one_stays(plain, how):
    for number in range(3):
        send(plain, number, coil_id="C", offset_mm=0)
    call(plain, "end", length_m=3 * STEP_M)
    if how == "start":
        call(plain, "start", width_mm=32)
    for number in (0, 2):
        send(
            plain,
            number,
            with_spot(good_frame(number + 5)),
            coil_id="C",
            offset_mm=0,
            pass_no=2 if how == "pass" else "",
        )
    new, old = report(plain), report(plain, run=1)
    assert (new["run"], len(new["defects"]), boxes(new)) == (2, 2, [(1, 2, 0, 32, None, "missed")])
    assert (old["frames"], old["defects"], old["gaps"], len(old["runs"])) == (3, [], [], 2)


def test_a_defect_is_the_same_over_rest_grpc_and_in_the_list(plain):
    with Client(plain.address) as client:
        assert client.start_coil("C", 32, recipe="galv", pass_no=1)["run"] == 1
        for number, row in enumerate((116, 0)):
            client.inspect(
                Frame(with_spot(good_frame(number), y=row), coil_id="C", position_m=number * STEP_M, offset_mm=0)
            )
            first_id = client.coil("C")["defects"][0]["id"]
        assert client.end_coil("C", 1)["length_m"] == 1
        coil = client.coil("C")
        for fails, cause in ((lambda: client.coil("D"), "NOT_FOUND"), (lambda: client.start_coil("D", 0), "width_mm")):
            with pytest.raises(ServerError, match=cause):
                fails()
    assert coil == report(plain)
    (listed,), (defect,) = plain.http.get("/v1/defects").json(), coil["defects"]
    assert (listed, defect["id"], defect["parts"]) == (defect | {"coil_id": "C", "run": 1}, first_id, 2)
    assert coil["recipes"] == [{"name": "galv", "version": plain.pipeline.catalog.get(None).recipe.version}]
    assert coil["started_at"] < coil["first_frame_at"] < coil["last_frame_at"] < coil["ended_at"]
    assert plain.http.post("/v1/coils/D/start?width_mm=9&recipe=other").status_code == 404


@pytest.mark.parametrize("small", [500, 0], ids=["in the server", "in a process"])
def test_folding_changes_no_report_and_a_late_resend_counts_once(tmp_path, url, monkeypatch, small):
    monkeypatch.setattr(workers, "SMALL_RUN_ROWS", small)

    def view(number):
        frame = with_background(good_frame(number), 10 + number % 9)
        return with_spot(frame) if number == 7 else frame

    with line_server(tmp_path, database=url) as server:
        call(server, "start", width_mm=56)
        for number in set(range(30)) - {20}:
            send(server, number, view(number), camera="left")
        call(server, "end", length_m=1)
        before = report(server)
        eventually(lambda: rows(server, "frames") == 4)
        send(server, 3, view(3), camera="left", coil_id="C")
        assert report(server) == before
        send(server, 20, view(20), camera="left", coil_id="C")
        late = report(server)
        assert (late["run"], late["frames"], len(late["gaps"])) == (1, 30, len(before["gaps"]) - 1)
        send(server, 3, view(40), camera="left", coil_id="C")
        assert report(server)["run"] == 2


def test_crops_are_capped_in_bytes(tmp_path, url):
    with line_server(tmp_path, NO_CAMERAS, database=url, keep_crops_mb=0.02) as server:
        for number in range(20):
            send(server, 2 * number, with_spot(good_frame(number)), coil_id="C", offset_mm=0)
        kept = [server.http.get(f"/v1/crops/{one['crop']}?format=json") for one in report(server)["defects"]]
    assert 10_000 < sum(len(reply.json()["image"]) * 3 / 4 for reply in kept if reply.is_success) <= 20_400
    assert kept[-1].is_success


def test_one_bad_row_blocks_no_other(tmp_path, url):
    long = {
        name: "".join(map(chr, range(0x4E00 + at, 0x4F00 + at)))
        for at, name in enumerate(("side", "camera", "frame_id"))
    }
    with line_server(tmp_path, NO_CAMERAS, database=url) as server:
        with server.pipeline.coils.database.writing() as connection:
            connection.exec_driver_sql("CREATE UNIQUE INDEX fussy ON frames (position_m)")
        server.post(with_spot(good_frame()), coil_id=long["side"], **long)
        for number, frame in zip((0, 1, 1, 2), range(4), strict=True):
            send(server, number, good_frame(frame), coil_id="C")
        assert (report(server)["frames"], report(server, long["side"])["frames"]) == (3, 1)
        assert (server.metric("coilsight_store_dropped_total"), server.metric("coilsight_store_up")) == (1, 1)


def test_frames_after_the_database_file_was_deleted_are_in_a_new_one(plain, tmp_path):
    send(plain, 0, coil_id="C")
    report(plain)
    (tmp_path / "coils.db").unlink()
    send(plain, 1, coil_id="D")
    report(plain, "D")
    with closing(sqlite3.connect(tmp_path / "coils.db")) as database:
        assert database.execute("SELECT coil_id, frames FROM runs").fetchall() == [("D", 1)]
    assert plain.metric("coilsight_store_errors_total") == 1


@pytest.mark.parametrize("path", ["/v1/inspect?coil_id=%C41", "/v1/coils/%D61/end?length_m=1"])
def test_text_that_is_not_utf_8_is_refused(server, path):
    reply = server.http.post(path, content=b"")
    assert (reply.status_code, "UTF-8" in reply.json()["detail"]) == (400, True)


def test_a_database_of_format_1_migrates_whole(tmp_path, url):
    """The released file's rows, and a second pass and an end without frames, in either kind of database."""
    database = Database(url)
    with database.engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "coilsight_service.storage:migrations")
        command.upgrade(config, "1")
        with closing(sqlite3.connect(shutil.copy(FORMAT_1 / "coils.sqlite", tmp_path))) as released:
            released.row_factory = lambda cursor, row: {
                one[0]: value for one, value in zip(cursor.description, row, strict=True)
            }
            for name in ("coils", "ends", "frames", "defects", "crops"):
                table = sqlalchemy.Table(name, sqlalchemy.MetaData(), autoload_with=connection)
                old = [
                    {key: value for key, value in row.items() if key != "id"}
                    for row in released.execute(f"SELECT * FROM {name}")
                ]
                more = {
                    "coils": [old[0] | {"coil_id": "B"}],
                    "ends": [old[0] | {"coil_id": "B"}],
                    "frames": [old[0] | {"pass_no": 2, "verdict": "undecided", "camera": ""}],
                }
                connection.execute(table.insert(), old + more.get(name, []))
    database.close()
    with line_server(tmp_path, NO_CAMERAS, database=url) as server:
        first, second = report(server, "A-1", pass_no=1), report(server, "A-1")
        assert (first["frames"], boxes(first)) == (3, [(2, 3, 0, 32, "1", "missed"), (4, 5, 0, 32, "1", "missed")])
        (defect,) = first["defects"]
        assert (defect["offset_mm"], defect["area_mm2"], defect["camera"]) == (13, 17.75, "1")
        assert server.http.get(f"/v1/crops/{defect['crop']}").is_success
        assert boxes(second) == [(0, 1, 0, 32, None, "undecided"), (1, 5, 0, 32, None, "missed")]
        assert boxes(report(server, "B")) == [(0, 5, None, None, None, "missed")]
        send(server, 0, with_spot(good_frame()), coil_id="new")
        assert report(server, "new")["defects"][0]["id"] > defect["id"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("center_mm = 1", "center_mm: unknown name"),
        ("", "is empty"),
        ("wander_mm = -1", "wander_mm"),
        ('centre_mm = "1,5"', "centre_mm"),
        ('cameras = [{name = "a", side = "top"}]', "cameras.0.offset_mm"),
        (LINE.replace("right", "left"), "two cameras have the name 'left'"),
        ("centre_mm = 1,5", "line 1"),
    ],
)
def test_an_error_in_the_line_file_names_its_key(tmp_path, text, named):
    (tmp_path / "line.toml").write_text(text)
    with pytest.raises(InputError, match=named):
        Line.read(tmp_path / "line.toml")
