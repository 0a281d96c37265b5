"""Increments that are sent for each event, or by several senders, become one point for each window."""

import msgspec
import numpy as np
import pytest

from detectors.core.durations import DAY, HOUR, SECOND
from detectors.core.points import Declared, Points
from detectors.core.records import StoredArray
from detectors.core.verdicts import Status
from detectors.engine import Engine
from detectors.increments import IDLE, SINGLES, WINDOW, Increments, summed
from tests.support.history import START

FIRST = START * SECOND


def columns(times, values=1.0, declared=Declared.INCREMENT, row=0):
    kinds = zip((row, FIRST + np.asarray(times), values, declared), ("i4", "i8", "f8", "u1"), strict=True)
    return [np.broadcast_to(column, len(times)).astype(kind) for column, kind in kinds]


def pairs(points):
    return list(zip((points.times - FIRST).tolist(), points.values.tolist(), strict=True))


def history(*arguments):
    *points, declared = columns(*arguments)
    return summed(Points(["s"], *points), declared)


def test_a_surge_of_events_is_an_alert_though_each_event_is_one():
    per_second = np.random.default_rng(0).poisson(np.repeat([20, 200], [2 * 3600, 60]))
    points, engine = history(np.arange(len(per_second)).repeat(per_second) * SECOND), Engine()
    assert points.values.tolist() == np.add.reduceat(per_second, np.arange(0, len(per_second), 8))[:-1].tolist()
    verdicts = engine.process(engine.rows(["s"])[points.series], points.times, points.values)
    assert (verdicts.status <= Status.WARMING).all()
    assert points.times[verdicts.alert][0] == FIRST + 2 * HOUR


def test_increments_with_one_timestamp_are_summed_and_samples_are_averaged():
    times, values = np.repeat([0, 60_000], 3), [1, 2, 3, 4, 5, 9]
    assert pairs(history([*times, 120_000], [*values, 0]))[:2] == [(0, 6), (60_000, 18)]
    assert pairs(history([*times, 120_000], [*values, 0], Declared.SAMPLE))[:2] == [(0, 2), (60_000, 6)]


@pytest.mark.parametrize("step", [10 * SECOND, 60 * SECOND])
def test_a_producer_that_sums_is_unchanged_through_jitter_and_soon_undelayed(step):
    random = np.random.default_rng(0)
    times, values = np.arange(100) * step + random.integers(0, 2000, 100), random.poisson(50, 100)
    sums = Increments().add(*columns(times, values))
    assert pairs(sums) == pairs(history(times, values)) == list(zip(times, values, strict=True))
    assert sums.origin[SINGLES:].tolist() == list(range(SINGLES, 100))
    assert set(sums.declared) == {Declared.GAUGE}


def test_a_burst_that_nothing_follows_is_flushed_at_its_own_time():
    increments = Increments()
    increments.add(*columns(np.arange(20) * HOUR))
    assert pairs(increments.add(*columns([DAY] * 1000))) == [(DAY, 1)]
    assert increments.flush(0) is increments.flush(IDLE - 1) is None
    increments.add(*columns([DAY + SECOND]))
    assert increments.flush(IDLE) is None
    assert pairs(increments.flush(2 * IDLE)) == [(DAY + 1, 1000)]
    assert not increments.held


def test_late_events_are_counted_and_a_clock_that_was_put_back_is_followed():
    seconds = np.arange(80) * SECOND
    interleaved = np.column_stack([seconds, seconds - HOUR]).ravel()
    assert pairs(Increments().add(*columns(interleaved))) == [(time, 16) for time in seconds[:-8:8]]
    corrected = Increments().add(*columns(np.append(seconds + DAY, seconds)))
    assert pairs(corrected)[-8:] == [(time, 8) for time in seconds[8:-8:8]]


def test_other_points_and_missing_values_pass_as_they_are():
    increments = Increments()
    assert increments.add(*columns([0, 0, 1], declared=[0, 1, 2])) is increments.stored() is None
    sums = increments.add(*columns([0, 1, 2], [5, np.nan, 7], [Declared.COUNTER, *[Declared.INCREMENT] * 2], [1, 0, 0]))
    assert (sums.origin.tolist(), sums.rows.tolist(), sums.declared[0]) == ([0, 1], [1, 0], Declared.COUNTER)
    np.testing.assert_array_equal(sums.values, [5, np.nan])


def test_a_row_that_is_forgotten_starts_afresh():
    increments = Increments()
    increments.add(*columns([0, 0], row=[0, 1]))
    increments.forget(np.array([0, 99], np.int32))
    assert increments.add(*columns([WINDOW, WINDOW], row=[0, 1])).rows.tolist() == [1]


@pytest.mark.parametrize("batch", [1, 37])
def test_batches_and_restarts_change_nothing_and_no_point_is_lost(batch):
    random = np.random.default_rng(1)
    times = random.exponential(random.choice([100, 30_000], 30).repeat(50)).cumsum().astype(int)
    given = columns(times + random.integers(0, 9000, 1500), random.poisson(3, 1500), row=random.integers(0, 3, 1500))
    whole, increments, parts = Increments().add(*given), Increments(), []
    for at in range(0, len(times), batch):
        parts.append(increments.add(*(column[at : at + batch] for column in given)))
        increments = Increments(msgspec.msgpack.decode(msgspec.msgpack.encode(increments.stored()), type=StoredArray))
    assert [pair for part in parts for pair in pairs(part)] == pairs(whole)
    assert len(whole.rows) + sum(part.absorbed for part in parts) + increments.held == len(times)
    assert whole.values.sum() + increments.finish(FIRST + DAY).values.sum() == given[2].sum()
