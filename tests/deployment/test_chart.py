import json
import subprocess

import kubernetes_validate
import pytest
import yaml

from coilsight_service.settings import ServerSettings
from tests.support import ROOT, program

CHART = ROOT / "helm/coilsight"
CUSTOM_KINDS = {"ServiceMonitor", "PrometheusRule"}
VALUES = {
    "defaults": {},
    "anonymous CPU": {
        "gpu": False,
        "line": 'centre_mm = 800\ncameras = [{name = "a", side = "top", offset_mm = 0}]\n',
        "auth": {"allowAnonymous": True},
        "recipes": {"volume": {"hostPath": {"path": "/r"}}},
    },
    "a PLC and an MES": {
        "auth": {"namedKeys": True},
        "plc": {"modbusAllow": "10.0.0.5,10.0.1.0/24", "opcuaSecret": "opcua", "opcuaTrustSecret": "plcs"},
        "mes": {"secret": "mes"},
    },
    "everything": {
        "replicas": 2,
        "image": {"pullSecrets": ["pull"]},
        "database": {"secret": "db"},
        "tls": {"secret": "tls"},
        "engineCache": {"claimName": "cache"},
        "settings": {"engine": "onnx-cuda", "max_pixels": 100_000_000},
        "autoscaling": {"enabled": True},
        "monitoring": {"enabled": True, "labels": {"release": "prometheus"}},
    },
}


def helm(command, values):
    arguments = [program("helm"), command, CHART, "--kube-version", "1.33.0", "--values", "-"]
    return subprocess.run(arguments, input=json.dumps(values), capture_output=True, text=True)


def rendered(values):
    done = helm("template", values)
    assert done.returncode == 0, done.stderr
    return [one for one in yaml.safe_load_all(done.stdout) if one]


@pytest.mark.parametrize("name", VALUES)
def test_the_chart_lints_and_renders_valid_manifests(name):
    assert helm("lint", VALUES[name]).returncode == 0
    for manifest in rendered(VALUES[name]):
        if manifest["kind"] not in CUSTOM_KINDS:
            kubernetes_validate.validate(manifest, "1.33", strict=True)


def test_the_full_chart_fits_the_server_and_a_one_gpu_node():
    kinds = {one["kind"]: one for one in rendered(VALUES["everything"])}
    deployment = kinds["Deployment"]["spec"]
    (container,) = deployment["template"]["spec"]["containers"]
    environment = {one["name"].removeprefix("COILSIGHT_").lower(): one.get("value") for one in container["env"]}
    assert environment.keys() <= ServerSettings.__annotations__.keys()
    assert environment["max_pixels"] == "100000000"
    assert (container["resources"]["limits"], deployment["strategy"]["rollingUpdate"]["maxSurge"]) == (
        {"nvidia.com/gpu": 1},
        0,
    )
    assert kinds["Service"]["spec"]["clusterIP"] == "None"
    assert kinds["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert json.loads(kinds["ConfigMap"]["data"]["coilsight.json"])["panels"]


def test_every_file_that_the_plc_and_the_mes_need_is_mounted_and_recipes_are_writable():
    (deployment,) = (one for one in rendered(VALUES["a PLC and an MES"]) if one["kind"] == "Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    environment = {one["name"].removeprefix("COILSIGHT_").lower(): one.get("value", "") for one in container["env"]}
    mounts = {one["mountPath"]: one.get("readOnly") for one in container["volumeMounts"]}
    assert {"keys_file", "modbus_allow", "webhook_url"} <= environment.keys() <= ServerSettings.__annotations__.keys()
    assert all(value.startswith(tuple(mounts)) for value in environment.values() if value.startswith("/"))
    assert mounts["/recipes"] is False


def test_the_line_file_reaches_the_server_as_it_was_written():
    kinds = {one["kind"]: one for one in rendered(VALUES["anonymous CPU"])}
    assert kinds["ConfigMap"]["data"]["line.toml"] == VALUES["anonymous CPU"]["line"]
    (container,) = kinds["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert {"name": "COILSIGHT_LINE", "value": "/line/line.toml"} in container["env"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 2}, "PostgreSQL"),
        ({"replicas": 2, "database": {"secret": "db"}, "plc": {"modbusAllow": "10.0.0.5"}}, "one replica's frames"),
        ({"auth": {"secret": ""}}, "allowAnonymous"),
        ({"gpus": 1}, "gpus"),
        ({"settings": {"engine": "tensorrt"}}, "no TensorRT"),
        ({"gpu": False, "settings": {"engine": "torch"}}, "no torch engine"),
    ],
)
def test_unsafe_or_misspelt_values_are_refused(values, cause):
    assert cause in helm("template", values).stderr


def test_compose_mounts_only_files_that_exist():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    sources = [volume.split(":")[0] for one in services.values() for volume in one["volumes"] if volume.startswith(".")]
    assert [(ROOT / "docker" / source).is_file() for source in sources] == [True] * 5


@pytest.mark.parametrize("name", ["plc", "mes", "keys"])
def test_composes_additions_set_what_the_server_knows(name):
    added = yaml.safe_load((ROOT / f"docker/compose.{name}.yaml").read_text())
    environment = added["services"]["coilsight"]["environment"]
    assert {one.removeprefix("COILSIGHT_").lower() for one in environment} <= ServerSettings.__annotations__.keys()
    assert {f"/run/secrets/{one}" for one in added["secrets"]} <= set(environment.values())
