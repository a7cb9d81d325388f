import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

from coilsight_service.bench.sizing import line_speed_m_min
from tests.support import COILSIGHT, RECIPE, good_frame, server_process, with_spot


def run(*arguments, without=(), **environment):
    """`without` names libraries that are to look uninstalled."""
    script = f"import sys; sys.modules.update(dict.fromkeys({without!r})); from coilsight_cli.main import main; main()"
    command = [sys.executable, "-c", script] if without else COILSIGHT
    return subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )


def verdicts(done):
    return [json.loads(line)["verdict"] for line in done.stdout.splitlines()]


@pytest.fixture
def frames(tmp_path):
    for name, frame in {
        "a/1.PNG": good_frame(),
        "b/1.png": with_spot(good_frame(1, (100, 150))),
        "b/2 é.bmp": good_frame() * 0,
    }.items():
        (tmp_path / "frames" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(tmp_path / "frames" / name)
    (tmp_path / "frames/Thumbs.db").write_bytes(b"junk")
    return tmp_path / "frames"


def test_inspect_needs_no_torch_and_writes_a_picture_for_each_frame(frames, tmp_path):
    outputs = [part for kind in ("masks", "maps", "overlays") for part in (f"--{kind}", tmp_path / kind)]
    done = run("inspect", RECIPE, frames, "--json", *outputs, without=("torch", "timm"))
    assert (done.returncode, verdicts(done)) == (0, ["ok", "defect", "undecided"])
    assert json.loads(done.stdout.splitlines()[0])["path"] == str(frames / "a/1.PNG")
    assert [np.asarray(Image.open(tmp_path / "masks" / name)).max() for name in ("a/1.png", "b/1.png")] == [0, 255]
    assert np.load(tmp_path / "maps/b/1.npy").shape == (100, 150)
    assert [(tmp_path / kind / "2 é.png").exists() for kind in ("masks", "overlays")] == [False, True]


def test_an_unreadable_file_is_named_and_the_rest_are_inspected(frames):
    (frames / "a/0.png").write_bytes(b"junk")
    done = run("inspect", RECIPE, frames, "--json")
    assert (done.returncode, verdicts(done)) == (1, ["undecided", "ok", "defect", "undecided"])


def test_pictures_never_overwrite_frames(frames):
    done = run("inspect", RECIPE, frames / "b", "--masks", frames / "b")
    assert (done.returncode, "choose another folder" in done.stderr) == (1, True)


def test_send_runs_on_the_bare_install_and_serve_reads_the_environment(frames, tmp_path):
    (tmp_path / "key").write_text("k")
    key = {"COILSIGHT_API_KEY_FILE": str(tmp_path / "key")}
    with server_process(tmp_path, env=os.environ | key) as server:
        bare = ("torch", "onnxruntime", "onnx", "openvino", "joblib", "faiss", "fastapi", "safetensors", "sqlalchemy")
        done = run("send", frames, "--server", server.address, "--json", "--rate", 50, without=bare, **key)
        assert (done.returncode, verdicts(done)) == (0, ["ok", "defect", "undecided"])
        assert "API key" in run("send", frames, "--server", server.address).stderr
        assert "onnx-cpu" in server.log.read_text()


def test_mistakes_get_one_line_that_names_the_mend(frames, tmp_path):
    (tmp_path / "coil.jsonl").write_text('{"path": "a.png"}\n{"path": "b.png", "position": 1}\n')
    mistakes = {
        "[cpu,train]": run("fit", frames, "--out", tmp_path / "out", without=("torch",)),
        "[cpu]": run("serve", RECIPE, without=("fastapi",)),
        "COILSIGHT_HTTP_PROT": run("serve", RECIPE, COILSIGHT_HTTP_PROT="1"),
        "onnx-cpu": run("inspect", RECIPE, frames, "--engine", "cuda"),
        "vit-query": run("fit", frames, "--out", tmp_path / "out", "--preset", "best"),
        "false_alarm_rate": run("teach", RECIPE, "--out", tmp_path / "out", "--false-alarm-rate", 5),
        "not empty": run("simulate", frames),
        "line 2": run("send", tmp_path / "coil.jsonl"),
    }
    for mend, done in mistakes.items():
        assert (done.returncode, len(done.stderr.splitlines()), mend in done.stderr) == (1, 1, True), done.stderr


def test_export_evaluate_and_bench_report(dataset, tmp_path):
    run("export", RECIPE, "--to", "onnx", "--out", tmp_path / "galv.onnx")
    assert [put.name for put in onnx.load(tmp_path / "galv.onnx").graph.input] == ["tiles", "extents"]
    assert "Simulated data" in run("evaluate", RECIPE, dataset).stdout
    figures = json.loads(run("bench", RECIPE, "--json", "--seconds", 0.5).stdout)
    assert (figures["engine"], figures["open_loop"]["no_verdict"]) == ("onnx-cpu", 0)
    assert figures["open_loop"]["stages_ms"].keys() == {"decode", "queue", "engine", "defects", "total"}


def test_line_speed_counts_whole_cameras_across_the_strip():
    assert line_speed_m_min(1094, (1024, 1024), 1600, 0.25, 2) == pytest.approx(1200, abs=1)
