import threading

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from coilsight import Client, Frame
from coilsight.errors import InputError, ServerError
from coilsight.v1 import inspection_pb2 as pb
from tests.support import encoded, eventually, free_port, good_frame, raw_request, server_thread, with_spot

GOOD, BAD = good_frame(), with_spot(good_frame(), 0, 0)


def test_the_client_gives_what_the_library_gives(server, inspector):
    frame = Frame(BAD, frame_id="a", coil_id="C", pass_no=0, position_m=0.0, offset_mm=0.0)
    with Client(server.address) as client:
        remote, local = client.inspect(frame), inspector.inspect(frame)
    assert remote.to_dict() | {"timing_ms": None} == local.to_dict() | {"timing_ms": None}
    assert np.array_equal(remote.mask, local.mask)


def test_zero_is_never_ok_and_an_undecided_frame_has_no_score(server):
    reply = server.stub.Inspect(raw_request(np.zeros_like(GOOD)))
    assert pb.InspectReply().verdict != pb.VERDICT_OK
    assert (reply.verdict, reply.HasField("score"), reply.HasField("mask")) == (pb.VERDICT_UNDECIDED, False, False)


def test_a_frame_over_grpcs_usual_message_limit_is_taken(server):
    padded = encoded(GOOD) + bytes(5_000_000)
    assert server.stub.Inspect(pb.InspectRequest(encoded=padded)).verdict == pb.VERDICT_OK


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (pb.InspectRequest(), grpc.StatusCode.INVALID_ARGUMENT),
        (pb.InspectRequest(raw=pb.RawImage(data=b"abc")), grpc.StatusCode.INVALID_ARGUMENT),
        (raw_request(GOOD, recipe="other"), grpc.StatusCode.NOT_FOUND),
    ],
    ids=["nothing", "no size", "recipe"],
)
def test_a_bad_unary_call_ends_in_an_error(server, request_, code):
    with pytest.raises(grpc.RpcError) as error:
        server.stub.Inspect(request_)
    assert error.value.code() == code


def test_a_stream_answers_in_order_and_goes_on_past_a_bad_frame(server):
    requests = [
        raw_request(with_spot(good_frame(2, (400, 400))), frame_id="slow"),
        pb.InspectRequest(encoded=b"junk", frame_id="junk", coil_id="C"),
        pb.InspectRequest(encoded=encoded(GOOD), frame_id="good"),
    ]
    replies = list(server.stub.InspectStream(iter(requests)))
    assert [(reply.frame_id, reply.verdict) for reply in replies] == [
        ("slow", pb.VERDICT_DEFECT),
        ("junk", pb.VERDICT_UNDECIDED),
        ("good", pb.VERDICT_OK),
    ]
    assert ("not a PNG" in replies[1].reason, replies[1].coil_id) == (True, "C")


def test_the_clients_stream_survives_a_reused_buffer_and_a_missing_file(server, tmp_path):
    def camera():
        buffer = np.empty_like(GOOD)
        for frame in (GOOD, BAD) * 10:
            buffer[:] = frame
            yield buffer
        yield tmp_path / "missing.png"

    with Client(server.address) as client:
        assert [result.verdict for result in client.stream(camera())] == ["ok", "defect"] * 10 + ["undecided"]


def test_a_result_does_not_wait_for_the_cameras_next_frame(server):
    answered = threading.Event()

    def camera():
        yield GOOD
        assert answered.wait(20)
        raise OSError("camera unplugged")

    with Client(server.address) as client:
        results = client.stream(camera())
        assert next(results).verdict == "ok"
        answered.set()
        with pytest.raises(OSError, match="unplugged"):
            next(results)


def test_no_server_is_an_error_that_names_it():
    address = f"127.0.0.1:{free_port()}"
    with Client(address, reconnect_s=0.2) as client, pytest.raises(ServerError, match=address):
        client.inspect(GOOD)


def test_health_and_reflection_are_served(server):
    check = health_pb2_grpc.HealthStub(server.channel).Check
    eventually(lambda: check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING)
    watched = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
    assert next(watched).status == health_pb2.HealthCheckResponse.SERVING
    watched.cancel()
    ask = reflection_pb2_grpc.ServerReflectionStub(server.channel).ServerReflectionInfo
    (listing,) = ask(iter([reflection_pb2.ServerReflectionRequest(list_services="")]))
    assert "coilsight.v1.Inspection" in [service.name for service in listing.list_services_response.service]


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_port_in_use_is_an_error(server, tmp_path, protocol):
    port = server.http_port if protocol == "http" else int(server.address.split(":")[1])
    with pytest.raises(InputError, match=f"--{protocol}-port"), server_thread(tmp_path, **{f"{protocol}_port": port}):
        pass
