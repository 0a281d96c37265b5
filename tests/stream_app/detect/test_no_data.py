"""`silent` incidents and expiry."""

import numpy as np
import pytest

from tests.support import fleet

SERIES = 5
POINTS = fleet.live(SERIES, 200, spike_share=0)
STEPS = np.arange(len(POINTS)) // SERIES


@pytest.fixture
def flow(pipeline):
    flow = pipeline(silent_grace="2s")
    flow.train(POINTS.names[:-1])
    return flow


def silences(flow):
    return [(event["series"], event["event"]) for event in flow.events("silent")]


def test_only_a_trained_series_that_stops_for_long_is_silent(flow):
    stops = (STEPS >= 30) & (np.isin(POINTS.series, [0, SERIES - 1]) | ((POINTS.series == 1) & (STEPS < 33)))
    flow.stream(POINTS[(STEPS < 60) & ~stops])
    assert silences(flow) == [(POINTS.names[0], "opened")]
    flow.stream(POINTS[STEPS == 60])
    assert silences(flow) == [(POINTS.names[0], "opened"), (POINTS.names[0], "resolved")]


def test_a_series_that_stopped_within_a_backlog_is_silent_once_the_worker_has_caught_up(flow):
    flow.produce(POINTS[(POINTS.series != 0) | (STEPS < 190)])
    flow.idle(6)
    assert silences(flow) == [(POINTS.names[0], "opened")]


def test_nothing_is_silent_when_all_input_stalls_and_returns_bit_by_bit(flow):
    flow.stream(POINTS[STEPS < 30])
    flow.idle(100)
    for series in range(SERIES):
        flow.stream(POINTS[(STEPS == 150) & (POINTS.series == series)])
        flow.idle(5)
    assert silences(flow) == []


def test_nothing_is_silent_while_its_partition_is_behind(pipeline):
    flow = pipeline(silent_grace="2s", keyed=True)
    flow.train(POINTS.names)
    flow.produce(POINTS, (POINTS.series == 0).astype(int))
    flow.fetch([0])
    for _ in range(20):
        flow.clock += 5000
        flow.fetch(most=10)
    flow.idle(10)
    assert silences(flow) == []


def test_a_series_whose_points_always_come_late_is_not_silent(flow):
    for step in range(20, 80):
        flow.produce(POINTS[np.where(POINTS.series == 0, step - 20, step) == STEPS])
        flow.idle(3)
    assert silences(flow) == []


def test_one_timestamp_far_ahead_silences_nothing_and_hides_no_silence(flow):
    flow.stream(POINTS[STEPS < 30])
    wild = POINTS[np.array([1])]
    wild.times[:] = 2 * flow.clock
    flow.stream(wild)
    flow.stream(POINTS[(STEPS >= 30) & (STEPS < 60) & (POINTS.series != 0)])
    assert silences(flow) == [(POINTS.names[0], "opened")]


def test_a_dead_series_expires_with_its_incident_resolved_and_returns_to_its_model(pipeline):
    flow, points = pipeline(series_expiry="1h", silent_after=0), fleet.live(2, 40, spike_share=0)
    flow.train(points.names[:1])
    points.values[[58, 78]] += 60
    flow.stream(points[:60])
    flow.idle(1)
    flow.clock += 3_600_000
    flow.idle(1)
    shard = flow.shard()
    flow.detect(shard)
    assert points.names[1] not in shard.engine

    flow.stream(points[60:])
    flow.idle(1)
    opened, resolved, again = flow.events()
    assert (resolved["event"], resolved["incident"]) == ("resolved", opened["incident"])
    assert (again["event"], again["model_version"]) == ("opened", 1)
