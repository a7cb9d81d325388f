"""The console, in Chromium. Set SCREENSHOTS to a folder to keep a picture of each page."""

import os
import signal
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.lines import GRADED, LINE, call, graded, line_server, pass_coil, report, send
from tests.support import encoded, eventually, good_frame, program, server_process, server_thread, with_spot

MARKUP = '<img src=x onerror="window.hacked=1">/#?'
WITHIN_5_S = {"timeout": 5000}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=program("chromium"))


@contextmanager
def console(browser, server, page="", width=1440):
    """Fails on any error in a script, any user's text that ran, and any request that left the server."""
    with browser.new_context(viewport={"width": width, "height": 900}) as context:
        tab, errors, requests = context.new_page(), [], []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(f"{server.url}/{page}")
        yield tab
        assert (errors, tab.evaluate("window.hacked")) == ([], None)
        assert all(url.removeprefix("blob:").startswith((server.url, "data:")) for url in requests)


def look(tab, name):
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page is wider than the screen"
    if folder := os.environ.get("SCREENSHOTS"):
        tab.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def tab_to(tab, target):
    """With the keyboard alone."""
    expect(target).to_be_visible()
    for _ in range(80):
        if target.evaluate("node => node === document.activeElement"):
            return
        tab.keyboard.press("Tab")
    pytest.fail(f"{target} cannot be reached by keyboard")


@contextmanager
def running_line(server, frames):
    """`frames` gives each camera's picture for a frame's number, and may be changed meanwhile."""
    stop = threading.Event()

    def run():
        for number in count():
            for camera, picture in list(frames.items()):
                send(server, number, picture(number), camera=camera)
            if stop.wait(0.2):
                return

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_a_dark_camera_a_silent_one_and_a_hung_server_each_show_within_5_s(browser, tmp_path):
    (tmp_path / "line.toml").write_text(LINE)
    frames = {"left": good_frame, "right": lambda number: good_frame(1000 + number)}
    with server_process(tmp_path, "--line", "line.toml") as server, console(browser, server) as tab:
        call(server, "start", width_mm=64)
        with running_line(server, frames):
            expect(tab.locator("#headline")).to_have_text("Inspecting")
            expect(tab.locator(".camera image")).to_have_count(2)
            expect(tab.locator(".map h3")).to_contain_text("Side top: coverage")
            look(tab, "line")
            frames["left"] = lambda number: good_frame(number) // 60
            expect(tab.locator("#alerts")).to_contain_text("undecided, since", **WITHIN_5_S)
            del frames["right"]
            expect(tab.locator("#alerts")).to_contain_text("Camera right is silent", **WITHIN_5_S)
            expect(tab.locator(".map h3 .undecided")).to_be_visible()
            look(tab, "line-faults")
        server.process.send_signal(signal.SIGSTOP)
        expect(tab.locator("#headline")).to_have_text("No answer from the server", **WITHIN_5_S)
        look(tab, "line-hung")
        server.process.send_signal(signal.SIGCONT)
        expect(tab.locator("body")).not_to_have_class("stale")


def test_an_engineer_finds_a_coil_follows_its_reason_and_overrules_by_keyboard(browser, tmp_path, url):
    with line_server(tmp_path, GRADED.replace('"A"', '"<b>A"'), database=url) as server:
        name = quote(MARKUP, safe="")
        pass_coil(server, "clean", 2)
        pass_coil(server, name, 30, spots=[3, 8, 20], lost=[12])
        graded(server, name)
        with console(browser, server, "#/coils") as tab:
            expect(tab.locator("tbody tr")).to_have_count(2)
            look(tab, "coils")
            tab_to(tab, tab.get_by_label("Disposition"))
            tab.keyboard.type("hold")
            tab_to(tab, tab.get_by_role("button", name="Search"))
            tab.keyboard.press("Enter")
            expect(tab.locator("tbody tr")).to_have_count(1)
            tab_to(tab, tab.get_by_role("link", name=MARKUP))
            tab.keyboard.press("Enter")
            expect(tab.locator(".finds tbody tr")).to_have_count(3)
            tab_to(tab, tab.locator(".reasons button", has_text="#2").first)
            tab.keyboard.press("Enter")
            tab.reload()
            expect(tab.locator("#detail")).to_contain_text(f"{MARKUP}, run 1")
            expect(tab.locator("#detail polygon")).to_have_count(1)
            look(tab, "coil")
            tab_to(tab, tab.get_by_role("button", name="Zoom to it"))
            tab.keyboard.press("Enter")
            expect(tab.locator(".finds tbody tr")).to_have_count(1)
            tab.get_by_role("button", name="Whole coil").press("Enter")
            tab.get_by_role("button", name="Along, m").press("Enter")
            tab.keyboard.press("Enter")
            expect(tab.locator(".finds tbody a")).to_have_text(["#3", "#2", "#1"])
            mark = tab.locator(".plot .point").first
            mark.scroll_into_view_if_needed()
            mark.click(force=True)
            expect(tab.locator("#detail h2")).to_have_text("Defect #1")

            tab.locator("#overrule summary").press("Enter")
            for text in ("release", MARKUP, "polished out"):
                tab.keyboard.press("Tab")
                tab.keyboard.type(text)
            tab.keyboard.press("Enter")
            expect(tab.locator(".verdict")).to_contain_text(f"by {MARKUP}")
            with tab.expect_popup() as certificate:
                tab.get_by_role("button", name="Certificate").press("Enter")
            expect(certificate.value.locator(".decision")).to_contain_text("RELEASE, grade <b>A")
            look(certificate.value, "certificate")
            with tab.expect_download() as download:
                tab.get_by_role("button", name="CSV").press("Enter")
            assert "defect" in download.value.path().read_text()
            tab.route("**/*format=csv", lambda route: route.abort())
            tab.get_by_role("button", name="CSV").press("Enter")
            expect(tab.locator("#toast")).to_contain_text("The download failed")


def test_defects_are_reviewed_by_keyboard_with_undo(browser, tmp_path, url):
    with line_server(tmp_path, GRADED, database=url) as server:
        pass_coil(server, spots=[1, 3, 6])

        def reviews():
            coil = report(server)
            return [one["review"] for one in sorted(coil["defects"] + coil["dismissed"], key=lambda one: -one["id"])]

        with console(browser, server, "#/review") as tab:
            expect(tab.locator(".card polygon")).to_have_count(3)
            tab.keyboard.press("n")
            tab.keyboard.type("<i>gouge\n")
            expect(tab.locator(".keys")).to_contain_text("1<i>gouge")
            look(tab, "review")
            tab.keyboard.type("1g")
            expect(tab.get_by_text("No defect is waiting")).to_be_visible()
            assert reviews() == ["<i>gouge", "<i>gouge", "good"]
            tab.keyboard.type("uug")
            eventually(lambda: reviews() == ["<i>gouge", "good", None])


def test_every_page_fits_a_phone_and_a_map_says_what_it_lacks(browser, tmp_path):
    with line_server(tmp_path, GRADED) as server:
        server.post(with_spot(good_frame()), coil_id="nowhere", side="top")
        pass_coil(server, spots=[1, 3], lost=[5])
        pages = {"line": ".plot svg", "coils": "tbody", "coil?id=C": ".plot svg", "review": ".card svg"}
        pages |= {"recipes": "tbody", "record": "tbody", "try": "#file", "defect?id=1": "#detail svg"}
        with console(browser, server, width=375) as tab:
            for page, part in pages.items():
                tab.goto(f"{server.url}/#/{page}")
                tab.reload()
                expect(tab.locator(part).first).to_be_visible()
                look(tab, f"phone-{page.partition('?')[0]}")
            expect(tab.locator(".map")).to_contain_text("There is no map, since its frames lack a position_m")
            tab.goto(f"{server.url}/docs")
            expect(tab.get_by_text("/v1/inspect")).to_be_visible()


def test_a_wrong_key_says_so_and_trials_count_for_nothing(browser, tmp_path):
    (tmp_path / "key").write_text("open-sesame")
    with server_thread(tmp_path, api_key_file=tmp_path / "key") as server, console(browser, server, "#/try") as tab:
        for key, message in (("“open-sesame”", "curly quote"), ("nope", "is wrong")):
            tab.fill("#key", key)
            tab.keyboard.press("Enter")
            expect(tab.locator("#key-message")).to_contain_text(message)
        tab.fill("#key", "open-sesame")
        tab.keyboard.press("Enter")
        files = {"a.tif": encoded(with_spot(good_frame()), "TIFF"), "b.txt": b"hello"}
        tab.set_input_files(
            "#file", [{"name": name, "mimeType": "x/y", "buffer": data} for name, data in files.items()]
        )
        expect(tab.locator("#preview b")).to_have_text("defect")
        expect(tab.locator("#preview")).to_contain_text("b.txt was not inspected")
        look(tab, "try")
        tab.locator("#preview button").first.click()
        expect(tab.locator("dialog img")).to_be_visible()
        assert server.metric("coilsight_frames_total") == server.metric("coilsight_rejections_total") == 0
