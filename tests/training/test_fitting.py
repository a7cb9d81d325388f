import shutil
import subprocess

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from PIL import Image

from coilsight import Inspector
from coilsight.errors import EngineError, InputError
from coilsight.recipes.recipe import BANK, WEIGHTS
from coilsight_training.bank.coreset import greedy_coreset
from coilsight_training.config import read_config
from coilsight_training.examples.datasets import good_frames_in
from coilsight_training.fitting import fit
from coilsight_training.good_frames import GoodFrames, choose_tile
from coilsight_training.learning import learn
from coilsight_training.methods import resolve
from coilsight_training.networks.losses import balanced_loss, distillation_loss
from coilsight_training.simulation.dataset import save_png
from coilsight_training.teaching import Lessons, teach
from tests.conftest import QUICK
from tests.support import COILSIGHT, FIXTURES, ROOT, covers, good_frame, with_spot

TINY = read_config(FIXTURES / "tiny.toml")


def test_line_on_pretrained_weights_learns_from_a_messy_folder(tmp_path):
    folder = tmp_path / "güte frames"
    folder.mkdir()
    for number in range(14):
        Image.fromarray(good_frame(number, (128, 128) if number else (90, 300))).save(
            folder / f"é {number}.{('PNG', 'bmp')[number % 2]}"
        )
    Image.fromarray(with_spot(good_frame(20), size=30)).save(folder / "stray.png")
    Image.fromarray(good_frame() * 0).save(folder / "black.png")
    shutil.copy(folder / "é 1.bmp", folder / "é 1b.bmp")
    for junk in ("Thumbs.db", "._é 2.PNG"):
        (folder / junk).write_bytes(b"junk")

    short = {
        "features": {"layers": [2, 3]},
        "training": {"steps": 200, "head_steps": 60, "speck_steps": 200, "crop_px": 64},
        "anomalies": {"pool": 30},
        "bank": {"views": 30},
    }
    recipe = fit(good_frames_in(folder), tmp_path / "recipe", resolve("line", short))
    assert {name.rpartition("/")[2] for name in recipe.manifest.left_out} == {"stray.png", "black.png", "é 1b.bmp"}
    inspector = Inspector(recipe, "onnx-cpu")
    assert inspector.inspect(good_frame(30)).verdict == "ok"
    assert covers(inspector.inspect(with_spot(good_frame(30), size=30)).defects[0], 75, 55)

    # Only pretrained features can show this: random ones match any frame by position alone.
    with pytest.raises(InputError, match="plain defect"):
        teach(recipe, Lessons([folder / "stray.png"]), tmp_path / "taught", {})
    marks = (
        np.minimum(good_frame(21), with_spot(good_frame(21), size=8) + np.uint8(level)) for level in range(90, 0, -4)
    )
    Image.fromarray(next(one for one in marks if inspector.inspect(one).verdict == "defect")).save(
        tmp_path / "faint.png"
    )
    taught = Inspector(teach(recipe, Lessons([tmp_path / "faint.png"]), tmp_path / "taught", {}).recipe, "onnx-cpu")
    assert taught.inspect(tmp_path / "faint.png").verdict == "ok"
    assert (
        max(taught.inspect(good_frame(n)).score - inspector.inspect(good_frame(n)).score for n in range(30, 40)) < 0.1
    )


def test_an_unsorted_folder_loses_its_defective_frames_and_still_finds_their_like(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        frame = good_frame(number)
        # A roll mark comes back in the same columns, and so might vouch for itself.
        save_png(
            tmp_path / "frames" / f"{number:02}.png",
            with_spot(frame, 60, rng.integers(100), 20) if number % 4 == 0 else frame,
        )
    (tmp_path / "quick.toml").write_text(
        "[features]\nlayers = [2, 3]\n[training]\nsteps = 20\nhead_steps = 20\nspeck_steps = 20\ncrop_px = 64\n"
        "[anomalies]\npool = 10\n[bank]\nviews = 0\n"
    )
    options = "--out", tmp_path / "recipe", "--config", tmp_path / "quick.toml", "--review", tmp_path / "review"
    said = subprocess.check_output([*COILSIGHT, "fit", tmp_path / "frames", *options], text=True)
    assert sorted(path.stem for path in (tmp_path / "review").iterdir()) == [f"{n:02}" for n in range(0, 40, 4)]
    assert ("36.png: it looks defective" in said, "hole 100%" in said) == (True, True)
    assert Inspector.load(tmp_path / "recipe").inspect(with_spot(good_frame(50), size=20)).verdict == "defect"


def test_a_recipe_holds_no_pickle_and_no_source_paths(preset_recipe):
    assert {path.suffix for path in preset_recipe.folder.iterdir()} == {".json", ".safetensors", ".onnx", ".faiss"}
    assert {BANK, WEIGHTS} <= preset_recipe.manifest.checksums.keys()
    assert not any(bytes(ROOT) in path.read_bytes() for path in preset_recipe.folder.iterdir())


def test_a_seed_repeats_a_fit_on_weights_from_a_file(dataset, tmp_path):
    backbone = timm.create_model("test_vit")
    safetensors.torch.save_file(backbone.state_dict(), tmp_path / "vit.safetensors")

    def run(seed):
        settings = resolve(
            "line", TINY, QUICK, {"seed": seed, "features": {"weights": str(tmp_path / "vit.safetensors")}}
        )
        return learn(GoodFrames(good_frames_in(dataset / "train/good"), settings), settings)

    first, again, other = run(1), run(1), run(2)
    assert first.detector.features.backbone.vit.cls_token.equal(backbone.cls_token)
    assert first.graphs == again.graphs
    assert first.calibrations["int8"].thresholds == again.calibrations["int8"].thresholds
    assert first.calibrations["int8"].thresholds != other.calibrations["int8"].thresholds


@pytest.mark.gpu
def test_fit_runs_on_the_gpu(preset_recipe):
    assert torch.cuda.max_memory_allocated() > 0
    assert Inspector(preset_recipe, "torch").inspect(good_frame()).score is not None


def test_too_few_frames_are_refused(dataset, tmp_path):
    with pytest.raises(InputError, match="3 or more"):
        fit(good_frames_in(dataset / "train/good")[:2], tmp_path / "recipe", resolve("line"))


@pytest.mark.parametrize(
    ("shapes", "tile"),
    [
        ([(1024, 1024)] * 30 + [(200, 1024), (8192, 8192)], (1024, 1024)),
        ([(1000, 2048)], (1024, 1056)),
        ([(1261, 500)], (1280, 512)),
        ([(20, 20)], (64, 64)),
    ],
)
def test_the_tile_is_the_usual_frame_up_to_a_megapixel(shapes, tile):
    assert choose_tile(shapes) == tile


def test_the_coreset_takes_the_farthest_point_each_time():
    points = np.random.default_rng(0).integers(0, 50, (3000, 6)).astype(np.float32)
    chosen = greedy_coreset(points, 400, np.random.default_rng(0))
    gaps = np.minimum.accumulate(np.square(points[chosen, None] - points).sum(2))
    assert gaps[np.arange(399), chosen[1:]].tolist() == gaps[:-1].max(1).tolist()
    assert len(set(greedy_coreset(np.ones((2000, 6), np.float32), 1500, np.random.default_rng(0)))) == 1500


def test_a_precision_that_loses_sight_of_defects_is_left_out(dataset, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(
        "coilsight_training.learning.painted_score", lambda memory, *_: {"float": 2, "int8": 1}[memory.path.precision]
    )
    recipe = fit(good_frames_in(dataset / "train/good"), tmp_path / "recipe", resolve("line", TINY, QUICK))
    assert (list(recipe.manifest.thresholds), Inspector(recipe).engine_name) == (["float"], "onnx-cpu")
    assert "only 50%" in caplog.text
    assert not list(recipe.folder.glob("*int8*"))


def test_a_recipe_fitted_on_a_cpu_without_vnni_serves_on_either_runtime(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("cv2.checkHardwareSupport", lambda _: False)
    recipe = fit(good_frames_in(dataset / "train/good"), tmp_path / "recipe", resolve("line", TINY, QUICK))
    default, other = Inspector(recipe), Inspector(recipe, "openvino-int8")
    assert default.engine_name == "onnx-int8"
    assert other.inspect(good_frame()).score == pytest.approx(default.inspect(good_frame()).score, rel=0.1)


def test_a_gpu_install_without_a_gpu_does_not_train_on_the_cpu_unasked(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("coilsight.engines.metadata.distributions", lambda name: [name])
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(EngineError, match="driver"):
        fit(good_frames_in(dataset / "train/good"), tmp_path / "recipe", resolve("line"))


def test_the_losses_follow_their_equations():
    assert [balanced_loss(4.0, 1.0, done, weight=2) for done in (0, 0.5, 1)] == [4, 3.5, 3]
    student, teacher = (
        [torch.tensor([[1.0, 0]]), torch.tensor([[3.0, 4]])],
        [torch.tensor([[0.0, 1]]), torch.tensor([[6.0, 8]])],
    )
    assert [float(distillation_loss(student, teacher, kind)) for kind in ("squared", "cosine")] == pytest.approx(
        [13.5, 1]
    )


def test_a_config_from_notepad_is_read_and_a_misspelling_is_an_error(tmp_path):
    path = tmp_path / "mill.toml"
    path.write_text('[anomalies]\ntextures = "pictures"\n[bank]\nsize = 99\n', "utf-8-sig", newline="\r\n")
    settings = resolve("mkd", read_config(path))
    assert (settings.bank.size, settings.bank.neighbours, settings.anomalies.textures) == (
        99,
        1,
        str(tmp_path / "pictures"),
    )
    with pytest.raises(InputError, match=r"bank\.sise"):
        resolve("line", {"bank": {"sise": 1}})
