"""Muted points raise nothing and teach nothing, and what is still wrong afterwards is told then."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from detectors.answers.given import WEEKDAYS, Mute
from detectors.answers.mutes import Mutes
from detectors.core.durations import DAY, HOUR, MINUTE, parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.points import Series
from detectors.core.rules import Policy, Rule, glob
from detectors.core.timestamps import from_datetime, to_datetime
from detectors.core.verdicts import Change, Reason, Status
from detectors.engine import Engine
from tests.detectors.answers.episodes import alerts, judged, mute, one_series
from tests.support.groups import Plain, at, pods
from tests.support.problems import pages, time_of
from training.fitting import fit
from training.replay import replay


def is_muted(mute, name, time):
    """The plain way, a date at a time."""
    start, end = mute.span
    if not (glob(mute.match)(name) and start <= time < end):
        return False
    if not mute.every:
        return True
    first, now = (
        each.astimezone(ZoneInfo(mute.timezone)).replace(tzinfo=None) for each in (mute.start, to_datetime(time))
    )
    into = (now - first) % timedelta(milliseconds=parse_duration(mute.every))
    return into < timedelta(milliseconds=parse_duration(mute.length)) and WEEKDAYS[(now - into).weekday()] in (
        mute.on or WEEKDAYS
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_index_agrees_with_the_plain_way_while_mutes_and_names_change(seed):
    random, start = np.random.default_rng(seed), from_datetime(datetime(2026, 3, 20, tzinfo=UTC))

    def some_mute():
        every = random.choice([None, "1d", "1w", "7h"])
        return Mute(
            str(random.choice(["*", "a*", "*1*", "?2*", "b3x", "*x", "c*4*"])),
            to_datetime(start + int(random.integers(10 * DAY))),
            f"{random.integers(1, 400)}m",
            every,
            tuple(random.choice(WEEKDAYS, 3).tolist()) if every in ("1d", "7h") and random.random() < 0.5 else (),
            str(random.choice(["UTC", "Europe/Berlin", "Asia/Kolkata"])),
            to_datetime(start + int(random.integers(30 * DAY))) if random.random() < 0.3 else None,
        )

    def some_name():
        return f"{random.choice(list('abc'))}{random.integers(5)}{random.choice(['', 'x'])}"

    names, mutes, muted = [], [], 0
    index = Mutes(names)
    for _ in range(30):
        mutes = [each for each in mutes if random.random() < 0.8] + [some_mute() for _ in range(random.integers(3))]
        index.set(mutes)
        names.append(some_name())
        names[changed := random.integers(len(names))] = some_name()
        index.rename(np.array([len(names) - 1, changed], np.int32))
        rows, times = random.integers(len(names), size=100), start + random.integers(20 * DAY, size=100)
        expected = [
            any(is_muted(each, names[row], int(time)) for each in mutes) for row, time in zip(rows, times, strict=True)
        ]
        assert index.cover(rows, times).tolist() == expected
        muted += sum(expected)
    assert muted > 30


def test_a_recurring_mute_keeps_its_hour_when_the_clocks_change():
    berlin, index = ZoneInfo("Europe/Berlin"), Mutes(["cpu"])
    index.set([Mute("*", datetime(2026, 3, 27, 4, tzinfo=berlin), "1h", "1d", timezone="Europe/Berlin")])
    times = np.array([from_datetime(datetime(2026, 3, 30, hour, 30, tzinfo=berlin)) for hour in (3, 4, 5)])
    assert index.cover(np.zeros(3, np.int32), times).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"match": ""}, "needs a glob"),
        ({"length": "0s"}, "longer than zero"),
        ({"length": "99999999999999w"}, "at most a year"),
        ({"length": "soon"}, "not a duration"),
        ({"every": "1h"}, "longer interval"),
        ({"on": ("mon",)}, "only a recurring"),
        ({"start": datetime(2026, 1, 1)}, "with a time zone"),
        ({"every": "1d", "on": ("Monday",)}, "among mon"),
        ({"timezone": "Mars"}, "unknown time zone"),
    ],
)
def test_a_mute_that_makes_no_sense_is_refused(fields, cause):
    with pytest.raises(OutvoteError, match=cause):
        Mute(**{"match": "*", "start": to_datetime(0), "length": "2h"} | fields)


def test_what_happens_during_a_mute_changes_nothing_after_it():
    calm, wild = one_series(900), one_series(900)
    wild.values[100:500] = 5000 * np.random.default_rng(1).random(400)
    for series in calm, wild:
        series.values[600] += 15
    first, second = (judged(each, mute("c*", 100, 400)) for each in (calm, wild))
    assert set(second.status[100:500]) == {Status.MUTED}
    assert second.score[500:].tolist() == first.score[500:].tolist()
    assert alerts(second) == [600]


def test_a_mute_resolves_an_open_incident_and_what_is_still_wrong_opens_another():
    series = one_series(200)
    series.values[50:] += 40
    verdicts = judged(series, mute("cpu", 60, 30))
    assert alerts(verdicts) == [50, 90]
    assert (verdicts.change[60], verdicts.reason[60]) == (Change.RESOLVED, Reason.MUTED)


def test_a_counter_has_no_spike_from_what_it_counted_during_a_mute():
    series = one_series(2400)
    series.values[2100:2150] *= 50
    counter = Series("requests_total", series.times, series.values.cumsum())
    model, live = fit(counter[:2000]), counter[2000:]
    assert alerts(replay(live, model, Policy()))[0] == 100
    assert alerts(replay(live, model, Policy(), answers=[mute("*", 2100, 50)])) == []


def test_a_row_that_changes_hands_loses_its_mute():
    engine = Engine()
    engine.answers.set([mute("old", 0, 10)])
    rows, point = engine.rows(["old"]), (np.array([at(1)]), np.ones(1))
    assert engine.process(rows, *point).status[0] == Status.MUTED
    engine.forget(rows)
    assert engine.rows(["new"]) == rows
    assert engine.process(rows, *point).status[0] == Status.WARMING


@pytest.fixture
def shop():
    return Plain(pods(["cart", "checkout"], 4), 160)


def break_checkout(shop, first, last, change):
    shop.values[first:last, shop.where("checkout-1")] += change


@pytest.mark.parametrize("change", [200, np.nan], ids=["an outage", "a dead pod"])
class TestProblems:
    def test_trouble_within_a_mute_raises_nothing(self, shop, change):
        break_checkout(shop, 40, 70, change)
        assert len(pages(shop.problems())) == 1
        assert shop.problems(answers=[mute("*checkout*", 40, 30)]) == []

    def test_what_is_still_wrong_pages_when_the_mute_ends(self, shop, change):
        break_checkout(shop, 40, 160, change)
        [page] = pages(shop.problems(answers=[mute("*checkout*", 40, 60)]))
        assert at(100) <= time_of(page) <= at(102)

    def test_a_mute_resolves_an_open_page_at_once_and_for_good(self, shop, change):
        break_checkout(shop, 40, 70, change)
        events = shop.problems(answers=[mute("*checkout*", 60, 15)])
        assert len({event.problem for event in events}) == 1
        assert events[-1].reason == "muted" and at(60) <= time_of(events[-1]) <= at(61)

    def test_a_mute_of_other_series_changes_nothing(self, shop, change):
        break_checkout(shop, 40, 70, change)
        assert len(pages(shop.problems(answers=[mute("*cart*", 30, 60)]))) == 1


def test_a_rollout_during_a_mute_leaves_no_dead_pods_behind():
    old = pods(["cart", "checkout"], 3)
    shop = Plain(old + [name.replace("cart-", "cart-new") for name in old if "cart" in name], 160)
    new = shop.where("cart-new")
    shop.values[50:, [each for each in shop.where("cart") if each not in new]] = shop.values[:50, new] = np.nan
    events = shop.problems(untrained=[shop.names[each] for each in new], answers=[mute("*cart*", 45, 40)])
    assert pages(events) == [] and not any(each.kind == "silent" for event in events for each in event.top)


def test_a_rule_sets_how_long_its_series_may_be_silent(shop):
    break_checkout(shop, 40, 160, np.nan)
    [usual], [patient] = (pages(shop.problems(*rules)) for rules in ([], [Rule("*checkout*", silent_after=30)]))
    assert time_of(usual) - at(40) < HOUR < 2 * HOUR + 20 * MINUTE < time_of(patient) - at(40)
    assert shop.problems(Rule("*checkout*", silent_after=0)) == []
