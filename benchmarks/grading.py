"""How soon a 2 km coil is graded, and how the console copes with it. Its defects are made up, at random places."""

import os
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.coil import CAMERAS, stored_coil
from benchmarks.common import table
from tests.support import program, server_process

GRADES = """
scrap_head_m = 5
[[grades]]
name = "A"
max_gap_m = 1
limits = [{min_area_mm2 = 4, max_count = 0}, {kinds = ["dross"], max_count = 5, within_m = 100}]
[[grades]]
name = "B"
limits = [{within_edge_mm = 30, max_count = 3, within_m = 50}, {repeating = true, max_count = 0}]
"""
# The time from a click to the frame that shows its result.
CLICK = """async (node) => {
  const began = performance.now();
  node.click();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - began;
}"""


def seconds(work):
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.1f}"


def row(browser, frames, defective_share):
    with tempfile.TemporaryDirectory() as folder:
        stored_coil(folder, frames, defective_share).close()
        (Path(folder) / "line.toml").write_text(GRADES)
        with server_process(Path(folder), "--line", "line.toml") as server:

            def grade():
                server.http.post("/v1/coils/long/end", json={"length_m": 0.256 * (frames // CAMERAS)})
                while not server.http.get("/v1/coils").json()["coils"][0]["decision"]:
                    time.sleep(0.05)

            def open_page():
                tab.goto(f"{server.url}/#/coil?id=long")
                tab.wait_for_selector(".finds tbody tr", timeout=120_000)

            graded, tab = seconds(grade), browser.new_page(viewport={"width": 1600, "height": 1000})
            time.sleep(frames / 5000)  # until it has been folded
            opened, found = seconds(open_page), tab.locator(".finds h2").inner_text().split()[0]
            names = [*["Zoom in"] * 5, "Towards the tail", "Zoom out", "Whole coil", "Score"]
            clicks = [tab.get_by_role("button", name=name).evaluate(CLICK) for name in names]
            if shots := os.environ.get("SCREENSHOTS"):
                tab.screenshot(path=Path(shots) / f"coil-{frames}.png", full_page=True)
            reviewed = seconds(lambda: server.http.post("/v1/defects/1/review", json={"kind": "good"}))
            tab.close()
    zooms = sorted(clicks[:-1])
    return [f"{frames:,}", found, graded, opened, f"{zooms[4]:.0f}, {zooms[-1]:.0f}", f"{clicks[-1]:.0f}", reviewed]


def run():
    header = ["frames", "defects", "from its end to its grade, s", "its page opens, s"]
    header += ["a zoom, ms: median, worst", "sorting, ms", "a review, s"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        sizes = (420, 0.05), (14_000, 0.05), (109_200, 0.02), (109_200, 2)
        table("Grading, and the console", header, (row(browser, *size) for size in sizes))
