"""The demo in headless Chromium, which must be on the PATH."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image

from filmcam_hf import Key

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PATIENCE = 120_000  # milliseconds
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])


@pytest.fixture
def page(site, browser):
    outside = []
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda to: (outside.append(to.request.url), to.abort()))
        page.goto(site.address)
        expect(page.locator("#key input")).to_have_value(re.compile("^filmcam-key-"))
        yield page
    assert outside == []


def verdict(page, name):
    return page.locator(f"#{name}-verdict textarea")


def upload(page, name, path):
    page.locator(f"#{name}-input input[type=file]").set_input_files(path)
    expect(page.locator(f"#{name}-input img[src$='{path.name}']")).to_be_visible()


def download(page, name, path):
    with page.expect_download() as started:
        page.locator(f"#{name}-file a[download]").click()
    started.value.save_as(path)
    return Image.open(path)


def press(page, label, role="button"):
    page.get_by_role(role, name=label, exact=True).click()


def test_mark_download_decode_wrong_key_and_remove(page, picture, marker, tmp_path):
    payload, secret = "<img src=x onerror=window.hit=1>", page.locator("#key input").input_value()
    upload(page, "mark", picture)
    page.get_by_label("Payload").fill(payload)
    press(page, "Mark the picture")
    assert marker.decode(download(page, "mark", tmp_path / "saved.png"), Key.parse(secret)).text == payload

    press(page, "Decode", "tab")
    page.locator("#decode-input").get_by_label("Remove Image").click()
    upload(page, "decode", tmp_path / "saved.png")
    press(page, "Look for the mark")
    expect(verdict(page, "decode")).to_have_value(f'Marked. Payload: "{payload}"')
    assert page.locator("img[src=x]").count() == 0 and page.evaluate("window.hit") is None

    page.locator("#key input").fill("half a key")
    press(page, "Look for the mark")
    expect(page.get_by_text("not a whole key")).to_be_visible()
    expect(verdict(page, "decode")).to_have_value("")

    press(page, "New key")
    expect(page.locator("#key input")).to_have_value(re.compile("^filmcam-key-"))
    press(page, "Look for the mark")
    expect(verdict(page, "decode")).to_have_value("Not marked: no mark found.")

    page.locator("#key input").fill(secret)
    press(page, "Remove", "tab")
    press(page, "Remove the mark")  # of the picture that the first tab handed on
    restored = download(page, "remove", tmp_path / "restored.png")
    assert np.mean(np.asarray(restored) == np.asarray(Image.open(picture))) > 0.95


def test_an_example_works_on_the_first_click_of_each_tab_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    secret = page.locator("#key input").input_value()
    for number, (tab, name, said) in enumerate(
        [
            ("Try to break it", "edit", "order 1842.*\nFound turned by"),
            ("Remove", "remove", "^Removed"),
            ("Decode", "decode", "order 1842"),
            ("Mark", "mark", "order 1842"),
        ]
    ):
        press(page, tab, "tab")
        page.locator(f"#{name}-examples button").nth(number % 3).click()
        expect(verdict(page, name)).to_have_value(re.compile(said))
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#key input").input_value() == secret
    page.set_viewport_size({"width": 280, "height": 800})  # the verdict wraps anew, and its box must grow
    assert verdict(page, "mark").evaluate("box => box.scrollHeight - box.clientHeight") <= 1
