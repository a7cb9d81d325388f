"""What only real processes show: signals, kills and memory."""

import itertools
import json
import resource
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from coilsight import Client, Frame
from coilsight.errors import ServerError
from coilsight.v1 import inspection_pb2 as pb
from tests.support import encoded, eventually, good_frame, memory_mb, raw_request, server_process

GOOD = good_frame()


def test_sigterm_answers_every_accepted_frame_and_then_exits(tmp_path):
    wide = good_frame(0, (128, 1000))
    requests = (raw_request(np.roll(wide, n, 0), frame_id=str(n), coil_id="C") for n in range(5000))
    with server_process(tmp_path) as server:
        stream = server.stub.InspectStream(requests)
        replies = list(itertools.islice(stream, 5))
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(grpc.RpcError) as error:
            replies.extend(stream)
        assert error.value.code() == grpc.StatusCode.UNAVAILABLE
        assert server.process.wait(30) == 0
        assert all(json.loads(line)["level"] != "error" for line in server.log.read_text().splitlines())
    assert [reply.frame_id for reply in replies] == [str(n) for n in range(len(replies))]
    assert len(replies) > 5
    assert pb.VERDICT_UNDECIDED not in {reply.verdict for reply in replies}
    with server_process(tmp_path) as server:
        assert server.http.get("/v1/coils/C").json()["frames"] == len(replies)


def test_the_client_spreads_over_two_servers_and_outlives_one(tmp_path):
    with server_process(tmp_path / "a") as first, server_process(tmp_path / "b") as second:
        both = f"ipv4:{first.address},{second.address}"
        with Client(both) as client:
            warm_up = client.stream(itertools.repeat(GOOD, 100_000))
            eventually(
                lambda: next(warm_up) and min(one.metric("coilsight_frames_total") for one in (first, second)) > 5
            )
            warm_up.close()
            results = client.stream(Frame(GOOD, frame_id=str(n)) for n in range(300))
            answered = list(itertools.islice(results, 100))
            first.process.kill()
            answered += results
    assert [(result.frame_id, result.verdict) for result in answered] == [(str(n), "ok") for n in range(300)]


def test_a_kill_loses_at_most_the_last_second_and_that_shows_as_a_gap(tmp_path):
    with server_process(tmp_path) as server:
        for n in range(5):
            server.post(good_frame(n), coil_id="C", position_m=n * 0.032)
        time.sleep(1)
        server.process.kill()
    with server_process(tmp_path) as server:
        server.http.post("/v1/coils/C/end", json={"length_m": 1})
        coil = server.http.get("/v1/coils/C").json()
    assert (coil["frames"], [(gap["from_m"], gap["to_m"]) for gap in coil["gaps"]]) == (5, [(0.16, 1)])


def test_bombs_and_overload_leave_memory_flat(tmp_path):
    bomb, large = encoded(np.zeros((9000, 9000), np.uint8)), good_frame(0, (512, 2048)).tobytes()
    with server_process(tmp_path, "--queue-size", 8) as server:

        def flood(frames):
            with ThreadPoolExecutor(12) as threads:
                return set(threads.map(lambda _: server.post(large, width=2048, height=512).status_code, range(frames)))

        flood(24)
        before = memory_mb(server.process, "VmHWM")
        cap = round(memory_mb(server.process, "VmData") + 128) * 2**20
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        assert {server.post(bomb).status_code for _ in range(5)} == {413}
        with socket.create_connection(("127.0.0.1", server.http_port)) as connection:
            connection.sendall(b"POST /v1/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
        assert flood(300) == {200, 503}
        assert memory_mb(server.process, "VmHWM") - before < 50


def test_grpcs_memory_does_not_grow_with_the_calls_and_a_caller_without_the_key_takes_none(tmp_path):
    (tmp_path / "key").write_text("k")
    message = raw_request(np.tile(GOOD, (8, 16)), deadline_ms=200).SerializeToString()
    with server_process(tmp_path, "--queue-size", 8, "--api-key-file", tmp_path / "key") as server:

        def burst(method, key):
            before, call = memory_mb(server.process, "VmHWM"), server.channel.unary_unary(method)
            calls = [call.future(message, metadata=[("authorization", f"Bearer {key}")]) for _ in range(300)]
            return {call.code().name for call in calls}, memory_mb(server.process, "VmHWM") - before < 150

        assert burst("/coilsight.v1.Inspection/Inspect", "wrong") == ({"UNAUTHENTICATED"}, True)
        assert burst("/grpc.health.v1.Health/Check", "wrong") == ({"INVALID_ARGUMENT"}, True)
        codes, bounded = burst("/coilsight.v1.Inspection/Inspect", "k")
        assert ("RESOURCE_EXHAUSTED" in codes, bounded) == (True, True)


def test_sigterm_under_overload_cancels_no_call(tmp_path):
    request = raw_request(good_frame(0, (512, 1024)))
    with server_process(tmp_path, "--queue-size", 4) as server:
        server.stub.Inspect(request)
        calls = [server.stub.Inspect.future(request) for _ in range(400)]
        server.process.send_signal(signal.SIGTERM)
        assert {call.code().name for call in calls} <= {"OK", "RESOURCE_EXHAUSTED", "UNAVAILABLE"}
        assert server.process.wait(30) == 0


def test_the_client_notices_a_frozen_server_before_its_timeout(tmp_path):
    with server_process(tmp_path) as server, Client(server.address, reconnect_s=0) as client:
        client.inspect(GOOD)
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(ServerError, match="UNAVAILABLE"):
            client.inspect(GOOD)
