import subprocess
import sys

from tests.support import ROOT


def test_the_committed_stubs_match_the_proto(tmp_path):
    outputs = [f"--{kind}_out={tmp_path}" for kind in ("python", "pyi", "grpc_python")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, "proto/coilsight/v1/inspection.proto"]
    subprocess.run(protoc, cwd=ROOT, check=True)
    fresh = {path.name: path.read_text() for path in (tmp_path / "coilsight/v1").iterdir()}
    assert {name: (ROOT / "coilsight/coilsight/v1" / name).read_text() for name in fresh} == fresh, "run `make stubs`"
    assert len(fresh) == 3
