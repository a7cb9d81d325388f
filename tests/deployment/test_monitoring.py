import itertools
import json
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.service.lines import GRADED, line_server, pass_coil
from tests.service.plc_clients import Modbus
from tests.support import ROOT, eventually, free_port, good_frame, program, with_spot

DASHBOARD = json.loads((ROOT / "helm/coilsight/files/dashboard.json").read_text())


@pytest.fixture
def server(tmp_path):
    with line_server(tmp_path, GRADED, modbus_port=0) as server:
        pass_coil(server, "graded", 2)
        Modbus(server).read()
        yield server


def test_every_panel_has_data_from_a_real_server(server, tmp_path):
    scrape = {
        "job_name": "coilsight",
        "scrape_interval": "500ms",
        "static_configs": [{"targets": [f"127.0.0.1:{server.http_port}"]}],
    }
    (tmp_path / "prometheus.yaml").write_text(json.dumps({"scrape_configs": [scrape]}))
    address, numbers = f"127.0.0.1:{free_port()}", itertools.count()
    options = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    waiting = {target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]}
    assert len(waiting) > 15

    def has_data(query):
        query = query.replace("$job", "coilsight").replace("$__rate_interval", "1m")
        try:
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": query}, trust_env=False)
        except httpx.TransportError:
            return False
        return reply.is_success and any(series["value"][1] != "NaN" for series in reply.json()["data"]["result"])

    def all_answered():
        number = next(numbers)
        server.post(with_spot(good_frame(number), size=12 * (number % 2)), camera="1", coil_id="C", position_m=number)
        waiting.difference_update(list(itertools.takewhile(has_data, waiting)))
        return not waiting

    with subprocess.Popen([program("prometheus"), *options], cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            eventually(all_answered, 90)
        finally:
            prometheus.kill()


def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_line():
    done = subprocess.run(
        [program("promtool"), "test", "rules", "alert_cases.yaml"],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
