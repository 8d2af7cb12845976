"""Fixtures for the tests that open a report in a real browser."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def tab():
    """For one module only, since Playwright's event loop would stand in the way of Dask's."""
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.set_default_timeout(15_000)
        yield page


@pytest.fixture
def visit(tab):
    """Opens a report from its file. It may load nothing else, and log no error."""
    faults, requests = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def visit(path, address=""):
        if Path(path).name in tab.url:  # or else only the address would change
            tab.goto("about:blank")
        tab.set_viewport_size({"width": 1200, "height": 720})
        tab.emulate_media(media="screen")
        tab.goto(Path(path).absolute().as_uri() + address)
        tab.evaluate("typeof ready === 'object' && ready")
        return tab

    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
    assert all(url.startswith("file:") and ".html" in url for url in requests)


def text_of(page, selector):
    return plain(page.inner_text(selector))


def rows_of(page, selector):
    return list(map(plain, page.locator(f"{selector} tbody tr").all_inner_texts()))


def plain(text):
    return " ".join(text.split()).replace("\N{MINUS SIGN}", "-")


CUT_OFF = """[...document.querySelectorAll("main *:not(option, .bar *)")].filter((element) => {
    const box = element.getBoundingClientRect();
    const scrolls = element.matches("td, th, li, ul, code, section") && (
        element.scrollWidth > element.clientWidth + 1
        || element.scrollHeight > element.clientHeight + 1);
    const sticksOut = box.left < 0 || box.right > innerWidth;
    return element.checkVisibility() && box.width && (sticksOut || scrolls);
}).map((element) => element.outerHTML.slice(0, 80))"""


def assert_nothing_is_cut_off(page):
    page.click("summary")
    for width, media in [(1200, "screen"), (870, "screen"), (360, "screen"), (700, "print")]:
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(media=media)
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.evaluate(CUT_OFF) == [], (width, media)
