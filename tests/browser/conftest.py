"""A real browser, which reaches nothing but this machine."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.conftest import metrics, shared_metrics  # noqa: F401
from tests.serve.conftest import guard, images  # noqa: F401

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(f"needs one of these on PATH: {', '.join(BROWSERS)}")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """A test fails if its page has asked for anything from elsewhere."""
    page, outside = browser.new_page(), []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), refuse)
    page.set_default_timeout(60_000)
    yield page
    page.close()
    assert not outside
