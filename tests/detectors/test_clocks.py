"""Timestamps that are wrong, and points that come twice."""

import numpy as np
import pytest

from detectors.core.durations import DAY, HOUR, SECOND
from detectors.core.points import Series
from detectors.core.verdicts import Status
from detectors.engine import Engine
from tests.support.shapes import PER_DAY, STEP, days, traffic
from training.fitting import fit

HISTORY = 7 * PER_DAY
TIMES = days(12)
VALUES = traffic(TIMES, np.random.default_rng(0))
MODEL = fit(Series("s", TIMES[:HISTORY], VALUES[:HISTORY]))


def score(engine, times, values, received=None):
    return engine.process(engine.rows(["s"]).repeat(len(times)), times, values, received=received)


def trained():
    engine = Engine()
    engine.install(MODEL)
    return engine


@pytest.mark.parametrize("ahead", [HOUR, 3 * DAY + 5 * HOUR, 365 * DAY])
@pytest.mark.parametrize("wrong", [9, 200])
@pytest.mark.parametrize("then", ["goes on", "restarts", "is retrained", "loses its model"])
def test_a_series_is_scored_again_as_soon_as_its_clock_is_corrected(ahead, wrong, then):
    engine, corrected, values = trained(), HISTORY + 100 + wrong, VALUES.copy()
    values[-50] += 100
    stamped = TIMES + ahead * (np.arange(len(TIMES)) >= HISTORY + 100)
    score(engine, stamped[HISTORY:corrected], values[HISTORY:corrected], TIMES[HISTORY:corrected])
    if then == "restarts":
        engine = Engine.restore(engine.snapshot(), None, lambda wanted: [MODEL] * len(wanted))
    elif then == "is retrained":
        engine.install(MODEL)
    elif then == "loses its model":
        engine.uninstall("s")

    verdicts = score(engine, TIMES[corrected:], values[corrected:], TIMES[corrected:] + SECOND)
    assert (verdicts.status <= Status.WARMING).all()
    assert np.flatnonzero(verdicts.rewound).tolist() == [0]
    assert verdicts.alert[-50]


def test_points_that_are_sent_again_or_delayed_do_not_turn_a_series_back():
    engine = trained()
    score(engine, TIMES[HISTORY:], VALUES[HISTORY:], TIMES[HISTORY:])
    again = score(engine, TIMES[HISTORY:], VALUES[HISTORY:], np.full(len(TIMES) - HISTORY, TIMES[-1] + SECOND))
    assert set(again.status) == {Status.LATE, Status.REPEATED}


@pytest.mark.parametrize("batch", [1, 10_000])
def test_one_timestamp_past_the_training_range_does_not_start_a_waiting_model(batch):
    engine, times = trained(), TIMES.copy()
    times[1000] += 5 * DAY
    parts = [score(engine, times[at : at + batch], VALUES[at : at + batch]) for at in range(0, len(times), batch)]
    assert (np.concatenate([part.status for part in parts]) <= Status.WARMING).all()
    members = ["iforest" in part.ensembles[number] for part in parts for number in part.ensemble]
    assert members == [False] * HISTORY + [True] * (len(times) - HISTORY)


@pytest.mark.parametrize("ahead", [2 * HOUR, 3 * DAY])
def test_one_timestamp_ahead_in_a_history_does_not_put_its_model_off(ahead):
    times = TIMES[:HISTORY].copy()
    times[-1] += ahead
    assert fit(Series("s", times, VALUES[:HISTORY])).end == TIMES[HISTORY - 2]


@pytest.mark.parametrize("offset", [0, 7 * SECOND, -STEP // 3])
def test_the_points_of_a_replica_that_lags_count_as_repeated(offset):
    first, second = TIMES[HISTORY + 3 : HISTORY + 103], TIMES[HISTORY : HISTORY + 100] + offset
    verdicts = score(trained(), np.column_stack([first, second]).ravel(), VALUES[HISTORY : HISTORY + 100].repeat(2))
    assert set(verdicts.status[::2]) == {Status.SCORED}
    assert set(verdicts.status[7::2]) == {Status.REPEATED}
