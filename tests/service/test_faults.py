"""Overload, bad clients and bad engines. A gate holds the engine, so that nothing here depends on its speed."""

import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress

import grpc
import numpy as np
import pytest

from coilsight import Client, Frame
from coilsight.v1 import inspection_pb2 as pb
from coilsight_service.core.admission import Admission
from coilsight_service.core.refusals import Refusal
from tests.support import covers, encoded, eventually, good_frame, raw_request, server_thread, with_spot

GOOD = good_frame()


@pytest.fixture
def held(tmp_path):
    """A server with a queue of 8, whose engine waits until `held.engine.open` is set."""
    with server_thread(tmp_path, queue_size=8, hang_s=30) as server:
        server.engine = server.gate(max_batch=4)
        server.engine.open.clear()
        yield server
        server.engine.open.set()


def queued(server, count):
    eventually(lambda: server.metric("coilsight_queue_depth") == count)


def test_the_excess_is_refused_at_once_and_the_rest_is_batched(held):
    with ThreadPoolExecutor(12) as threads:
        replies = as_completed([threads.submit(held.post, GOOD) for _ in range(12)])
        refused = [future.result() for future in itertools.islice(replies, 8)]
        assert {(reply.status_code, reply.headers["retry-after"]) for reply in refused} == {(503, "1")}
        assert [held.http.get(f"/health/{probe}").status_code for probe in ("live", "ready")] == [200, 200]
        held.engine.open.set()
        assert [future.result().json()["verdict"] for future in replies] == ["ok"] * 4
    assert sum(held.engine.batches) == 4
    assert max(held.engine.batches) > 1
    assert held.metric("coilsight_rejections_total", reason="overloaded") == 8


def test_a_flooding_stream_is_slowed_and_starves_no_one(held):
    large, sent = raw_request(good_frame(0, (128, 128))), itertools.count()
    large.MergeFromString(b"\xfa\x7f\x80\x80\x08" + bytes(2**17))  # an unknown field, to fill the transport's windows
    flood = held.stub.InspectStream(large for _ in zip(range(3000), sent, strict=False))
    queued(held, 4)
    with pytest.raises(grpc.RpcError) as error:
        held.stub.Inspect(raw_request(GOOD))
    assert error.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(held.post, GOOD)
        queued(held, 5)
        time.sleep(0.5)
        assert next(sent) < 1000
        held.engine.open.set()
        assert other.result().json()["verdict"] == "ok"
    assert {reply.verdict for reply in itertools.islice(flood, 100)} == {pb.VERDICT_OK}
    flood.cancel()
    queued(held, 0)


def test_clients_take_turns_even_within_one_large_frame(tmp_path):
    with server_thread(tmp_path) as server, ThreadPoolExecutor(2) as threads:
        engine, order = server.gate(), []
        run = engine.run
        engine.run = lambda tiles, outputs: order.append(tiles[0].shape) or run(tiles, outputs)
        engine.open.clear()
        replies = [threads.submit(server.post, good_frame(0, (128, 2000)), camera="wide")]
        eventually(lambda: order)
        replies.append(threads.submit(server.post, GOOD[:64], camera="small"))
        queued(server, 2)
        time.sleep(0.3)
        engine.open.set()
        assert [reply.result().status_code for reply in replies] == [200, 200]
    assert order.index((64, 128)) <= 2 < 15 < len(order)


def test_expired_and_cancelled_frames_are_not_computed(held):
    first = held.stub.Inspect.future(raw_request(GOOD))
    eventually(lambda: held.engine.batches)
    cancelled = held.stub.Inspect.future(raw_request(GOOD))
    queued(held, 2)
    cancelled.cancel()
    assert held.post(GOOD, deadline_ms=50).status_code == 504
    (late,) = held.stub.InspectStream(iter([raw_request(GOOD, deadline_ms=50)]))
    assert (late.verdict, "deadline" in late.reason) == (pb.VERDICT_UNDECIDED, True)
    queued(held, 1)
    held.engine.open.set()
    assert first.result().verdict == pb.VERDICT_OK
    assert held.post(GOOD).status_code == 200
    assert held.engine.batches == [1, 1]


def test_every_frame_gets_its_own_result_among_unruly_clients(tmp_path, recipe_copy, inspector):
    (recipe_copy.parent / "other").symlink_to(recipe_copy)
    shapes = [(128, 128), (64, 100), (150, 300)]
    frames = [with_spot(good_frame(n, shapes[n % 3]), 4 + 3 * n, 20) for n in range(24)]
    expected = [inspector.inspect(frame).score for frame in frames]

    def camera(number):
        recipe, turn = ("galv", "other")[number % 2], np.roll(range(24), 5 * number)
        with Client(server.address) as client:
            results = client.stream((Frame(frames[n], frame_id=f"{number}-{n}") for n in turn), recipe=recipe)
            for n, result in zip(turn, results, strict=True):
                assert (result.frame_id, result.recipe, result.score) == (
                    f"{number}-{n}",
                    recipe,
                    pytest.approx(expected[n], rel=1e-4),
                )
                assert covers(result.defects[0], 10 + 3 * n, 26)

    with server_thread(tmp_path, recipe_copy.parent) as server, ThreadPoolExecutor(8) as threads:
        for name in ("galv", "other"):
            server.gate(name, max_batch=4)
        never_read = server.stub.InspectStream(itertools.repeat(raw_request(GOOD, recipe="galv", mask="png"), 300))
        with socket.create_connection(("127.0.0.1", server.http_port)) as slow:
            slow.sendall(b"POST /v1/inspect?recipe=galv HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\nabc")
            cameras = [threads.submit(camera, number) for number in range(8)]
            for _ in range(30):
                server.stub.Inspect.future(raw_request(GOOD, recipe="other")).cancel()
            for one in cameras:
                one.result()
        never_read.cancel()
        queued(server, 0)


def stall(server, promised=16 * 2**20, sent=1000):
    connection = socket.create_connection(("127.0.0.1", server.http_port))
    connection.sendall(
        b"POST /v1/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % promised + bytes(sent)
    )
    return connection


def test_a_stalled_upload_ends_at_the_deadline(tmp_path):
    with server_thread(tmp_path, deadline_ms=200) as server, stall(server) as slow:
        assert slow.recv(100).startswith(b"HTTP/1.1 408")


def test_stalled_uploads_and_idle_calls_hold_nobody_up(tmp_path):
    with server_thread(tmp_path, queue_size=2) as server, ExitStack() as stack:
        never = threading.Event()
        stack.callback(never.set)
        stalled = [stack.enter_context(stall(server)) for _ in range(8)]
        stalled += [stack.enter_context(stall(server, sent=2**21 - 5000)) for _ in range(3)]
        for name in ("Inspect", "InspectStream") * 20:
            stack.callback(
                server.channel.stream_stream(f"/coilsight.v1.Inspection/{name}")(iter(never.wait, True)).cancel
            )
        time.sleep(1.2)
        assert server.post(encoded(GOOD) + bytes(2**20)).status_code == 200
        assert stalled[0].recv(100).startswith(b"HTTP/1.1 408")
        assert server.stub.Inspect(raw_request(GOOD), timeout=20).verdict == pb.VERDICT_OK


def test_a_frame_that_waits_for_the_queue_keeps_its_deadline(held):
    flood = held.stub.InspectStream(itertools.repeat(raw_request(GOOD), 20))
    queued(held, 4)
    (late,) = held.stub.InspectStream(iter([raw_request(GOOD, deadline_ms=50)]), timeout=20)
    assert "deadline" in late.reason
    flood.cancel()


def test_a_large_frame_gets_in_beside_busy_clients():
    admission = Admission(64)
    for client in itertools.islice(itertools.cycle("abcd"), 100):
        with suppress(Refusal):
            admission.take(client, 1)
    assert admission.free < admission.take("large", 16 * 2**20).places


@pytest.mark.parametrize(
    "spoil",
    [lambda _: 1 / 0, lambda _: [], lambda scores: [{"spots": one["spots"] * np.nan} for one in scores]],
    ids=["throws", "answers nothing", "NaN"],
)
def test_a_faulty_engine_never_yields_ok_and_the_server_recovers(server, spoil):
    engine = server.gate()
    sound, engine.spoil = engine.spoil, spoil
    reply = server.post(good_frame(0, (128, 400)))
    assert reply.status_code == 500 or reply.json()["verdict"] == "undecided"
    assert [one.verdict for one in server.stub.InspectStream(iter([raw_request(GOOD)] * 2))] == [
        pb.VERDICT_UNDECIDED
    ] * 2
    engine.spoil = sound
    assert server.post(GOOD).json()["verdict"] == "ok"


def test_a_hung_engine_fails_liveness(tmp_path):
    with server_thread(tmp_path, hang_s=0.2) as server:
        engine = server.gate()
        engine.open.clear()
        assert server.post(GOOD, deadline_ms=500).status_code == 504
        assert [server.http.get(f"/health/{probe}").status_code for probe in ("live", "ready")] == [503, 503]
        engine.open.set()
        eventually(lambda: server.http.get("/health/live").status_code == 200)


@pytest.mark.parametrize(
    "spoil",
    [lambda _: 1 / 0, lambda scores: [{"spots": one["spots"] * np.nan} for one in scores]],
    ids=["throws", "NaN"],
)
def test_an_engine_that_keeps_failing_fails_liveness(server, spoil):
    def probes_after(frames):
        for _ in range(frames):
            server.post(GOOD)
        return [server.http.get(f"/health/{probe}").status_code for probe in ("live", "ready")]

    engine = server.gate()
    sound, engine.spoil = engine.spoil, spoil
    assert probes_after(9) == [200, 200]
    assert probes_after(1) == [503, 503]
    assert "galv keeps failing" in server.http.get("/health/live").text
    engine.spoil = sound
    assert probes_after(1) == [200, 200]


def test_each_frame_has_one_outcome_whatever_becomes_of_it(held):
    outcomes = []
    held.pipeline.sinks[:0] = [lambda _: 1 / 0, outcomes.append]
    assert held.post(GOOD, frame_id="late", deadline_ms=50).status_code == 504
    held.engine.open.set()
    assert held.post(b"junk", frame_id="junk").status_code == 400
    assert held.post(GOOD, frame_id="good").status_code == 200
    assert len(list(held.stub.InspectStream(iter([pb.InspectRequest(frame_id="empty")])))) == 1
    assert [(one.origin.frame_id, type(one).__name__) for one in outcomes] == [
        ("late", "Refused"),
        ("junk", "Refused"),
        ("good", "Answered"),
        ("empty", "Refused"),
    ]
    assert held.metric("coilsight_rejections_total") == 3
