"""The report, used in a real browser."""

from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from detectors.core.errors import OutvoteError
from detectors.core.rules import Rules
from tests.support.backtests import SPIKE, labelled_backtest, points_of
from tests.training.report.browsing import chart_at, drag, terms
from training.evaluation.backtest import Backtest
from training.evaluation.metrics import evaluate
from training.report import page as page_module
from training.report import write_report

pytestmark = pytest.mark.servers
HOSTILE = [
    "<script>document.title='run'</script>",
    '</script><img src=x onerror="document.title=1"><!--',
    "=1+1",
    "$report ${script} &lt; %41 #a\u2028b",
    'cpu{host="wéb 1",path="C:\\\\"}',
]
WHOLE_RANGE = "2026-01-08 00:00 to 2026-01-14 23:55 UTC"


@pytest.fixture(scope="module")
def backtest():
    return labelled_backtest(HOSTILE)


@pytest.fixture(scope="module")
def report(backtest, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(backtest, path, evaluate(backtest))
    return path


def online_report(folder, names, values):
    write_report(Backtest.run(points_of(names, values), [], Rules()), folder / "report.html")
    return folder / "report.html"


def pixels(page, colour):
    """How many of the chart's pixels have one of the style sheet's opaque colours."""
    return page.locator("#plot").evaluate(
        """(canvas, colour) => {
            canvas.style.color = `var(--${colour})`;
            const wanted = getComputedStyle(canvas).color.match(/\\d+/g).map(Number);
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            let count = 0;
            for (let i = 0; i < data.length; i += 4) {
                count += wanted.every((part, j) => Math.abs(data[i + j] - part) < 9);
            }
            return count;
        }""",
        colour,
    )


def test_names_stay_text_and_each_can_be_linked_to(visit, report):
    page = visit(report)
    assert sorted(page.locator("#series .name").all_text_contents()) == sorted(HOSTILE)
    for button in page.locator("#series button").all():
        button.click()
        expect(page.locator("#name")).to_have_js_property("textContent", button.locator(".name").text_content())
        expect(button).to_have_attribute("aria-current", "true")
    shown = page.locator("#name").text_content()
    page.reload()
    expect(page.locator("#name")).to_have_js_property("textContent", shown)
    assert (page.title(), page.locator("img").count()) == ("Outvote report", 0)


def test_an_incident_leads_to_its_point_and_its_voters(visit, report, backtest):
    page = visit(report, HOSTILE[2])
    own = backtest.verdicts[backtest.points.series == 2]
    spike = np.flatnonzero(own.value == SPIKE)[0]
    codes, texts = own.voters()

    page.get_by_role("button", name="2026-01-10 00:00").click()
    expect(page.locator("#range")).not_to_have_text(WHOLE_RANGE)
    start, end = map(datetime.fromisoformat, page.locator("#range").inner_text().removesuffix(" UTC").split(" to "))
    page.mouse.move(*chart_at(page, (datetime(2026, 1, 10) - start) / (end - start)))

    told = terms(page.locator("#tooltip"))
    assert (told["Time"], told["Value"], told["Label"]) == ("2026-01-10 00:00 UTC", "400", "caught")
    assert told["Votes"].split(", ") == texts[codes[spike]].split("+")
    assert float(told["Expected"].split()[0]) == pytest.approx(own.expected[spike], abs=1)
    assert float(told["Trend"]) == pytest.approx(100, abs=3)
    assert all(pixels(page, colour) > 20 for colour in ("value", "anomaly", "label-edge", "part"))


def test_the_chart_zooms_and_moves_by_mouse_and_by_key(visit, report):
    page = visit(report, HOSTILE[2])
    shown = page.locator("#range")
    expect(shown).to_have_text(WHOLE_RANGE)

    drag(page, chart_at(page, 1.5 / 7), chart_at(page, 2.5 / 7))
    expect(shown).to_contain_text("2026-01-09 1")
    expect(shown).to_contain_text("to 2026-01-10 1")
    for _ in range(4):
        page.keyboard.press("Shift+ArrowRight")
    expect(shown).to_contain_text("to 2026-01-11 1")
    page.locator("#overview").click(position={"x": 2, "y": 10})
    expect(shown).to_contain_text("2026-01-08 00:00 to 2026-01-08 2")

    page.mouse.dblclick(*chart_at(page, 0.5))
    expect(shown).to_have_text(WHOLE_RANGE)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Control")
    expect(shown).to_contain_text("to 2026-01-12 0")
    page.get_by_role("button", name="Show all").click()
    expect(shown).to_have_text(WHOLE_RANGE)


def test_the_model_and_the_evaluation_are_shown(visit, report, backtest):
    page = visit(report, HOSTILE[2])
    model, figures = backtest.models[HOSTILE[2]], evaluate(backtest)
    expect(page.locator("#model")).to_contain_text("1d (UTC)")
    for member in model.members:
        row = page.locator("#members tr", has=page.get_by_role("cell", name=member.name, exact=True)).inner_text()
        assert f"{member.weight:.2f}" in row and all(parameter in row for parameter in member.parameters)
    assert page.locator("#evaluation td:first-child").all_inner_texts() == list(figures.index)
    assert float(page.locator("#evaluation td").nth(1).inner_text()) == pytest.approx(
        figures.event_f1.iloc[0], abs=1e-3
    )
    expect(page.locator("#in-sample")).to_be_hidden()


def test_the_chart_is_redrawn_in_the_other_theme(visit, report):
    page = visit(report)
    light = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    page.locator("#theme").click()
    expect(page.locator("body")).not_to_have_css("background-color", light)
    assert pixels(page, "value") > 100


def test_the_chart_follows_the_window_down_to_no_width_at_all(visit, report):
    page = visit(report)
    for width in (1, 100, 600):
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("#plot")).to_have_js_property(
            "width", page.locator("#chart").evaluate("e => e.clientWidth")
        )
    assert pixels(page, "value") > 100


def test_a_thousand_series_are_searched_sorted_and_paged(visit, tmp_path):
    values = np.tile(np.random.default_rng(0).normal(size=400), (1000, 1))
    values[777, 380] = 1e4
    page = visit(online_report(tmp_path, [f"web{number}.cpu" for number in range(1000)], values))
    names = page.locator("#series .name")
    expect(page.locator(".row-heading a").first).to_have_text("web777.cpu")

    page.locator("#sort").select_option("name")
    assert names.all_inner_texts() == [f"web{number}.cpu" for number in range(200)]
    page.get_by_role("button", name="Show more (800 left)").click()
    expect(names).to_have_count(400)
    page.locator("#search").fill("CPU b99")
    expect(page.locator("#matches")).to_have_text("11 of 1,000 series")
    names.last.click()
    expect(page.locator("#name")).to_have_text("web999.cpu")
    expect(page.locator("#evaluation")).to_be_hidden()


def test_one_point_among_a_million_can_be_found(visit, tmp_path):
    values = np.random.default_rng(0).normal(size=(1, 1_000_000))
    values[0, 500_000] = 12345.678
    page = visit(online_report(tmp_path, ["long"], values))
    expect(page.locator("#facts")).not_to_contain_text("thinned")
    page.mouse.move(*chart_at(page, 0.5))
    expect(page.locator("#tooltip")).to_contain_text("12,345.678")


def test_past_its_limits_the_page_keeps_the_worst_and_says_so(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_POINTS", 600)
    monkeypatch.setattr(page_module, "MAX_SERIES", 2)
    values = np.tile(np.random.default_rng(0).normal(size=5000), (4, 1))
    values[3, 2500] = -999.5
    page = visit(online_report(tmp_path, "abcd", values), "d")
    expect(page.locator("#matches")).to_have_text("2 of 2 series with the top scores")
    expect(page.locator("#totals")).to_contain_text("4 series · 20,000 points")
    assert 200 <= int(page.locator("#facts").inner_text().split("thinned to ")[1].split()[0]) <= 300
    page.mouse.move(*chart_at(page, 0.5))
    expect(page.locator("#tooltip")).to_contain_text("-999.5")


@pytest.mark.parametrize("length", [1, 300])
def test_degenerate_series_are_drawn(visit, tmp_path, length):
    shapes = {"zero": [0], "missing": [np.nan], "gaps": [1, np.nan], "huge": [1e308, -1e308], "tiny": [5e-324, 0]}
    shapes["narrow"] = [1e15, 1e15 + 0.125]
    page = visit(online_report(tmp_path, shapes, np.array([np.resize(each, length) for each in shapes.values()])))
    for name in shapes:
        page.locator("#series").get_by_title(name, exact=True).click()
        expect(page.locator("#name")).to_have_text(name)
        page.mouse.move(*chart_at(page, 0.5))
        expect(page.locator("#tooltip")).to_contain_text("2026-01-01")


def test_a_path_that_cannot_be_written_is_explained(backtest, tmp_path):
    with pytest.raises(OutvoteError, match=r"cannot write the report to .*absent"):
        write_report(backtest, tmp_path / "absent" / "report.html")
