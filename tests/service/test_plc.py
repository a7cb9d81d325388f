import asyncio
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from asyncua import Client, ua

from coilsight.errors import InputError
from coilsight_service import server as serving
from coilsight_service.plc import modbus, opcua_security, panel
from coilsight_service.plc.signals import SIGNALS
from coilsight_service.settings import ServerSettings
from tests.service.lines import GRADED, LINE, STEP_M, call, graded, line_server, pass_coil, report, send
from tests.service.plc_clients import Modbus, opcua_client
from tests.support import RECIPE, eventually, good_frame, program, with_spot

NONE, OK, DEFECT, UNDECIDED = range(4)
READY, INSPECTING, FAULT = 1, 2, 3
RELEASE, DOWNGRADE, HOLD = 1, 2, 3
START, END = 1, 2
DONE, REFUSED = 1, 2


@pytest.fixture
def line(tmp_path):
    with line_server(tmp_path, GRADED, modbus_port=0) as server:
        yield server


def test_both_protocols_are_off_by_default(server):
    assert (server.modbus_port, server.opcua_port) == (None, None)


def test_a_defect_between_a_read_and_its_acknowledgement_is_not_lost(line):
    plc = Modbus(line, unit=17)
    assert plc.read()[1:6] == [READY, NONE, 0, 0, 0]
    send(line, 0, camera="one")
    assert plc.read()[1:5] == [INSPECTING, OK, 0, 1]
    send(line, 3, with_spot(good_frame()), camera="one")
    send(line, 4, camera="one")
    plc.write(0, 1)
    assert plc.read()[2:5] == [DEFECT, 0, 3]
    assert plc.read(8, 7, "3:int") == [0x12345678, 2, 1, 0, 0, 96 + 10, 15]
    assert plc.read(101, 30, "4") == plc.read(1, 30)
    plc.acknowledge()
    assert plc.read()[2] == NONE
    assert line.post(b"no image").status_code == 400
    plc.write(0, 3)
    assert (plc.read()[2], plc.read(14, 2, "3:int")) == (UNDECIDED, [1, 1])


def test_an_acknowledgement_clears_nothing_that_was_not_read_even_as_numbers_wrap(line):
    plc, shown = Modbus(line), line.pipeline.sinks[-1].__self__
    send(line, 0, with_spot(good_frame()), camera="one")
    plc.write(0, 1)  # as a PLC does that remembers this number from before a restart
    assert plc.read()[2] == DEFECT
    shown._number = 0xFFFF - 1
    send(line, 1, camera="one")
    assert plc.read()[4] == 0xFFFF
    send(line, 2, with_spot(good_frame(2)), camera="one")
    plc.write(0, 0xFFFF)
    assert plc.read()[2:5] == [DEFECT, 0, 1]
    plc.acknowledge()
    assert plc.read()[2] == NONE


def test_the_plc_runs_a_coil_and_no_repeated_write_or_restart_does_so_again(tmp_path):
    with line_server(tmp_path, GRADED, modbus_port=0) as server:
        plc = Modbus(server)
        assert plc.command(1, START, "Ä-1", 32, recipe="nope") == REFUSED
        assert plc.command(2, START, "Ä-1", 32, recipe="galv", grade="B") == DONE
        assert (plc.read()[24], plc.text(64)) == (1, "Ä-1")
        for number in range(3):
            send(server, number, with_spot(good_frame()) if number == 1 else None, camera="one")
        assert plc.command(3, END, length_mm=96) == DONE
        eventually(lambda: plc.read()[3])
        assert ([plc.read()[at] for at in (3, 5, 7, 24)], plc.text(48)) == ([RELEASE, 1, 2, 0], "Ä-1")
        call(server, "start", "next", width_mm=32)
        assert plc.command(3, END, length_mm=96) == DONE
    with line_server(tmp_path, GRADED, modbus_port=0) as server:
        plc = Modbus(server)
        assert plc.command(3, END, length_mm=96) == DONE
        assert (report(server, "next")["ended_at"], plc.read()[2:6]) == (None, [NONE, 0, 0, 0])
        assert [one["key"] for one in server.http.get("/v1/changes?coil_id=Ä-1").json()] == ["Modbus 127.0.0.1"] * 2


def test_a_release_is_withdrawn_by_the_next_end_a_failed_end_and_a_late_defect(line):
    plc = Modbus(line)
    pass_coil(line, "first", 2)
    eventually(lambda: plc.read()[3] == RELEASE)
    send(line, 1.5, with_spot(good_frame()), camera="one", coil_id="first")
    assert plc.read()[3] != RELEASE
    eventually(lambda: plc.read()[3] == DOWNGRADE)
    pass_coil(line, "second", 2)
    eventually(lambda: plc.read()[3] == RELEASE)
    pass_coil(line, "third", 2, lost=[0])
    assert plc.read()[3] != RELEASE
    eventually(lambda: plc.read()[3:6:2] == [HOLD, 3])
    line.http.post("/v1/coils/third/overrule", json={"decision": "release", "name": "QA", "reason": "seen by eye"})
    assert plc.read()[3] == RELEASE
    assert (plc.command(1, END, length_mm=64), plc.read()[3]) == (REFUSED, 0)


def test_a_hung_engine_stops_the_heartbeat_and_is_never_ok(tmp_path):
    with line_server(tmp_path, GRADED, modbus_port=0, hang_s=0.3) as server, ThreadPoolExecutor() as pool:
        plc, gate = Modbus(server), server.gate()
        send(server, 0, camera="one")
        first = plc.read()
        eventually(lambda: plc.read()[0] != first[0])
        gate.open.clear()
        pool.submit(send, server, 1, camera="one")
        eventually(lambda: plc.read()[1] == FAULT)
        stopped = plc.read()
        time.sleep(0.4)
        assert (plc.read()[0], stopped[2], stopped[6]) == (stopped[0], UNDECIDED, 1)
        gate.open.set()
        eventually(lambda: plc.read()[1] != FAULT)
        assert plc.read()[2] == UNDECIDED


def test_a_camera_that_falls_behind_is_a_fault_and_a_stopped_line_is_none(tmp_path, monkeypatch):
    monkeypatch.setattr(panel, "INSPECTING_S", 1)
    with line_server(tmp_path, LINE, modbus_port=0) as server:
        plc, numbers = Modbus(server), iter(range(10_000))
        call(server, "start", width_mm=64)  # which leaves the outer camera beside the strip, and it sends nothing

        def step(*cameras):
            number = next(numbers)
            for camera in cameras:
                send(server, number, camera=camera)
            return plc.read()[1:3]

        assert {tuple(step("left", "right")) for _ in range(5)} == {(INSPECTING, OK)}
        plc.acknowledge()
        time.sleep(1.5)
        assert plc.read()[1:3] == [READY, NONE]
        eventually(lambda: step("left") == [FAULT, UNDECIDED])
        plc.acknowledge()
        assert step("left") == [FAULT, UNDECIDED]
        eventually(lambda: step("left", "right")[0] == INSPECTING)
        plc.acknowledge()
        assert step("left", "right") == [INSPECTING, OK]


def test_a_plc_is_never_shown_a_part_of_the_line(tmp_path, url, monkeypatch):
    monkeypatch.setattr(serving, "ALIVE_S", 0)
    for first, second in (({"modbus_port": 0}, {}), ({}, {"modbus_port": 0})):
        with (
            line_server(tmp_path, database=url, **first),
            pytest.raises(InputError, match="only a part"),
            line_server(tmp_path, database=url, **second),
        ):
            pass


def test_only_listed_addresses_may_use_modbus(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--modbus-allow"):
        ServerSettings(recipes=RECIPE, host="0.0.0.0", api_key_file=tmp_path, modbus_port=502)
    monkeypatch.setattr(modbus, "is_loopback", lambda _: False)  # so that loopback's addresses stand for a network

    def functions(server, source):
        """Those of the replies to a read and a write. An exception's is 128 more than its request's."""
        with socket.create_connection(("127.0.0.1", server.modbus_port), 10, (source, 0)) as link:
            requests = (struct.pack(">3H2B2H", 1, 0, 6, 1, function, 0, 1) for function in (4, 6))
            return [link.send(request) and link.recv(99)[7] for request in requests]

    for anonymous, read in ((False, 128 + 4), (True, 4)):
        with line_server(tmp_path, modbus_port=0, modbus_allow="127.0.0.2/31", allow_anonymous=anonymous) as server:
            assert (functions(server, "127.0.0.3"), functions(server, "127.0.0.4")) == ([4, 6], [read, 128 + 6])


def test_opc_ua_shows_the_same_and_has_methods_and_events(tmp_path):
    with line_server(tmp_path, GRADED, modbus_port=0, opcua_port=0) as server, opcua_client(server, tmp_path) as plc:
        assert [kind for kind, _ in plc.ask(read=[one.name for one in SIGNALS])] == [one.kind for one in SIGNALS]
        assert plc.call("StartCoil", "C", 32.0, "", "Z", 0) == ["BadInvalidArgument"]
        assert plc.call("StartCoil", "C", 32.0, "galv", "", 0) == ["Good", 1]
        for number in range(3):
            send(server, number, with_spot(good_frame()) if number == 1 else None, camera="one")
        assert plc.call("EndCoil", "", 3 * STEP_M) == ["Good", 1]
        assert graded(server)["decision"] == "downgrade"
        eventually(lambda: plc.read("Disposition") == [DOWNGRADE])
        assert plc.read(*(one.name for one in SIGNALS[2:8])) == Modbus(server).read(2, 6) == [DEFECT, 2, 3, 1, 0, 2]
        assert (plc.ask(write="Disposition") != "Good", plc.call("Acknowledge", 3)) == (True, ["Good"])
        assert Modbus(server).read()[2] == NONE
        found, ended, result = eventually(lambda: len(events := plc.ask()) == 3 and events)
    assert (found["type"], found["CoilId"], found["DefectPositionMm"]) == ("DefectFoundEventType", "C", 42)
    assert (ended["type"], ended["LengthM"]) == ("CoilEndedEventType", 3 * STEP_M)
    assert (result["Disposition"], result["GradeName"], "max_count 0" in result["Reasons"]) == (DOWNGRADE, "B", True)


def test_beyond_loopback_opc_ua_is_encrypted_and_needs_a_key_or_a_trusted_certificate(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--opcua-cert"):
        ServerSettings(recipes=RECIPE, host="0.0.0.0", allow_anonymous=True, opcua_port=4840)
    monkeypatch.setattr(opcua_security, "is_loopback", lambda _: False)
    cert, key, keys, trust = (tmp_path / name for name in ("cert.pem", "key.pem", "keys.toml", "trust"))
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=coilsight -addext subjectAltName=URI:urn:mill:line,IP:127.0.0.1 "
        "-addext keyUsage=digitalSignature,nonRepudiation,keyEncipherment,dataEncipherment,keyCertSign "
        "-addext extendedKeyUsage=serverAuth -addext basicConstraints=CA:FALSE"
    )
    subprocess.run(
        [program("openssl"), *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    keys.write_text(
        'keys = [{name = "plc", key = "plc-secret", may = ["send"]},\n'
        '{name = "hmi", key = "hmi-secret", may = ["view"]}]'
    )
    options = {"opcua_port": 0, "opcua_cert": cert, "opcua_key": key, "keys_file": keys}

    async def unsecured(port):
        """A client that takes no notice of which endpoints are offered."""
        client = Client(f"opc.tcp://127.0.0.1:{port}")
        client.find_endpoint = lambda endpoints, *_: endpoints[0]
        client.set_user("plc")
        client.set_password("plc-secret")
        async with client:
            return await client.get_node("ns=2;s=State").read_value()

    with line_server(tmp_path, GRADED, **options) as server:
        with pytest.raises(ua.UaError):
            asyncio.run(unsecured(server.opcua_port))
        with opcua_client(server, tmp_path, secure=True) as plc:
            assert "BadUserAccessDenied" in plc.greeting
        with opcua_client(server, tmp_path, secure=True, password="hmi-secret") as plc:
            assert (plc.read("State"), "BadUserAccessDenied" in plc.call("Acknowledge", 1)[0]) == ([READY], True)
        with opcua_client(server, tmp_path, secure=True, password="plc-secret") as plc:
            assert plc.call("StartCoil", "C", 32.0, "", "", 0) == ["Good", 1]
    trust.mkdir()
    (trust / "s7.pem").write_bytes(next(tmp_path.rglob("own/certs/*.pem")).read_bytes())
    with line_server(tmp_path, GRADED, opcua_trust=trust, **options) as server:
        with opcua_client(server, tmp_path, secure=True) as plc:
            assert plc.call("EndCoil", "C", 1.0) == ["Good", 1]
        record = server.http.get("/v1/changes", headers={"Authorization": "Bearer hmi-secret"}).json()
    assert [(one["action"], one["key"]) for one in record] == [("end", "OPC UA s7"), ("start", "plc")]
