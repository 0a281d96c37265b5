import numpy as np

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.events import events
from detectors.core.rules import Paging, Rules
from outvote.demo.board import Board
from outvote.demo.day import last_wednesday, up_to_now
from outvote.demo.faults import FAULTS
from outvote.demo.producer import FIRST_FAULT, faults_at
from outvote.demo.shop import OPENING, normal_metrics
from tests.support.problems import fit_all
from training.evaluation.backtest import Backtest
from training.evaluation.problems import find_problems


def board_of(day, points, models):
    board = Board(day.planted, day.start)
    result = Backtest.run(points, models, Rules())
    for event in *events(result.verdicts, points.names), *find_problems(result, Paging()):
        board.record(event)
    return board


def test_the_board_credits_only_the_faults_that_are_in_the_points():
    day = last_wednesday()
    models = fit_all(day.history)
    assert board_of(day, day.live, models).missed() == []
    assert board_of(day, day.live[~day.live.labels], models).missed() == day.planted


def test_the_days_since_follow_on_with_no_gap_and_have_faults_in_the_last_only(monkeypatch):
    day = last_wednesday()
    monkeypatch.setattr("outvote.demo.day.now", lambda: day.start + 3 * DAY + 1)
    since = up_to_now(day)
    assert (since.times[0], since.times[-1]) == (day.start + DAY, day.start + 3 * DAY - MINUTE)
    np.testing.assert_array_equal(since.times[since.labels] - 2 * DAY, day.live.times[day.live.labels])


def test_a_minute_has_the_same_values_however_it_is_asked_for():
    whole = normal_metrics(OPENING, OPENING + 2 * DAY)
    start, stop = OPENING + 23 * HOUR, OPENING + 25 * HOUR
    np.testing.assert_array_equal(
        normal_metrics(start, stop).values, whole.values[(whole.times >= start) & (whole.times < stop)]
    )


def test_live_faults_take_turns_and_each_lasts_its_duration():
    minutes = {}
    for elapsed in range(0, DAY, MINUTE):
        for planted in faults_at(elapsed, OPENING):
            minutes.setdefault(planted, []).append(OPENING + elapsed)
    first_round = list(minutes)[: len(FAULTS)]
    assert first_round[0].start == OPENING + FIRST_FAULT
    assert [planted.fault for planted in first_round] == list(FAULTS)
    assert all(minutes[planted] == list(range(planted.start, planted.stop, MINUTE)) for planted in first_round)
