from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.training.report.browsing import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a report, and afterwards holds it to having had no error and having fetched nothing."""
    pages, trouble = [], []

    def visit(path, series="", **device):
        pages.append(page := browser.new_page(offline=True, **device or {"viewport": {"width": 1500, "height": 1000}}))
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        page.goto(f"{path.as_uri()}#{quote(series)}")
        expect(page.locator("#range")).to_contain_text("UTC")
        return page

    yield visit
    for page in pages:
        page.close()
    assert not trouble
