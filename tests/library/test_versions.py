import json
import subprocess

import pytest

from coilsight import Recipe
from coilsight.errors import InputError, RecipeError
from coilsight.recipes.writing import roll_back
from coilsight_training.teaching import Lessons, teach
from tests.support import COILSIGHT, RECIPE, good_frame, server_thread

RELEASED = Recipe.load(RECIPE).version


def with_scale(source, out, scale):
    return teach(Recipe.load(source), Lessons(), out, {"mm_per_px_along": scale}).recipe


def test_teaching_in_place_keeps_every_version_and_rollback_goes_to_any(recipe_copy):
    (recipe_copy / "notes.txt").write_text("line 3")
    second, third = (with_scale(recipe_copy, recipe_copy, scale).version for scale in (1, 2))
    listed = json.loads(subprocess.check_output([*COILSIGHT, "versions", recipe_copy, "--json"]))
    assert [(one["version"], one["parent"], one["current"]) for one in listed] == [
        (RELEASED, None, False),
        (second, RELEASED, False),
        (third, second, True),
    ]
    assert (listed[2]["finds"]["gross"]["hole"], listed[1]["made_at"] < listed[2]["made_at"]) == (1, True)
    assert [roll_back(recipe_copy).version for _ in range(2)] == [second, RELEASED]
    assert all((recipe_copy / path.name).read_bytes() == path.read_bytes() for path in RECIPE.iterdir())
    with pytest.raises(InputError, match="no earlier version"):
        roll_back(recipe_copy)
    subprocess.run([*COILSIGHT, "rollback", recipe_copy, third[:5]], check=True)
    assert (Recipe.load(recipe_copy).version, len(Recipe.load(recipe_copy).versions())) == (third, 3)
    assert (recipe_copy / "notes.txt").read_text() == "line 3"


def test_a_new_folder_takes_its_history_along_and_shares_no_file_with_the_old(recipe_copy, tmp_path):
    with_scale(recipe_copy, tmp_path / "new", 1)
    (recipe_copy / "bank.faiss").write_bytes(b"")
    assert roll_back(tmp_path / "new").version == Recipe.load(tmp_path / "new").version == RELEASED


def test_a_damaged_version_is_not_rolled_back_to(recipe_copy):
    current = with_scale(recipe_copy, recipe_copy, 1).version
    (recipe_copy / "versions" / RELEASED / "bank.faiss").unlink()
    with pytest.raises(RecipeError, match=r"bank\.faiss"):
        roll_back(recipe_copy)
    assert Recipe.load(recipe_copy).version == current


def test_a_recipe_that_cannot_be_read_is_kept_when_it_is_replaced(recipe_copy):
    (recipe_copy / "recipe.json").write_text('{"format": 99}')
    with_scale(RECIPE, recipe_copy, 1)
    assert '{"format": 99}' in {path.read_text() for path in recipe_copy.glob("versions/*/recipe.json")}


def test_a_running_server_goes_back_at_its_next_reload(recipe_copy, tmp_path):
    taught = with_scale(recipe_copy, recipe_copy, 1).version
    with server_thread(tmp_path, recipe_copy.parent) as server:
        roll_back(recipe_copy)
        assert server.post(good_frame()).json()["recipe_version"] == taught
        assert server.http.post("/v1/recipes/reload").json()["errors"] == {}
        assert server.post(good_frame()).json()["recipe_version"] == RELEASED
