import ssl
import subprocess

import grpc
import httpx
import pytest

from coilsight import Client
from coilsight.errors import InputError, ServerError
from coilsight_service.settings import ServerSettings
from tests.support import RECIPE, encoded, good_frame, program, raw_request, server_process, server_thread

GOOD, KEY = good_frame(), "s3cret-key"


def test_the_network_needs_a_key_or_a_decision(tmp_path):
    with pytest.raises(InputError, match="--api-key-file"):
        ServerSettings(recipes=RECIPE, host="0.0.0.0")
    (tmp_path / "key").write_text("\n")
    with pytest.raises(InputError, match="one key"), server_thread(tmp_path, api_key_file=tmp_path / "key"):
        pass


def test_the_key_guards_everything_but_probes_metrics_and_the_empty_page(tmp_path):
    (tmp_path / "key").write_text(f"{KEY}\r\n", "utf-8-sig")
    database = "postgresql://mill:hunter2@127.0.0.1:1/coils"
    with server_process(tmp_path, "--api-key-file", tmp_path / "key", "--database", database) as server:
        authorised = {"Authorization": f"Bearer {KEY}"}
        paths = server.http.get("/openapi.json", headers=authorised).json()["paths"]
        for wrong in ({}, {"Authorization": "Bearer nope"}, {"Authorization": KEY}):
            calls = [(method, path) for path in paths for method in paths[path]] + [("get", "/"), ("get", "/docs")]
            opened = {
                path for method, path in calls if server.http.request(method, path, headers=wrong).status_code != 401
            }
            assert opened == {"/", "/health/live", "/health/ready", "/metrics"}
        assert server.http.post("/v1/inspect", content=encoded(GOOD), headers=authorised).json()["verdict"] == "ok"

        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            server.stub.Inspect(raw_request(GOOD))
        with Client(server.address, api_key="nope") as client, pytest.raises(ServerError, match="UNAUTHENTICATED"):
            client.inspect(GOOD)
        with Client(server.address, api_key=KEY) as client:
            assert client.inspect(GOOD).verdict == "ok"
        shown = server.log.read_text() + server.http.get("/v1/coils", headers=authorised).text
    assert KEY not in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("path", ["/v1/inspect", "/v1/recipes/reload"])
def test_another_sites_page_cannot_post(server, path):
    def status(**headers):
        return server.http.post(path, content=encoded(GOOD), headers=headers).status_code

    assert status(Origin=server.url) == 200
    assert status(Origin="http://shop.example") == status(Origin="null") == 403
    assert status(Origin="http://rebound.example", Host="rebound.example") == 403


def test_a_page_that_points_its_name_here_changes_nothing_on_an_anonymous_server(tmp_path):
    with server_thread(tmp_path, allow_anonymous=True) as server:
        page = {"Origin": "http://rebound.example", "Host": "rebound.example"}
        assert server.http.post("/v1/recipes/reload", headers=page).status_code == 403
        assert server.http.post("/v1/recipes/reload", headers={"Host": "rebound.example"}).status_code == 200


def test_each_key_does_only_what_it_may_and_the_record_names_it(tmp_path):
    rights = "send", "view", "change"
    lines = (f'[[keys]]\nname = "{right}er"\nkey = "{right}-secret"\nmay = ["{right}"]\n' for right in rights)
    (tmp_path / "keys.toml").write_text("".join(lines))
    (tmp_path / "key").write_text("single-secret")
    with server_thread(tmp_path, keys_file=tmp_path / "keys.toml", api_key_file=tmp_path / "key") as server:

        def allowed(method, path):
            keys = {name: {"Authorization": f"Bearer {name}-secret"} for name in (*rights, "single")}
            statuses = {name: server.http.request(method, path, headers=key).status_code for name, key in keys.items()}
            return [name for name, status in statuses.items() if status not in (401, 403)]

        for path in ("/v1/inspect", "/v1/coils/C/start?width_mm=9", "/v1/coils/C/end?length_m=9"):
            assert allowed("POST", path) == ["send", "single"]
        assert allowed("POST", "/v1/coils/C/end?length_m=1") == ["single"]
        assert allowed("GET", "/v1/coils/C") == allowed("POST", "/v1/preview") == ["view", "change", "single"]
        for path in ("coils/C/overrule", "defects/1/review", "recipes/reload", "recipes/x/teach", "recipes/x/rollback"):
            assert allowed("POST", f"/v1/{path}") == ["change", "single"]
        with Client(server.address, api_key="send-secret") as camera, pytest.raises(ServerError, match="may not"):
            camera.overrule("C", "release", name="camera", reason="none")
        with Client(server.address, api_key="view-secret") as screen, pytest.raises(ServerError, match="may not"):
            screen.inspect(GOOD)
        record = server.http.get("/v1/changes", headers={"Authorization": "Bearer view-secret"}).json()
    assert [one["key"] for one in record[::-1]] == ["sender", "sender", "api key", "changeer", "api key"]


def test_tls_covers_both_protocols(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mill -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    with server_thread(tmp_path, tls_cert=cert, tls_key=key) as server:
        trust = ssl.create_default_context(cafile=cert)
        reply = httpx.post(f"https://127.0.0.1:{server.http_port}/v1/inspect", content=encoded(GOOD), verify=trust)
        assert reply.json()["verdict"] == "ok"
        with Client(server.address, tls_ca=cert) as client:
            assert client.inspect(GOOD).verdict == "ok"
        with pytest.raises(httpx.TransportError):
            server.post(GOOD)
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            server.stub.Inspect(raw_request(GOOD))
