import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from coilsight import Inspector
from coilsight_training.fitting import fit
from coilsight_training.methods.presets import PRESETS, read_config, resolve
from coilsight_training.simulation.dataset import write_dataset
from tests.support import FIXTURES, RECIPE, server_thread

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Every preset at a size that fits in seconds, on random weights.
QUICK = {"training": {"steps": 4, "head_steps": 4, "batch": 4}, "anomalies": {"pool": 6}, "bank": {"views": 0}}
SMALL = {
    "vqgnet": {"galvanet": {"widths": [8, 16, 8, 16]}},
    "mkd": {"features": {"backbone": "vgg16.tv_in1k", "layers": [3, 4]}, "student": {"steps": 4}},
}


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, where there is no GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            (pytest.fail if item.config.getoption("--require-gpu") else pytest.skip)("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["COILSIGHT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("COILSIGHT_DATA"):
        pytest.skip("COILSIGHT_DATA does not name the real images")
    return Path(os.environ["COILSIGHT_DATA"])


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    write_dataset(folder, train=12, good=6, defective=15, size=128)
    return folder


@pytest.fixture(scope="session", params=PRESETS)
def preset_recipe(request, dataset, tmp_path_factory):
    preset = request.param
    small = resolve(preset, read_config(FIXTURES / "tiny.toml"), QUICK, SMALL.get(preset, {}))
    return fit(sorted((dataset / "train/good").iterdir()), tmp_path_factory.mktemp("recipes") / preset, small, preset)


@pytest.fixture(scope="session")
def inspector():
    return Inspector.load(RECIPE, engine="onnx-cpu")


@pytest.fixture
def recipe_copy(tmp_path):
    return shutil.copytree(RECIPE, tmp_path / "recipes/galv")


@pytest.fixture
def server(tmp_path):
    with server_thread(tmp_path) as endpoint:
        yield endpoint
