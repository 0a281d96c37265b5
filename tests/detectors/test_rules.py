"""What a rule changes, and how events explain themselves."""

import numpy as np
import pytest

from detectors.core.errors import OutvoteError
from detectors.core.events import events
from detectors.core.points import Series
from detectors.core.rules import Policy, Rule, Rules, glob
from detectors.core.verdicts import Kind, Status
from detectors.engine import Engine
from tests.support.shapes import PER_DAY, days, judge, traffic
from training.fitting import fit
from training.members import FIVE

HISTORY = 7 * PER_DAY
SMALL_SPIKE, DIP, LARGE_SPIKE = 2200, 2400, 2600


@pytest.fixture(scope="module")
def incidents():
    times = days(10)
    values = np.random.default_rng(0).normal(100, 1, len(times))
    values[[SMALL_SPIKE, DIP, LARGE_SPIKE]] += 15, -30, 60
    return times, values, HISTORY


@pytest.mark.parametrize(
    ("rule", "alerts"),
    [
        ({}, [SMALL_SPIKE, DIP, LARGE_SPIKE]),
        ({"direction": "up"}, [SMALL_SPIKE, LARGE_SPIKE]),
        ({"direction": "down"}, [DIP]),
        ({"min_absolute": 20}, [DIP, LARGE_SPIKE]),
        ({"min_relative": 0.5}, [LARGE_SPIKE]),
        *(({"vote": vote, "members": FIVE}, [SMALL_SPIKE, DIP, LARGE_SPIKE]) for vote in ("mean", "max")),
    ],
)
def test_a_rule_chooses_what_alerts(incidents, rule, alerts):
    assert judge(*incidents, **rule).alerts == alerts


@pytest.mark.parametrize("share", [0.2, 0.7, 1.0])
def test_the_share_vote_flags_just_the_points_for_which_that_share_says_yes(incidents, share):
    verdicts = judge(*incidents, members=FIVE, vote="share", share=share).verdicts
    assert verdicts.anomaly.any()
    assert verdicts.anomaly.tolist() == (np.bitwise_count(verdicts.votes) / len(FIVE) >= share).tolist()


def test_a_longer_budget_gives_fewer_false_alerts_and_each_is_kept():
    times = days(14 + 120)
    values = np.random.default_rng(0).standard_t(3, len(times))
    budgets = {"1d": 120, "7d": 17, "30d": 4}
    counts = [len(judge(times, values, 14 * PER_DAY, false_alert_every=budget).alerts) for budget in budgets]
    assert counts[0] > counts[1] > counts[2]
    assert all(np.array(counts) <= list(budgets.values()))


@pytest.mark.parametrize("history", [0, PER_DAY])
def test_the_type_can_be_stated(history):
    times, total = days(2), np.arange(2 * PER_DAY) * 600.0
    assert judge(times, total, history, type="gauge").verdicts.value[-1] == total[-1]
    assert judge(times, total // 60000, history, type="counter").verdicts.value[-200:].max() == pytest.approx(1 / 300)


@pytest.mark.parametrize(
    "rule", [{"direction": "up"}, {"direction": "down"}, {"min_absolute": 50}, {"min_relative": 1}]
)
def test_no_filter_on_deviations_silences_stuck(rule):
    times = days(8)
    values = np.random.default_rng(0).normal(100, 1, len(times))
    values[2100:] = values[2100]
    assert judge(times, values, HISTORY, **rule).kinds == [Kind.STUCK]


@pytest.mark.parametrize("members", [("iforest", "lof", "stuck"), ("knn", "zero", "stuck"), ("iforest",)])
def test_a_series_is_watched_before_the_members_that_it_names_are_fitted(members):
    times = days(4)
    values = np.random.default_rng(0).normal(100, 1, len(times))
    values[1000] *= 100
    assert judge(times, values, 0, members=members).alerts == [1000]


@pytest.mark.parametrize("history", [0, PER_DAY])
@pytest.mark.parametrize(("before", "after"), [("auto", "gauge"), ("counter", "gauge"), ("gauge", "counter")])
def test_a_changed_type_takes_effect_on_a_series_that_has_state(history, before, after):
    times, total = days(3), np.random.default_rng(0).poisson(300, 3 * PER_DAY).cumsum().astype(float)
    engine, refused = Engine(Rules([Rule(type=before)])), []
    if model := history and fit(Series("s_total", times[:history], total[:history]), Policy(type=before)):
        engine.install(model)
    rows = engine.rows(["s_total"]).repeat(PER_DAY)
    engine.process(rows, times[PER_DAY:-PER_DAY], total[PER_DAY:-PER_DAY])

    load = lambda wanted: [model] * len(wanted)  # noqa: E731
    engine = Engine.restore(engine.snapshot(), Rules([Rule(type=after)]), load, lambda _, error: refused.append(error))
    values = engine.process(rows, times[-PER_DAY:], total[-PER_DAY:]).value
    np.testing.assert_allclose(values, (total if after == "gauge" else np.diff(total) / 300)[-PER_DAY:])
    assert ["train it again" in str(error) for error in refused] == [True] * bool(history)


@pytest.mark.parametrize("history", [0, HISTORY])
@pytest.mark.parametrize("seed", range(3))
def test_the_band_agrees_with_the_decision(seed, history):
    times, random = days(20), np.random.default_rng(seed)
    values = traffic(times, random)
    values[random.choice(len(times), 30)] += random.choice([-1, 1], 30) * random.uniform(5, 50, 30)
    verdicts = judge(times, values, history).verdicts
    verdicts = verdicts[verdicts.status == Status.SCORED]
    spikes, dips = (verdicts[verdicts.anomaly & (verdicts.kind == kind)] for kind in (Kind.SPIKE, Kind.DIP))
    normal = verdicts[~verdicts.anomaly]
    assert min(len(spikes), len(dips)) >= 3
    assert (spikes.value > spikes.upper).all()
    assert (dips.value < dips.lower).all()
    assert ((normal.lower <= normal.value) & (normal.value <= normal.upper)).all()
    assert (verdicts.anomaly == (verdicts.score >= 1)).all()
    assert verdicts.votes[verdicts.anomaly].all()


def test_an_incident_opens_escalates_once_and_resolves_under_one_id():
    times = days(8)
    values = np.random.default_rng(0).normal(100, 1, len(times))
    values[2100:2106] += 12
    values[2106:2110] += 200
    verdicts = judge(times, values, HISTORY).verdicts
    told = events(verdicts, ["s"])
    assert [(event.event, event.kind) for event in told] == [
        (each, "spike") for each in ("opened", "escalated", "resolved")
    ]
    assert (len({event.incident for event in told}), len({event.id for event in told})) == (1, 3)
    assert (told[0].timestamp, told[0].value) == ("2026-01-12T07:00:00Z", values[2100])
    assert told[0].expected == pytest.approx(100, abs=0.5)
    assert len(events(verdicts, ["s"], every_point=True)) == verdicts.anomaly.sum() + 1


def test_each_field_comes_from_the_first_matching_rule_that_sets_it():
    rules = Rules([Rule("web*", direction="up"), Rule("*.cpu", direction="down", min_absolute=5)])
    assert rules.policy("web1.cpu") == Policy(direction="up", min_absolute=5)
    assert rules.policy("db.cpu") == Policy(direction="down", min_absolute=5)
    assert rules.policy("db.disk") == Policy()


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [
        ('cpu{*host="web?"*}', 'cpu{host="web1",mode="user"}', True),
        ("a[0].b", "a[0].b", True),
        ("a[0].b", "a0xb", False),
        ("*ab*b", "abab", True),
        ("*a" * 30 + "b", "a" * 1000, False),
    ],
)
def test_only_star_and_question_mark_are_special_in_a_glob(pattern, name, matches):
    assert bool(glob(pattern)(name)) == matches


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"timezone": "Mars/Olympus"}, "unknown time zone"),
        ({"false_alert_every": "weekly"}, "not a duration"),
        ({"share": 70}, "at most 1"),
        ({"min_absolute": -1}, "zero or more"),
    ],
)
def test_a_bad_rule_says_what_is_wrong(rule, message):
    with pytest.raises(OutvoteError, match=message):
        Rule(**rule)
