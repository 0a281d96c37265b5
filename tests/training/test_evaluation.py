from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from detectors.core.durations import MINUTE
from detectors.core.errors import OutvoteError
from detectors.core.rules import Rule, Rules
from tests.support.backtests import SPIKES, labelled_backtest
from training.evaluation.backtest import Backtest
from training.evaluation.metrics import ALERTS_PER_EVENT, SLACK_POINTS, EventCounts, count_events, evaluate


def counted(labels, alerts, first=0):
    flags = [np.array([mark != "." for mark in text]) for text in (labels, alerts)]
    return count_events(*flags, np.arange(len(labels)) * MINUTE, first)


@pytest.mark.parametrize(
    ("labels", "alerts", "expected"),
    [
        ("..###.......", "...!........", EventCounts(1, 1, 0, (MINUTE,))),
        ("..###.......", ".........!..", EventCounts(1, 1, 0, (7 * MINUTE,))),
        ("..###.......", ".!........!.", EventCounts(1, 0, 2)),
        ("..#####.....", "..!!!!!.....", EventCounts(1, 1, 3, (0,))),
        ("#.#.........", "...!........", EventCounts(2, 2, 0, (3 * MINUTE, MINUTE))),
        ("............", "!..........!", EventCounts(0, 0, 2)),
    ],
    ids=["inside", "in the slack", "early and late", "repeated", "two events", "no events"],
)
def test_events_are_caught_by_timely_alerts(labels, alerts, expected):
    assert counted(labels, alerts) == expected


def test_event_f1_balances_misses_and_false_alerts():
    assert (EventCounts(3, 2, 0) + EventCounts(1, 1, 3)).f1 == 0.6
    assert EventCounts().f1 == 0


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("....#"), st.sampled_from("..!")), min_size=1, max_size=60), st.integers(0, 20)
)
def test_counting_agrees_with_the_definition_read_row_by_row(rows, first):
    labels, marks = map("".join, zip(*rows, strict=True))
    alerts = {row for row, mark in enumerate(marks) if mark == "!" and row >= first}
    events = [list(run) for mark, run in groupby(range(len(labels)), labels.__getitem__) if mark == "#"]
    reach = [set(range(event[0], event[-1] + SLACK_POINTS + 1)) for event in events]
    judged = [(event, near) for event, near in zip(events, reach, strict=True) if event[0] >= first]
    delays = tuple((min(alerts & near) - event[0]) * MINUTE for event, near in judged if alerts & near)
    surplus = sum(len(sorted(alerts & set(event))[ALERTS_PER_EVENT:]) for event, _ in judged)
    false_alerts = len(alerts.difference(*reach)) + surplus
    assert counted(labels, marks, first) == EventCounts(len(judged), len(delays), false_alerts, delays)


@pytest.fixture(scope="module")
def backtest():
    return labelled_backtest(["a", "b"])


def test_point_figures_are_scikit_learns_with_no_adjustment(backtest):
    labels, verdicts = backtest.points.labels, backtest.verdicts
    row = evaluate(backtest).iloc[0]
    assert row.name == "ensemble"
    assert [row.tn, row.fp, row.fn, row.tp] == metrics.confusion_matrix(labels, verdicts.anomaly).ravel().tolist()
    for figure in ("accuracy", "precision", "recall", "f1"):
        assert row[figure] == pytest.approx(getattr(metrics, f"{figure}_score")(labels, verdicts.anomaly))
    own = [backtest.points.series == number for number in range(2)]
    precisions = [metrics.average_precision_score(labels[each], verdicts.score[each]) for each in own]
    assert row.auc_pr == pytest.approx(np.mean(precisions))
    assert row.events == row.caught == 2 * len(SPIKES)
    assert 0 < row.recall < 1
    assert row.delay_seconds == 2 * 300


def test_each_member_is_judged_by_its_own_votes(backtest):
    members = evaluate(backtest).drop("ensemble")
    assert set(members.index) == {member.name for model in backtest.models.values() for member in model.members}
    assert (members.tp + members.fp)[lambda votes: votes > 0].to_dict() == backtest.verdicts.vote_counts()
    assert (members.run_seconds > 0).all() and members.caught.max() == 2 * len(SPIKES)


def test_series_with_no_model_and_no_event_are_evaluated(backtest):
    points = replace(backtest.points, labels=np.zeros(len(backtest.points), bool))
    figures = evaluate(Backtest.run(points, [], Rules([Rule(match="a", direction="up")])))
    assert len(figures) > 1 and (figures.events == 0).all() and figures.loc["ensemble"].false_alerts > 0
    assert figures.auc_pr.isna().all() and figures.delay_seconds.isna().all()


def test_evaluating_with_no_labels_is_refused(backtest):
    with pytest.raises(OutvoteError, match="no labels"):
        evaluate(replace(backtest, points=replace(backtest.points, labels=None)))
