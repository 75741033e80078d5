"""The explorer's server, and its page in headless Chromium."""

import shutil
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from test_pictures import HOSTILE, hostile, parts

import sepset as ss
from sepset.explore.server import Explorer


@contextmanager
def serving(model):
    with Explorer(model, "<b>model</b>") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def page():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        page, errors = browser.new_page(), []
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        yield page
        browser.close()
    assert not errors


def state(page, name):
    return page.locator("#graph").get_by_role("button", name=f"{name},")


def test_the_server_answers_only_its_own_host_and_paths():
    with serving(ss.examples.asia()) as server:

        def status(path, **headers):
            connection = HTTPConnection("127.0.0.1", server.server_port)
            connection.request("GET", path, headers=headers)
            try:
                return connection.getresponse().status
            finally:
                connection.close()

        assert (server.server_address[0], status("/"), status("/marginals?e=0.1")) == (
            "127.0.0.1",
            200,
            200,
        )
        assert status("/network", Host=f"other.example:{server.server_port}") == 403
        assert status("/network", **{"Sec-Fetch-Site": "cross-site"}) == 403
        assert {status(path) for path in ("/../server.py", "/findings", "/page/app.js")} == {404}
        assert {
            status(path)
            for path in ("/marginals?e=9.0", "/marginals?e=0.2", "/table", "/next?target=x")
        } == {400}


def test_clicks_set_evidence_and_every_panel_follows(page):
    with serving(ss.examples.asia()) as server:
        page.goto(f"{server.url}?smoke=yes")
        expect(state(page, "lung = yes")).to_contain_text("10.0%")
        state(page, "xray = yes").click()
        expect(state(page, "lung = yes")).to_contain_text("64.6%")
        expect(page.locator("#chance")).to_contain_text("0.07585")
        assert page.url.endswith("?smoke=yes&xray=yes")
        page.check("#explain")
        expect(page.locator("#explanation")).to_contain_text("0.3419")
        page.select_option("#target", label="lung")
        expect(page.locator("#ranking li").first).to_contain_text("either")
        page.select_option("#from", label="tub")
        page.select_option("#to", label="lung")
        expect(page.locator("#reason")).to_contain_text("tub -> either <- lung is open")
        state(page, "lung = yes").click()
        state(page, "either = no").click()
        expect(page.locator("#message")).to_contain_text(
            "lung=yes and either=no cannot hold together"
        )
        page.go_back()
        expect(page.locator("#message")).to_be_hidden()
        page.click("#clear")
        expect(state(page, "lung = yes")).to_contain_text("5.5%")


def test_it_works_by_keyboard_and_a_drag_sets_nothing(page):
    with serving(ss.examples.z18()) as server:
        page.goto(server.url)
        expect(state(page, "x2 = 0")).to_contain_text("50.0%")
        page.keyboard.type("/x1\n")
        expect(page.locator("#tables")).to_contain_text("potential")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(state(page, "x2 = 0")).to_contain_text("33.3%")
        before = state(page, "x2 = 0").bounding_box()
        state(page, "x2 = 0").hover()
        page.mouse.down()
        page.mouse.move(before["x"] + 200, before["y"] + 50, steps=9)
        page.mouse.up()
        page.keyboard.press("+")
        after = state(page, "x2 = 0").bounding_box()
        assert (after["y"] != before["y"], after["width"] > before["width"]) == (True, True)
        assert page.url.endswith("?x1=0")


def test_names_stay_text_on_the_page_and_in_its_export(page):
    with serving(hostile()) as server:
        page.goto(server.url)
        page.locator("[data-state='0.1']").click()
        page.reload()
        expect(page.locator("#findings")).to_contain_text(f"{HOSTILE[0]} = {HOSTILE[1]}")
        expect(page.locator("h1")).to_have_text("<b>model</b>")
        with page.expect_download() as download:
            page.click("#export")
        svg = Path(download.value.path()).read_text("utf-8")
        assert HOSTILE[0] in [each.text for each in parts(svg, "text")] and not parts(svg, "script")
