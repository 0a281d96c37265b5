"""Which series make one problem, when it pages, and how it ends."""

import msgspec
import numpy as np
import pytest

from detectors.core.durations import DAY
from detectors.core.events import incident_id
from detectors.core.rules import Paging, Rule, Rules
from tests.support.groups import Plain, at, pods
from tests.support.problems import pages, problems_in, time_of

SERVICES = "cart", "checkout", "search"
PER_DAY = 288


@pytest.fixture
def shop():
    return Plain(pods(SERVICES, 8))


def test_an_outage_of_a_service_is_one_page_with_the_labels_that_its_series_share(shop):
    shop.values[30:40, shop.where("latency", "checkout")] *= 6
    *_, opened, resolved = events = shop.problems()
    assert len({event.problem for event in events}) == 1 and len(events) <= 3
    assert (pages(events), time_of(opened)) == ([opened], at(31))
    assert opened.title.startswith("latency is ") and opened.title.endswith("the usual on 8 of 8 pods of checkout")
    assert (opened.labels, opened.started) == ({"env": "prod", "service": "checkout"}, "2025-01-01T02:30:00Z")
    assert (opened.series_count, opened.group_count, len(opened.top)) == (8, 8, 8)
    assert opened.top[0].value / opened.top[0].expected == pytest.approx(6, rel=0.1)
    assert (resolved.problem, resolved.event, resolved.reason) == (opened.problem, "resolved", "recovered")


def test_a_problem_never_has_the_id_of_an_incident_that_opens_with_it(shop):
    shop.values[30:40, shop.where("latency", "checkout")] *= 6
    opened = shop.problems()[0]
    assert opened.problem != incident_id(opened.top[0].series, time_of(opened))


def test_unrelated_outages_at_one_time_stay_apart(shop):
    shop.values[30:40, shop.where("latency", "checkout")] += 100
    shop.values[30:40, shop.where('"cart-1"')] += 100
    shop.values[30:40, shop.where('"search-2"')] += 100
    assert sorted((page.group_count, page.series_count) for page in pages(shop.problems())) == [(1, 5), (1, 5), (8, 8)]


@pytest.mark.parametrize("later", [0, 6, 12])
def test_outages_of_most_of_a_small_fleet_stay_apart(later):
    shop = Plain(pods(SERVICES, 6))
    shop.values[30:70, shop.where("latency", "checkout")] += 100
    shop.values[30 + later : 60, shop.where("memory", "search")] += 100
    assert sorted(page.labels["service"] for page in pages(shop.problems())) == ["checkout", "search"]


def test_a_wide_problem_neither_swallows_a_later_one_nor_takes_in_healthy_series():
    shop = Plain(pods(["checkout"], 12) + pods(["db", "mail"], 1))
    shop.values[30:70, shop.where("latency", "checkout")] += 100
    shop.values[42:60, shop.where('"db"')] += 100
    events = shop.problems()
    assert sorted(event.series_count for event in events if event.reason and event.severity == "page") == [5, 12]


def test_pods_that_fail_within_a_step_of_each_other_are_one_page(shop):
    shop.times += np.arange(len(shop.names)) // 5 * 11_000  # each pod is scraped at its own moment
    shop.values[30:40, shop.where("checkout")] += 100
    events = shop.problems()
    (page,) = pages(events)
    assert [event for event in events if event.problem == page.problem][-1].series_count == 40


@pytest.mark.parametrize("names", [pods([f"service{n}" for n in range(30)], 2), [f"plain.{n}" for n in range(300)]])
def test_a_storm_is_one_problem_of_bounded_size(names):
    everything = Plain(names, 60)
    everything.values[30:40] += 100
    events = everything.problems()
    assert len(pages(events)) == 1 and len(events) <= 4
    assert events[-1].series_count == len(names)
    assert max(len(msgspec.json.encode(event)) for event in events) < 3000


def test_an_outage_pages_however_many_came_before():
    shop = Plain(pods(SERVICES, 2), 8 * 61)
    for start in range(30, 8 * 61, 61):
        shop.values[start : start + 6, shop.where('"cart-1"')] += 100
    assert len(pages(shop.problems())) == 8


def test_two_outages_a_day_apart_do_not_hush_later_ones():
    shop = Plain(pods(SERVICES, 2), 800)
    for start in 20, 20 + PER_DAY, 480, 750:
        shop.values[start : start + 24, shop.where('"cart-1"')] += 100
    assert len(pages(shop.problems())) == 4


def test_a_lasting_shift_ends_as_the_new_normal_and_going_back_pages_nobody():
    shop = Plain(pods(SERVICES, 2), 700)
    shop.values[30:500, shop.where('"cart-1"')] += 100
    events = shop.problems()
    (page,) = pages(events)
    assert [event.reason for event in events if event.problem == page.problem][-1] == "new_normal"


def test_a_dead_host_stays_one_open_problem_until_it_is_back(shop):
    shop.values[20:80, shop.where('"cart-1"')] = np.nan
    opened, resolved = shop.problems()
    assert (opened.severity, opened.title) == ("page", "cart-1 stopped sending (5 series)")
    assert (opened.top[0].kind, opened.top[0].value) == ("silent", None)
    assert (resolved.reason, time_of(resolved)) == ("recovered", at(88))
    assert shop.problems(paging=Paging(silent_after=0)) == []


def test_a_host_that_dies_and_comes_back_with_a_jolt_is_one_page(shop):
    host = shop.where('"cart-1"')
    shop.values[20:60, host] = np.nan
    shop.values[60:64, host] += 60
    assert len(pages(shop.problems())) == 1


@pytest.mark.parametrize("fault", [np.nan, 500])
def test_a_rolling_outage_stops_paging_once_its_service_shows(fault):
    shop = Plain(pods(SERVICES, 6))
    for number in range(6):
        shop.values[20 + 3 * number : None if np.isnan(fault) else 23 + 3 * number, shop.where(f"cart-{number}")] = (
            fault
        )
    events = shop.problems()
    assert len(pages(events)) == 2 and events[-1].group_count >= 3 and events[-1].labels["service"] == "cart"


def test_a_problem_that_has_paged_tells_when_its_host_dies(shop):
    shop.values[20:, 0] += 100
    shop.values[50:, shop.where('"cart-0"')] = np.nan
    assert shop.problems()[-1].title == "cart-0 stopped sending (5 series)"


def test_new_pods_do_not_page_while_they_learn_their_day_but_do_when_they_fail():
    new = [name.replace("cart-", "new-") for name in pods(["cart"], 30)]
    shop = Plain(pods(["cart"], 30) + new, 3 * PER_DAY)
    shop.values[20:, shop.where('"cart-')] = shop.values[:21, shop.where('"new-')] = np.nan
    assert pages(shop.problems(untrained=new)) == []
    shop.values[80:90, shop.where("latency", '"new-')] *= 10
    assert [time_of(page) for page in pages(shop.problems(untrained=new))] == [at(81)]


def test_a_gap_in_all_the_input_is_no_silence(shop):
    shop.times += np.arange(len(shop.names)) // 5 * 11_000
    shop.values[20:60] = np.nan
    assert pages(shop.problems()) == []


def test_one_silent_series_is_a_notice(shop):
    shop.values[20:, shop.where("cpu", '"cart-1"')] = np.nan
    assert [(event.severity, event.title) for event in shop.problems()] == [("notice", "cpu stopped sending on cart-1")]


def test_a_pod_that_dies_during_a_rollout_is_the_only_one_to_page():
    new = [name.replace("cart-", "new-") for name in pods(["cart"], 7)]
    shop = Plain(pods(SERVICES, 8) + new)
    shop.values[20:, shop.where('"cart-')] = shop.values[:21, shop.where('"new-')] = np.nan
    (page,) = pages(shop.problems(untrained=new))
    assert page.series_count == 5 and page.top[0].kind == "silent"


def test_one_point_pages_a_lone_server_and_no_fleet(shop):
    lone = Plain(pods(["cart"], 1))
    for each in shop, lone:
        each.values[30, each.where('"cart-0"')] += 100
    assert [time_of(page) for page in pages(lone.problems())] == [at(30)]
    assert pages(shop.problems()) == []


def test_a_burst_at_one_time_each_day_stops_paging_unless_it_gets_worse():
    lone = Plain(pods(["cart"], 1), 6 * PER_DAY)
    lone.values[30 : 5 * PER_DAY : PER_DAY] += 25
    lone.values[30 + 5 * PER_DAY] += 250
    days = [(time_of(page) - at(30)) / DAY for page in pages(lone.problems())]
    assert days[0] == 0 and days[-1] == 5 and not {2, 3, 4} & set(days)


def test_a_fleet_that_is_often_in_trouble_raises_its_bar_and_still_pages_for_a_wide_outage():
    """Without the fleet's own past, each of these episodes would page."""
    shop, random = Plain(pods(SERVICES, 12), 7 * PER_DAY), np.random.default_rng(0)
    episodes = range(10, 6 * PER_DAY, 24)
    for start, series in zip(episodes, random.permutation(len(shop.names)), strict=False):
        shop.values[start : start + random.integers(9, 13), series] += 40
    shop.values[-40:-30, shop.where("checkout")] += 100
    times = np.array([time_of(page) for page in pages(shop.problems())])
    assert np.count_nonzero(times < at(PER_DAY)) >= 8
    assert np.count_nonzero((times > at(3 * PER_DAY)) & (times < at(6 * PER_DAY))) <= 1
    assert times[-1] == at(7 * PER_DAY - 39)


def test_a_longer_budget_asks_for_more_evidence(shop):
    shop.values[30:60, 0] += 40
    first = [time_of(pages(shop.problems(paging=Paging(days * DAY)))[0]) for days in (0.01, 700)]
    assert first[0] < first[1]


def test_a_young_fleet_pages_only_on_overwhelming_evidence():
    def paged(*parts):
        young = Plain(pods(SERVICES, 8), 200)
        young.times = at(0) + (young.times - at(0)) // 60  # five seconds apart
        young.values = 50 + np.random.default_rng(0).normal(size=young.values.shape)
        young.values[150:170, young.where(*parts)] += 100
        events = problems_in(young.points())
        assert events
        return len(pages(events))

    assert (paged('"cart-1"'), paged("env")) == (0, 1)


def test_severity_always_or_never_pages(shop):
    shop.values[30, shop.where("errors", '"cart-1"')] += 30
    shop.values[60:70, shop.where("checkout")] += 100
    events = shop.problems(Rule("errors*cart*", severity="page"), Rule("*checkout*", severity="notice"))
    assert [(time_of(page), page.series_count) for page in pages(events)] == [(at(30), 1)]
    assert [event.severity for event in events if event.labels["service"] == "checkout"] == ["notice", "notice"]


def test_a_hard_limit_pages_after_its_duration_whatever_was_learned(shop):
    shop.values[10:12, 0] = shop.values[70:, 0] = 70.5  # the second is what the daily wave expects
    rule = Rule(shop.names[0], above=70.2, for_="15m")
    (page,) = pages(shop.problems(rule))
    assert page.title == "latency is 70.5, above its limit of 70.2 on cart-0"
    assert at(60) < time_of(page) <= at(73)
    cold = problems_in(shop.points(), rules=Rules([Rule(shop.names[0], below=60)]))
    assert time_of(pages(cold)[0]) == at(0)


@pytest.mark.parametrize(
    "rule", [Rule(direction="down"), Rule(min_absolute=200), Rule(for_="2h")], ids=["direction", "size", "for"]
)
def test_what_a_rule_passes_over_is_no_evidence(rule, shop):
    shop.values[30:40, shop.where("checkout")] += 100
    assert shop.problems(rule) == []


@pytest.mark.parametrize(
    ("rules", "groups"),
    [
        ([], 8),
        ([Rule(group_by=("service", "env"))], 1),
        ([Rule("*checkout*", group="till"), Rule(group_by=("pod",))], 1),
    ],
)
def test_rules_choose_the_groups(rules, groups, shop):
    shop.values[30:40, shop.where("checkout")] += 100
    assert [(page.group_count, page.series_count) for page in pages(shop.problems(*rules))] == [(groups, 40)]


def test_a_title_is_one_short_line_whatever_the_names():
    shop = Plain([name.replace("cart-0", "a\\nb" * 300) for name in pods(SERVICES, 2)])
    shop.values[30:40, :5] += 100
    (page,) = pages(shop.problems())
    assert len(page.title) < 200 and page.title.isprintable()
    assert page.labels["pod"] == "a\nb" * 300
