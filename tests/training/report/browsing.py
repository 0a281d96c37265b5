"""A real browser, for the report and the console."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.shell import system_program

LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = system_program("chromium", "chromium-browser", "google-chrome")
        yield playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])


def aside(work, *arguments):
    """Playwright has this thread's event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work, *arguments).result()


def chart_at(page, share, row=0):
    """The place of this share of the range in view."""
    canvas = page.locator("#chart canvas").nth(row)
    canvas.scroll_into_view_if_needed()
    strip = page.locator("#overview").bounding_box()
    return strip["x"] + share * strip["width"], canvas.bounding_box()["y"] + 40


def names_in_chart(page):
    return page.locator(".row-heading a").evaluate_all("links => links.map(each => each.title)")


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def touch(page, *fingers):
    """Each finger goes from one place to another."""
    session = page.context.new_cdp_session(page)
    for step in range(5):
        points = [{"x": x + (to - x) * step / 4, "y": y} for (x, y), (to, _) in fingers]
        session.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def terms(definitions):
    return dict(zip(*(definitions.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))


def assert_usable(page):
    """Axe finds nothing, and nothing is out of sight to the side."""
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
