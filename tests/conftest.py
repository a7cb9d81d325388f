import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from coilsight import Inspector, Recipe
from coilsight_training.config import read_config
from coilsight_training.fitting import fit
from coilsight_training.methods import PRESETS, resolve
from coilsight_training.simulation.dataset import write_dataset
from tests.support import FIXTURES, RECIPE, server_thread

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Every preset at a size that fits in seconds, on random weights.
QUICK = {
    "training": {"steps": 4, "head_steps": 4, "speck_steps": 4, "batch": 4},
    "anomalies": {"pool": 6},
    "bank": {"views": 0},
}
SMALL = {
    "line-fast": {"features": {"window": 4}},
    "vqgnet": {"galvanet": {"widths": [8, 16, 8, 16]}},
    "mkd": {"features": {"backbone": "vgg16.tv_in1k", "layers": [3, 4]}, "student": {"steps": 4}},
}
# The default preset with its real backbone and networks, and only its schedule cut down.
SHORT_SCHEDULE = {
    "bank": {"views": 30},
    "anomalies": {"pool": 40},
    "training": {"steps": 250, "head_steps": 150, "speck_steps": 500},
}
RELEASED = ("galv", "vit-query", "vqgnet", "mkd")


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, where there is no GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            (pytest.fail if item.config.getoption("--require-gpu") else pytest.skip)("needs a CUDA device")
        from coilsight.engines.tensorrt_plan import is_rtx

        if "tensorrt" in item.name and is_rtx() and torch.cuda.get_device_capability()[0] not in (8, 12):
            pytest.skip("tensorrt-rtx does not run on this GPU: install tensorrt")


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


@pytest.fixture(scope="session")
def fit_preset(dataset, tmp_path_factory):
    @cache
    def fitted(preset):
        small = resolve(preset, read_config(FIXTURES / "tiny.toml"), QUICK, SMALL.get(preset, {}))
        return fit(
            sorted((dataset / "train/good").iterdir()), tmp_path_factory.mktemp("recipes") / preset, small, preset
        )

    return fitted


@pytest.fixture(params=PRESETS)
def preset_recipe(request, fit_preset):
    return fit_preset(request.param)


@pytest.fixture(params=[*PRESETS, *(f"format_1/{name}" for name in RELEASED)])
def any_recipe(request, fit_preset):
    """Every preset, as it is fitted today and as it was released."""
    return fit_preset(request.param) if request.param in PRESETS else Recipe.load(FIXTURES / request.param)


@pytest.fixture(scope="session")
def strip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strip")
    write_dataset(folder, train=40, good=30, defective=42, size=512, seed=3)
    return folder


@pytest.fixture(scope="session")
def trained_recipe(strip, tmp_path_factory):
    """A recipe that finds defects."""
    paths = sorted((strip / "train/good").iterdir())
    return fit(paths, tmp_path_factory.mktemp("recipes") / "line", resolve("line", SHORT_SCHEDULE))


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
