import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from coilsight import Client, Recipe
from coilsight.errors import RecipeError
from coilsight_training.teaching import Lessons, teach
from tests.support import eventually, good_frame, server_thread

GOOD = good_frame()


def test_a_reload_under_load_loses_no_frame(tmp_path, recipe_copy):
    old, seen = Recipe.load(recipe_copy), []
    with (
        server_thread(tmp_path, recipe_copy.parent) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        frames = itertools.takewhile(
            lambda _: len({one.recipe_version for one in seen}) < 2, itertools.repeat(GOOD, 100_000)
        )
        streaming = thread.submit(lambda: [seen.append(result) for result in client.stream(frames)])
        eventually(lambda: seen)
        new = teach(old, Lessons(), recipe_copy, {"false_alarm_rate": 0.001}).recipe
        assert server.http.post("/v1/recipes/reload").json()["recipes"][0]["version"] == new.version
        streaming.result()
        assert (
            server.metric("coilsight_recipe_info") == server.metric("coilsight_recipe_info", version=new.version) == 1
        )
    assert {(result.verdict, result.recipe_version) for result in seen} == {("ok", old.version), ("ok", new.version)}


@pytest.mark.parametrize("file", ["bank.faiss", "recipe.json"])
def test_a_broken_recipe_leaves_the_old_one_serving_and_says_why(tmp_path, recipe_copy, file):
    with server_thread(tmp_path, recipe_copy.parent) as server:
        (recipe_copy / file).unlink()
        assert file in server.http.post("/v1/recipes/reload").json()["errors"]["galv"]
        assert server.post(GOOD).json()["verdict"] == "ok"


def test_a_frame_is_never_judged_by_the_only_recipe_that_happens_to_work(tmp_path, recipe_copy):
    (recipe_copy.parent / "broken").mkdir()
    (recipe_copy.parent / "broken/recipe.json").write_text("{")
    with server_thread(tmp_path, recipe_copy.parent) as server:
        statuses = [server.post(GOOD, recipe=name).status_code for name in ("", "broken", "galv")]
    assert statuses == [400, 404, 200]
    with pytest.raises(RecipeError, match="damaged"), server_thread(tmp_path, recipe_copy.parent / "broken"):
        pass
