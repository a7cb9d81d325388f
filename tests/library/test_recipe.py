import errno
import json
import subprocess
import sys

import pytest
import safetensors.numpy

from coilsight import Inspector, Recipe
from coilsight.errors import EngineError, InputError, RecipeError
from coilsight.recipes.history import Record
from coilsight.recipes.recipe import REFERENCE
from coilsight.recipes.writing import write_recipe
from tests.support import FORMAT_1, RECIPE, good_frame

FILES = sorted(path.name for path in RECIPE.iterdir())


def rewrite(folder, source=RECIPE, changes=None, **files):
    old = Recipe.load(source)
    return write_recipe(
        folder,
        old.manifest.model_copy(update=changes),
        {name: old.read(name) for name in old.manifest.checksums} | files,
        lambda _: Record(),
    )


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
        ({"format": 3, "novelty": 1}, "format 3"),
        ({"format": 0}, "damaged"),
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


def test_a_map_is_checked_on_its_own_scale(tmp_path):
    """`vqgnet`'s map is a probability, far smaller than its frame threshold."""
    reference = Recipe.load(FORMAT_1 / "vqgnet").arrays(REFERENCE)
    off = safetensors.numpy.save(reference | {"map": reference["map"] * 0.8})
    with pytest.raises(EngineError, match="its map"):
        Inspector(rewrite(tmp_path / "off", FORMAT_1 / "vqgnet", **{REFERENCE: off}), "onnx-cpu")


def test_training_settings_are_a_record_that_loading_does_not_check(tmp_path):
    rewrite(tmp_path / "new", changes={"fitted_with": {"a_setting_that_is_gone": 1}})
    assert Inspector.load(tmp_path / "new", engine="torch-cpu").inspect(good_frame()).verdict == "ok"


def test_an_architecture_cannot_name_something_to_fetch(tmp_path):
    architecture = Recipe.load(RECIPE).manifest.architecture
    architecture["backbone"]["name"] = "hf-hub:someone/model"
    with pytest.raises(EngineError, match="should match pattern"):
        Inspector(rewrite(tmp_path / "new", changes={"architecture": architecture}), "torch-cpu")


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
        "from coilsight.recipes.writing import *;"
        "write_recipe(Path(sys.argv[1]), old.manifest, {'bank.faiss': b''}, lambda _: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", script, recipe_copy]).returncode == -9
    assert Recipe.load(recipe_copy).version == Recipe.load(RECIPE).version


def test_a_kill_after_any_rename_leaves_a_recipe(recipe_copy):
    script = (
        "import os, sys; from pathlib import Path; from coilsight import Recipe; old = Recipe.load(sys.argv[1]);"
        "rename = os.rename; os.rename = lambda *paths: (rename(*paths), os.kill(os.getpid(), 9));"
        "from coilsight.recipes.writing import *;"
        "write_recipe(Path(sys.argv[1]), old.manifest, {'bank.faiss': b'new'}, lambda _: Record())"
    )
    subprocess.run([sys.executable, "-c", script, recipe_copy])
    assert Recipe.load(recipe_copy).read("bank.faiss") == b"new"


def test_replacing_a_recipe_keeps_the_users_own_files(recipe_copy):
    (recipe_copy / "notes.txt").write_text("line 3")
    assert rewrite(recipe_copy, **{"extra.bin": b"new"}).version == Recipe.load(recipe_copy).version
    assert (recipe_copy / "notes.txt").read_text() == "line 3"


def test_a_folder_that_is_no_recipe_is_never_replaced(tmp_path):
    (tmp_path / "frame.png").touch()
    with pytest.raises(InputError, match="not a recipe"):
        rewrite(tmp_path)
