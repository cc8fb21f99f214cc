"""One headless Chromium for all the tests of the page."""

import shutil
from pathlib import Path

import pytest

from harness.experiment.judging import publish
from harness.report.page import write_page
from harness.stats.comparison import Comparison
from tests.report.pages import DESKTOP


@pytest.fixture(scope="package")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open the page of a run, of a comparison or in a file. It must log no error and fetch nothing."""
    context, problems = browser.new_context(offline=True, viewport=DESKTOP), []
    context.set_default_timeout(30_000)

    def open_page(what, address="", size=DESKTOP):
        if isinstance(what, Comparison):
            write_page(what, what := Path("page.html"))
        elif what.is_dir():
            publish(what)
            what /= "report.html"
        page, file = context.new_page(), what.absolute().as_uri()
        page.set_viewport_size(size)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(file) or problems.append(request.url))
        page.goto(file + address)
        page.wait_for_selector("#case > *")
        return page

    yield open_page
    context.close()
    assert problems == []
