import errno
import json
import subprocess
import sys

import pytest
import safetensors.numpy

from coilsight import Inspector, Recipe
from coilsight.errors import EngineError, InputError, RecipeError
from coilsight.recipes.recipe import REFERENCE
from tests.support import RECIPE, good_frame, with_spot

FILES = sorted(path.name for path in RECIPE.iterdir())


def rewrite(folder, **files):
    old = Recipe.load(RECIPE)
    return Recipe.write(
        folder, old.manifest, {name: old.read(name) for name in old.manifest.checksums} | files, lambda _: None
    )


@pytest.mark.parametrize("engine", ["onnx-cpu", "torch-cpu"])
def test_a_recipe_of_format_1_still_opens_and_judges(engine):
    inspector = Inspector.load(RECIPE, engine=engine)
    assert [inspector.inspect(frame).verdict for frame in (good_frame(), with_spot(good_frame()))] == ["ok", "defect"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_damaged_recipe_is_refused_by_the_name_of_its_file(recipe_copy, name, damage):
    path = recipe_copy / name
    path.write_bytes(path.read_bytes()[:-20]) if damage == "cut" else path.unlink()
    with pytest.raises(RecipeError, match=name):
        Recipe.load(recipe_copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2, "novelty": 1}, "format 2"),
        ({"thresholds": {"frame": 1e9, "pixel": 1}}, "changed"),
        ({"checksums": {"../../etc/passwd": ""}}, "damaged"),
        ({"settings": {"features": {"backbone": "hf-hub:someone/model"}}}, "damaged"),
    ],
)
def test_an_edited_or_newer_manifest_is_refused(recipe_copy, change, cause):
    path = recipe_copy / "recipe.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(RecipeError, match=cause):
        Recipe.load(recipe_copy)


def test_a_manifest_saved_again_on_windows_still_loads(recipe_copy):
    path = recipe_copy / "recipe.json"
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert Recipe.load(recipe_copy).version == Recipe.load(RECIPE).version


def test_an_engine_that_misses_the_reference_does_not_start(tmp_path):
    reference = Recipe.load(RECIPE).arrays(REFERENCE)
    off = rewrite(
        tmp_path / "off", **{REFERENCE: safetensors.numpy.save(reference | {"spots": reference["spots"] * 1.2})}
    )
    with pytest.raises(EngineError, match="self-test"):
        Inspector(off, "onnx-cpu")


def test_a_full_disk_leaves_the_old_recipe_whole(recipe_copy, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(RecipeError, match="No space"):
        rewrite(recipe_copy, **{"extra.bin": b"new"})
    assert Recipe.load(recipe_copy).version == Recipe.load(RECIPE).version
    assert list(recipe_copy.parent.iterdir()) == [recipe_copy]


def test_a_kill_while_writing_leaves_the_old_recipe_whole(recipe_copy):
    script = (
        "import os, sys; from pathlib import Path; from coilsight import Recipe; old = Recipe.load(sys.argv[1]);"
        "Recipe.write(Path(sys.argv[1]), old.manifest, {'bank.faiss': b''}, lambda _: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", script, recipe_copy]).returncode == -9
    assert Recipe.load(recipe_copy).version == Recipe.load(RECIPE).version


def test_replacing_a_recipe_keeps_the_users_own_files(recipe_copy):
    (recipe_copy / "notes.txt").write_text("line 3")
    assert rewrite(recipe_copy, **{"extra.bin": b"new"}).version == Recipe.load(recipe_copy).version
    assert (recipe_copy / "notes.txt").read_text() == "line 3"


def test_a_folder_that_is_no_recipe_is_never_replaced(tmp_path):
    (tmp_path / "frame.png").touch()
    with pytest.raises(InputError, match="not a recipe"):
        rewrite(tmp_path)
