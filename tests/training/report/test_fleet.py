"""The report of several series with problems and labels, by mouse, keyboard and touch."""

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from detectors.core.rules import Paging, Rules
from tests.support.groups import Plain, pods
from tests.training.report.browsing import LAPTOP, PHONE, assert_usable, chart_at, drag, names_in_chart, terms, touch
from training.evaluation.backtest import Backtest
from training.evaluation.metrics import SLACK_POINTS, evaluate
from training.evaluation.problems import correlate
from training.report import write_report

pytestmark = pytest.mark.servers
RAMP, EDGES = "queue depth", 'errors{host="a",zone="b"}'
WHOLE_RANGE = "2025-01-01 00:00 to 2025-01-03 01:55 UTC"


@pytest.fixture(scope="module")
def backtest():
    shop = Plain([*pods(["cart"], 4, ["latency", "cpu"]), RAMP, EDGES], 600)
    labels = np.zeros(shop.values.shape, bool)
    shop.values[100:110, shop.where("latency")] += 200
    labels[100:110, shop.where("latency")] = True
    shop.values[300:320, -2] += np.linspace(40, 480, 20)
    labels[300:320, -2] = True
    # Caught just after its label; missed, although its label lies within an incident; and one with no label.
    shop.values[50, -1] += 100
    labels[45 : 52 - SLACK_POINTS, -1] = True
    shop.values[200:215, -1] += 100
    labels[208:212, -1] = True
    shop.values[450, -1] += 100
    return Backtest.run(replace(shop.points(), labels=labels.ravel()), shop.models(Rules()), Rules())


@pytest.fixture(scope="module")
def report(backtest, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(backtest, path, evaluate(backtest))
    return path


def shown_range(page):
    return list(map(datetime.fromisoformat, page.locator("#range").inner_text().removesuffix(" UTC").split(" to ")))


def cells(row):
    return dict(row.locator("td").evaluate_all("cells => cells.map(each => [each.dataset.label, each.textContent])"))


def test_the_first_view_has_the_problems_and_a_problem_has_its_series_on_one_axis(visit, report, backtest):
    page, records = visit(report, **LAPTOP), correlate(backtest, Paging())[1]
    titles = sorted(each.latest.title for each in records if each.latest.reason != "merged")
    assert sorted(page.locator("#problems .title").all_inner_texts()) == titles
    assert page.locator("#chart canvas").count() == 8
    assert_usable(page)

    page.locator(".timeline .bar[title*='4 of 4 pods']").click()
    expect(page.locator("#name")).to_contain_text("on 4 of 4 pods of cart")
    assert sorted(names_in_chart(page)) == pods(["cart"], 4, ["latency"])
    expect(page.locator(".course")).to_contain_text("Paged")
    expect(page.locator("#groups tbody tr")).to_have_count(4)
    assert_usable(page)


def test_the_zoom_outlasts_a_change_of_series_and_is_in_the_link(visit, report):
    page = visit(report, RAMP)
    drag(page, chart_at(page, 0.4), chart_at(page, 0.6))
    expect(page).to_have_url(re.compile("&from="))
    zoomed = page.locator("#range").inner_text()
    assert zoomed != WHOLE_RANGE
    for button, name in (page.locator("#series").get_by_title(EDGES), EDGES), (page.locator("#everything"), "All"):
        button.click()
        expect(page.locator("#name")).to_contain_text(name)
        expect(page.locator("#range")).to_have_text(zoomed)
        page.reload()
        expect(page.locator("#range")).to_have_text(zoomed)


def test_a_link_finds_its_series_however_it_is_encoded_or_says_that_there_is_none(visit, report):
    page = visit(report)
    links = {"queue+depth": RAMP, EDGES: EDGES, "%71ueue%20depth": RAMP, "errors%7bzone=%22b%22,host=%22a%22%7d": EDGES}
    for link, name in (links | {"queue%2520depth": RAMP, "queue": "No such series"}).items():
        page.goto(f"{report.as_uri()}#{link}")
        expect(page.locator("#name")).to_have_text(name)
    for link in "%E0%A4%A", "&problem=0123":
        page.goto(f"{report.as_uri()}#{link}")
        expect(page.get_by_role("alert")).to_contain_text(link[-2:])
        expect(page.locator("#chart")).to_have_count(0)


def test_an_incidents_figures_are_those_of_its_worst_point_and_above_the_fold(visit, report, backtest):
    page = visit(report, RAMP, **LAPTOP)
    own = backtest.verdicts[backtest.points.series == backtest.points.names.index(RAMP)]
    worst, (codes, voters) = own.value.argmax(), own.voters()
    told = cells(row := page.locator("#incidents tbody tr").first)
    assert (float(told["Value"]), float(told["Expected"])) == pytest.approx(
        (own.value[worst], own.expected[worst]), abs=1
    )
    assert float(told["Score"]) == pytest.approx(own.score[worst], abs=0.011)
    assert told["Votes"].split(", ") == voters[codes[worst]].split("+")
    for each in row, page.locator(".chart .axis"), page.locator("#overview"):
        expect(each).to_be_in_viewport(ratio=1)


def test_misses_and_false_alerts_are_those_that_the_evaluation_counts(visit, report, backtest):
    page, figures = visit(report), evaluate(backtest).loc["ensemble"]
    listed = page.locator("#disagreements .badge").all_inner_texts()
    assert listed.count("missed") == figures.events - figures.caught == 1
    assert listed.count("false alert") == figures.false_alerts >= 2

    page.locator("#disagreements tr", has_text="missed").get_by_role("link").click()
    expect(page.locator("#name")).to_have_text(EDGES)
    judged = [cells(row)["Judged"] for row in page.locator("#incidents tbody tr").all()]
    assert judged == ["caught", "false", "false"]
    page.mouse.move(*chart_at(page, 0.5))
    assert terms(page.locator("#tooltip"))["Label"] == "missed"
    assert {"Caught label", "Missed label", "False alert"} <= set(page.locator(".legend li").all_inner_texts())


def test_the_keyboard_reads_points(visit, report, backtest):
    page = visit(report, EDGES, color_scheme="dark", **LAPTOP)
    values = backtest.points.values[backtest.points.series == backtest.points.names.index(EDGES)]
    page.locator("#chart").focus()
    for key, step in ("Home", 0), ("ArrowRight", 1), ("n", 50), ("ArrowLeft", 49), ("End", 599):
        page.keyboard.press(key)
        assert float(terms(page.locator("#tooltip"))["Value"]) == pytest.approx(values[step])
    expect(page.locator(".chart [role=status]")).to_contain_text(f"Value {values[599]:g}")
    for key in "+", "+", "Shift+ArrowLeft", "Shift+ArrowLeft", "ArrowRight":
        page.keyboard.press(key)
    assert terms(page.locator("#tooltip"))["Time"].startswith("2025-01-02 13:")  # the middle of the view
    assert_usable(page)


def test_on_a_phone_a_tap_reads_a_point_and_a_pinch_zooms_the_way_that_it_goes(visit, report):
    page = visit(report, RAMP, **PHONE)
    page.touchscreen.tap(*chart_at(page, 319.5 / 600))
    assert float(terms(page.locator("#tooltip"))["Value"]) > 300

    def length_after(*fingers):
        before = page.locator("#range").inner_text()
        touch(page, *((chart_at(page, start), chart_at(page, end)) for start, end in fingers))
        expect(page.locator("#range")).not_to_have_text(before)
        page.evaluate("new Promise(done => setTimeout(done, 50))")
        start, end = shown_range(page)
        return (end - start).total_seconds() / 3600

    assert length_after((0.4, 0.1), (0.6, 0.9)) == pytest.approx(50 / 4, rel=0.1)
    assert length_after((0.1, 0.3), (0.9, 0.7)) == pytest.approx(50 / 2, rel=0.1)
    start = shown_range(page)[0]
    assert length_after((0.7, 0.4)) == pytest.approx(50 / 2, rel=0.1)
    assert shown_range(page)[0] > start

    for label in "Value", "Expected":
        cell = page.locator(f"#incidents td[data-label={label}]").first
        cell.evaluate("cell => scrollTo(0, cell.getBoundingClientRect().top + scrollY - 300)")
        expect(cell).to_be_in_viewport(ratio=1)
    assert_usable(page)
