"""From reviews to a new version on every server, with a recipe that finds defects. The frames are simulated."""

import shutil
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from coilsight import Inspector
from tests.service.lines import call, report
from tests.support import COILSIGHT, RECIPE, eventually, good_frame, program, server_thread, with_spot

SIZE = 512


def scratched(frame):
    marked = frame.copy()
    marked[330:480, 400:404] = np.minimum(2.2 * frame[330:480, 400:404], 255)
    return marked


def faintly_stained(inspector, seed):
    """Just enough to alarm."""
    frame = good_frame(seed, (SIZE, SIZE))
    within = np.hypot(*np.indices(frame.shape) - 130) < 22
    stained = (np.where(within, frame * gain, frame).astype(np.uint8) for gain in np.arange(0.85, 0.3, -0.05))
    return next(one for one in stained if inspector.inspect(one).score > 1.05)


def test_a_false_alarm_that_was_marked_good_stops_alarming_and_a_defect_beside_it_does_not(trained_recipe, tmp_path):
    recipe, database = shutil.copytree(trained_recipe.folder, tmp_path / "line"), f"sqlite:///{tmp_path}/coils.db"
    frame = scratched(faintly_stained(Inspector(trained_recipe), 300))
    teach = [*COILSIGHT, "teach", recipe, "--reviews", database, "--out", recipe]
    assert "no coil database" in subprocess.run(teach, capture_output=True, text=True).stderr
    with server_thread(tmp_path, recipe, engine=None) as server:
        found = server.post(frame, coil_id="C").json()["defects"]
        assert {one["x"] < SIZE / 2 for one in found} == {True, False}
        for defect in report(server)["defects"]:
            own = next(one for one in found if one["area_px"] == defect["area_px"])
            kind = "good" if own["x"] < SIZE / 2 else "scratch"
            server.http.post(f"/v1/defects/{defect['id']}/review", json={"kind": kind})
    subprocess.run(teach, check=True)
    for engine in ("onnx-cpu", "onnx-int8"):
        after = Inspector.load(recipe, engine=engine).inspect(frame).defects
        assert {(one.x > SIZE / 2, one.kind) for one in after} == {(True, "scratch")}


@pytest.mark.parametrize("folder_of_recipes", [True, False])
def test_one_button_teaches_and_every_server_switches_at_the_next_coil_and_rolls_back(tmp_path, folder_of_recipes):
    recipe = shutil.copytree(RECIPE, tmp_path / "recipes/galv")
    served = recipe.parent if folder_of_recipes else recipe
    with (
        server_thread(tmp_path, served) as first,
        server_thread(tmp_path, served) as second,
        sync_playwright() as driver,
    ):

        def versions(coil):
            return {one.post(good_frame(), coil_id=coil).json()["recipe_version"] for one in (first, second)}

        tab = driver.chromium.launch(executable_path=program("chromium")).new_page()
        expect.set_options(timeout=120_000)
        tab.goto(f"{first.url}/#/recipes")
        tab.get_by_role("button", name="Teach from the reviews").click()
        expect(tab.locator("pre")).to_contain_text("has no reviews")
        call(first, "start", "running", width_mm=32)
        (old,) = versions("running")
        for seed in range(4):
            first.post(with_spot(good_frame(seed)), coil_id="running", position_m=seed)
        for defect in report(first, "running")["defects"]:
            first.http.post(f"/v1/defects/{defect['id']}/review", json={"kind": "spot"})

        tab.get_by_role("button", name="Teach from the reviews").click()
        expect(tab.get_by_role("row", name="Held back: defects found")).to_contain_text("1 of 11 of 1")
        expect(tab.locator(".candidate")).to_contain_text("Newly missed: 0")
        assert versions("other") == {old}
        new = second.http.get("/v1/recipes/galv").json()["teaching"]["version"]
        tab.get_by_role("button", name="Switch at the next coil").click()
        expect(tab.get_by_text("goes on until the end of")).to_contain_text("running")
        eventually(lambda: versions("next") == {new})
        assert versions("running") == {old}
        assert second.post(with_spot(good_frame(9))).json()["defects"][0]["kind"] == "spot"

        tab.get_by_role("button", name="Roll back to this").click()
        eventually(lambda: versions("next") == {old})
        record = [one["action"] for one in first.http.get("/v1/changes").json()]
    assert record[:3] == ["rollback", "switch", "teach"]
