"""Every node of every graph has a CUDA kernel in the pinned onnxruntime-gpu. No GPU is needed, and none is used."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from coilsight.engines.cuda_session import graph_for_cuda
from coilsight.engines.graphs import half_precision, join
from coilsight.recipes.stages import FEATURES, REFINE, STAGES
from tests.support import missing, program

# `make test` unpacks the wheel here, since it cannot be installed beside the CPU's.
GPU_WHEEL = Path(sys.prefix) / "onnxruntime-gpu"
OPEN_SESSIONS = """
import os, sys
from coilsight.engines.cuda_session import open_session
for name in sys.argv[1:]:
    for batch in (1, 8):
        print(open_session(open(name, "rb").read(), batch, stream=1).get_providers()[0], flush=True)
os._exit(0)  # there is no device to let go of
"""


@pytest.fixture(scope="module")
def open_on_cuda(tmp_path_factory):
    provider = GPU_WHEEL / "onnxruntime/capi/libonnxruntime_providers_cuda.so"
    if not provider.exists():
        missing(f"{provider} does not exist: `make test` installs it")
    folder, own = tmp_path_factory.mktemp("cuda"), Path(__file__).with_name("no_device.c").read_text()
    headers = subprocess.check_output([program("readelf"), "--dynamic", "--dyn-syms", "--wide", provider], text=True)
    called = set(re.findall(r"UND ((?:__)?cu\w+)", headers)) | {"cudnnCreate", "cudnnSetStream", "cudnnDestroy"}
    source = own + "".join(f"int {name}() {{ return 0; }}\n" for name in called if f"{name}(" not in own)
    subprocess.run(
        [program("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", folder / "all.so"], input=source.encode(), check=True
    )
    for library in (*re.findall(r"\[(libcu[\w.]+)\]", headers), "libcudnn.so.9"):
        (folder / library).symlink_to("all.so")

    def run(*graphs):
        paths = [folder / f"{number}.onnx" for number in range(len(graphs))]
        for path, graph in zip(paths, graphs, strict=True):
            path.write_bytes(graph)
        environment = os.environ | {"PYTHONPATH": str(GPU_WHEEL), "LD_LIBRARY_PATH": str(folder)}
        return subprocess.run(
            [sys.executable, "-c", OPEN_SESSIONS, *paths], env=environment, capture_output=True, text=True
        )

    return run


def test_every_node_runs_on_cuda(open_on_cuda, any_recipe):
    done = open_on_cuda(*(graph_for_cuda(any_recipe, stages) for stages in (STAGES, [FEATURES], [REFINE])))
    assert done.stdout.split() == ["CUDAExecutionProvider"] * 6, done.stderr[-2000:]


def test_the_check_refuses_a_graph_as_it_is_exported(open_on_cuda, trained_recipe):
    done = open_on_cuda(half_precision(join(trained_recipe)).SerializeToString())
    assert (done.stdout, "assigned to the default CPU EP" in done.stderr) == ("", True), done.stderr[-2000:]
