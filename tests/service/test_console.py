from playwright.sync_api import expect, sync_playwright

from tests.support import encoded, good_frame, program, server_thread, with_spot

COIL = '<img src=x onerror="window.hacked=1">/#?'


def test_the_console_unlocks_maps_a_coil_and_inspects_a_dropped_frame(tmp_path):
    (tmp_path / "key").write_text("open-sesame")
    with server_thread(tmp_path, api_key_file=tmp_path / "key") as server, sync_playwright() as playwright:
        server.http.headers["Authorization"] = "Bearer open-sesame"
        for number, frame in ((0, good_frame()), (2, with_spot(good_frame(1)))):
            server.post(frame, coil_id=COIL, camera="<b>1</b>", position_m=number * 0.032, offset_mm=0)
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        expect.set_options(timeout=30_000)
        page.goto(server.url)
        expect(page.locator("#state")).to_have_text("Needs the API key")
        page.fill("#key", "open-sesame")
        page.click("#key-form button")

        expect(page.locator("#coil-facts")).to_contain_text(COIL)
        expect(page.locator("#cameras")).to_contain_text("<b>1</b>")
        expect(page.locator("svg .gap")).to_have_count(1)
        expect(page.locator("#latest img")).to_have_js_property("naturalWidth", 128)
        page.click("svg .spot")
        expect(page.locator("#detail img")).to_have_js_property("naturalWidth", 128)
        with page.expect_download() as download:
            page.click("#export-csv")
        assert "defect" in download.value.path().read_text()

        page.set_input_files(
            "#file", {"name": "a.tif", "mimeType": "image/tiff", "buffer": encoded(with_spot(good_frame()), "TIFF")}
        )
        expect(page.locator("#preview b")).to_have_text("defect")
        expect(page.locator("#preview img")).to_have_count(2)
        page.set_input_files("#file", {"name": "b.txt", "mimeType": "text/plain", "buffer": b"hello"})
        expect(page.locator("#preview")).to_contain_text("was not inspected")
        assert (errors, page.evaluate("window.hacked")) == ([], None)
        assert all(url.removeprefix("blob:").startswith((server.url, "data:")) for url in requests)
