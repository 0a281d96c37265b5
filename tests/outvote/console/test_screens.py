"""The console in a real browser, over real Kafka, Redis and two workers."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from detectors.answers.given import Feedback, Mute
from detectors.core.rules import Rules
from detectors.model import Model
from outvote.local import WebConsole
from tests.support import fleet
from tests.support.deployment import Deployment, metric, produce, wait_for
from tests.support.groups import Plain, at, pods
from tests.training.report.browsing import (
    LAPTOP,
    PHONE,
    aside,
    assert_usable,
    chart_at,
    drag,
    names_in_chart,
    terms,
    touch,
)
from training.store.answers import AnswerStore
from training.store.registry import GroupRegistry

HOSTILE = 'x{host="</script><img src=x onerror=document.title=1>&amp;%41#?"}'
LATENCY = pods(["checkout"], 1)[0]
CHECKOUT = "on 4 of 4 pods of checkout"
FIRST_PART = 200  # steps


@pytest.fixture(scope="module")
def shop(tmp_path_factory, kafka, redis_url):
    plain = Plain([*pods(["cart", "checkout"], 4, ["latency", "cpu"]), HOSTILE], 230)
    plain.values[120:130, plain.where("latency", "checkout")] += 200
    plain.values[160:172, -1] += 300
    plain.values[220:, plain.where("cpu", "cart")] += 200
    points, directory = plain.points(), tmp_path_factory.mktemp("console")
    rules = [{"match": "latency*", "direction": "up"}]
    with Deployment(directory, kafka, redis_url, rules=rules, silent_after=0) as deployment:
        groups = GroupRegistry(deployment.redis, deployment.name)
        for model in [fleet.model(LATENCY), *plain.models(Rules())]:
            (deployment.registry if isinstance(model, Model) else groups).publish(model)
        workers = list(
            ThreadPoolExecutor(2).map(lambda each: each.start() or each, [deployment.worker(), deployment.worker()])
        )
        spelled = {
            key: each if isinstance(each, str) else json.dumps(each) for key, each in deployment.settings.items()
        }
        console = WebConsole(directory / "console", **spelled)
        deployment.callback(console.stop, signal.SIGKILL)
        console.start()
        wait_for(lambda: all(metric(each, "shards") * metric(each, "ready") == 2 for each in workers), "the rebalance")
        aside(deployment.send, points[points.times < at(FIRST_PART)])
        deployment.problems()
        yield SimpleNamespace(
            deployment=deployment,
            address=f"http://{console.address}",
            points=points,
            values=plain.values[:, plain.names.index(LATENCY)],
            answers=AnswerStore(deployment.redis, deployment.name),
        )


@pytest.fixture
def visit(shop, browser):
    """Afterwards it holds the page to having had no error, and having asked nobody else for anything."""
    pages, trouble = [], []

    def visit(path="/", **device):
        pages.append(page := browser.new_page(**device or LAPTOP))
        page.on("pageerror", trouble.append)
        page.on(
            "console", lambda said: said.type == "error" and "status of 40" not in said.text and trouble.append(said)
        )
        page.on("request", lambda request: request.url.startswith(shop.address) or trouble.append(request.url))
        page.goto(shop.address + path)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not trouble


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def series_page(name):
    return f"/series?{urlencode({'name': name})}"


def test_by_mouse_from_the_timeline_to_a_point_and_to_an_answer(visit, shop):
    page = visit()
    titles = page.locator("#resolved .title")
    expect(titles).to_have_count(2)
    assert_usable(page)
    page.locator("#resolved .chip", has_text="checkout").click()
    expect(titles).to_have_text([re.compile(CHECKOUT)])
    page.get_by_role("searchbox").fill("pod=checkout-")
    expect(page.get_by_text("No problem matches")).to_be_visible()
    page.get_by_role("searchbox").fill("")
    expect(titles).to_have_count(2)
    bar = page.locator(f".bar[title*='{CHECKOUT}']")
    box = bar.bounding_box()
    drag(page, (box["x"] - 30, box["y"]), (box["x"] + box["width"] + 30, box["y"]))
    expect(titles).to_have_count(1)
    expect(page).to_have_url(re.compile("from="))

    bar.click()
    expect(page.locator("h1")).to_contain_text(CHECKOUT)
    expect(page.locator(".course b")).to_have_text(
        ["First evidence", "Opened as a notice", "Paged", "Resolved: recovered"]
    )
    expect(page.locator("#chart canvas")).to_have_count(4)
    expect(page.locator("#range")).to_contain_text("2025-01-01 01:40 to")  # 100 steps before its start
    row = names_in_chart(page).index(LATENCY)
    page.mouse.click(*chart_at(page, 0, row))
    expect(page.locator("#explanation")).to_contain_text("No: it was part of no problem")
    assert float(terms(page.locator("#explanation"))["Value"]) == pytest.approx(shop.values[20], abs=0.1)
    assert_usable(page)

    page.get_by_role("button", name="False").click()
    page.get_by_label("Note").fill("<b>a drill</b>")
    assert_usable(page)
    confirm(page, "Give feedback")
    expect(page.locator(".banner.answer")).to_contain_text("on 4 series. Note: <b>a drill</b>")
    assert [(each.word, len(each.marks)) for each in shop.answers.answers()] == [("false", 4)]
    page.get_by_role("button", name="Mute").click()
    expect(page.get_by_role("dialog")).to_contain_text("It matches 4 series")
    page.get_by_label("For", exact=True).fill("soon")
    page.get_by_role("dialog").get_by_role("button", name="Mute").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("'soon' is not a duration")
    page.get_by_label("For", exact=True).fill("1m")
    page.get_by_label("Repeat").select_option("Weekends")
    confirm(page, "Mute")
    assert (shop.answers.answers()[1].length, shop.answers.answers()[1].on) == ("1m", ("sat", "sun"))

    page.get_by_role("link", name="Answers").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    assert_usable(page)
    page.get_by_role("button", name="End").click()
    confirm(page, "End it")
    expect(page.locator("tbody").first).to_contain_text("ended")
    for button, verb in ("Delete", "Delete it"), ("Take back", "Take back"):
        page.get_by_role("button", name=button).click()
        confirm(page, verb)
    expect(page.locator("tbody tr")).to_have_count(0)
    assert shop.answers.answers() == []


def test_by_keyboard_from_the_search_to_a_point_and_to_a_rollback(visit, shop):
    page = visit("/series", color_scheme="dark", **LAPTOP)

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            if target.evaluate("each => each === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"the keyboard does not reach {target}")

    expect(page.locator("tbody tr")).to_have_count(17)
    assert_usable(page)
    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type("LATENCY pod=checkout-0")
    expect(page.locator("tbody tr")).to_have_count(1)
    tab_to(page.get_by_role("link", name="checkout-0"))
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text(LATENCY)
    expect(page.locator("aside")).to_contain_text('direction"up"')
    expect(page.locator(".problems .title")).to_have_text([re.compile(CHECKOUT)])

    tab_to(page.locator("#chart"))
    for key in "Home", "n", "Enter":
        page.keyboard.press(key)
    assert float(terms(page.locator("#tooltip"))["Value"]) == pytest.approx(shop.values[120])
    expect(page.locator("#explanation")).to_contain_text(re.compile(f"Yes: it is .* times the usual.*{CHECKOUT}"))
    assert_usable(page)

    tab_to(page.get_by_role("button", name="Roll back to version 1"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("button", name="Use version 1"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Roll back to version 2")).to_be_visible()
    assert shop.deployment.registry.current([LATENCY]) == [1]


def test_by_touch_on_a_phone_with_a_name_that_stays_text(visit, shop):
    page = visit(**PHONE)
    expect(page.locator("#resolved .title")).to_have_count(2)
    assert_usable(page)
    page.locator(".title", has_text="onerror").tap()
    page.locator(".row-heading a").tap()
    expect(page.locator("#name")).to_have_js_property("textContent", HOSTILE)
    page.reload()
    expect(page.locator("#range")).to_contain_text("UTC")
    page.get_by_role("button", name="Show all").tap()
    expect(page.locator("#range")).to_contain_text("2025-01-01 00:00 to")
    whole = page.locator("#range").inner_text()
    touch(page, (chart_at(page, 0.7), chart_at(page, 0.4)), (chart_at(page, 0.85), chart_at(page, 0.95)))
    expect(page.locator("#range")).not_to_have_text(whole)
    expect(page).to_have_url(re.compile("from="))

    page.touchscreen.tap(*chart_at(page, 0.05))
    expect(page.locator("#explanation")).to_contain_text("Did it alert?")
    assert_usable(page)
    page.get_by_role("button", name="Close").tap()
    page.get_by_role("button", name="Missed, false or real").tap()
    confirm(page, "Give feedback")
    [given] = shop.answers.answers()
    assert (given.word, given.marks[0].series, given.marks[0].shape) == ("missed", HOSTILE, "high")
    shop.answers.delete(given.id, Feedback)
    assert (page.locator("img").count(), page.title().endswith(f"{HOSTILE} · Outvote")) == (0, True)


def test_health_names_the_workers_the_rejects_and_the_series_whose_points_are_skipped(visit, shop):
    late = shop.points[(shop.points.series == 0) & (shop.points.times == at(50))]
    aside(produce, shop.deployment.kafka, shop.deployment.topic, [{0: [b"<i>no JSON</i>", *fleet.messages(late)]}])
    page = visit("/health")
    expect(page.locator("td[data-label=State]")).to_have_text(["ready", "ready"])
    expect(page.locator("td[data-label=Shards]")).to_have_text(["2", "2"])
    expect(page.locator(".meters", has_text="trained")).to_have_text("trained17")
    expect(page.locator("td[data-label=Message]")).to_have_text("<i>no JSON</i>")
    expect(page.locator("tr", has_text="came after a later one")).to_contain_text(shop.points.names[0])
    assert_usable(page)

    page.get_by_role("link", name="API").click()
    page.get_by_text("/api/v1/timeline").click()
    expect(page.locator("details[open]")).to_contain_text("since")
    assert_usable(page)
    for path, heading in ("/problems/0123456789", "No such problem"), (series_page("absent"), "No such series"):
        page.goto(shop.address + path)
        expect(page.locator("h1")).to_have_text(heading)


def test_a_new_problem_shows_by_itself_and_a_mute_from_the_page_ends_it(visit, shop):
    page, points = visit(), shop.points
    expect(page.locator("h1")).to_have_text("Nothing is open")
    page.get_by_role("link", name=CHECKOUT).last.focus()
    aside(shop.deployment.send, points[(points.times >= at(FIRST_PART)) & (points.times < at(225))])
    expect(page.locator("#open .title")).to_have_text(re.compile("cpu is .* on 4 of 4 pods of cart"))
    expect(page).to_have_title("(1) Problems · Outvote")
    expect(page.locator("#open .sparkline")).to_be_visible()
    expect(page.locator(":focus")).to_contain_text(CHECKOUT)

    page.locator("#open .title").click()
    page.get_by_role("button", name="Mute").click()
    confirm(page, "Mute")
    steps = iter(range(225, 600))

    def ended():
        """The workers take a moment to hear of the mute."""
        times = np.full(len(points.names), at(next(steps)))
        last = points[points.times == points.times[-1]]
        aside(shop.deployment.send, type(points)(last.names, last.series, times, last.values))
        return "Resolved: muted" in page.locator(".course").inner_text()

    wait_for(ended, "the mute to end the problem")
    shop.answers.delete(shop.answers.answers()[0].id, Mute)
