"""`silent` incidents and expiry."""

import numpy as np
import pytest

from detectors.core.points import Points, Series
from tests.support import fleet
from training.fitting import fit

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
    assert [event.get("reason") for event in flow.events("silent")] == [None, "recovered"]


def test_a_series_that_stopped_within_a_backlog_is_silent_once_the_worker_has_caught_up(flow):
    flow.produce(POINTS[(POINTS.series != 0) | (STEPS < 190)])
    flow.idle_past_hold()
    flow.idle(5)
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
    flow.idle_past_hold()
    flow.clock += 3_600_000
    flow.idle(1)
    shard = flow.shard()
    flow.detect(shard)
    assert not len(shard.engine)

    flow.stream(points[60:])
    flow.idle_past_hold()
    opened, resolved, again = flow.events()
    assert (resolved["event"], resolved["incident"]) == ("resolved", opened["incident"])
    assert (again["event"], again["model_version"]) == ("opened", 1)


def silence_until_restart(flow):
    """A shard whose first series is silent, and whose second is in an incident."""
    points = POINTS[(STEPS < 60) & ((POINTS.series != 0) | (STEPS < 30))]
    points.values[-4] += 60
    flow.stream(points)
    shard = flow.shard()
    assert sorted(event.kind for event in flow.detect(shard).events) == ["silent", "spike"]
    return shard


def told(out):
    return sorted((event.series, event.kind, event.event) for event in out.events)


def test_excluding_series_opens_no_silence_and_resolves_what_they_had_open(flow):
    checkpoint = silence_until_restart(flow).checkpoint()
    flow.config = flow.config.model_copy(update={"exclude": POINTS.names[:3]})
    flow.start_ingest(flow.offsets)
    flow.stream(POINTS[(STEPS >= 60) & (STEPS < 90)])
    assert told(flow.detect(flow.shard(checkpoint))) == [
        (POINTS.names[0], "silent", "resolved"),
        (POINTS.names[1], "spike", "resolved"),
    ]


def test_deleting_a_model_resolves_its_silence_and_lets_none_open(flow):
    shard = silence_until_restart(flow)
    for series in 0, 2:
        flow.registry.delete(POINTS.names[series])
    flow.stream(POINTS[(STEPS >= 60) & (STEPS < 90) & ~np.isin(POINTS.series, [0, 2])])
    assert [each for each in told(flow.detect(shard)) if "silent" in each] == [(POINTS.names[0], "silent", "resolved")]


def send_in_real_time(flow, seconds, is_sent):
    """Two series with a step of a second. The first sends what it has whenever `is_sent`, and the second at once."""
    gathered = []
    for second in range(seconds):
        flow.produce(one_point(1, flow.clock))
        gathered.append(one_point(0, flow.clock))
        if is_sent(second):
            for point in gathered if is_sent(second) == "all" else gathered[-1:]:
                flow.produce(point)
            gathered = []
        flow.idle(1)


def one_point(series, time):
    return Points(POINTS.names, np.array([series]), np.array([time]), np.array([50 + np.sin(time)]))


def train_on_seconds(flow, kept=slice(None)):
    times = flow.clock + 1000 * np.arange(-2000, 0)[kept]
    flow.registry.publish(fit(Series(POINTS.names[0], times, 50 + np.sin(times))))


def test_a_series_that_is_flushed_every_30_steps_is_silent_only_when_the_flushes_end(pipeline):
    flow = pipeline(silent_grace="2s")
    train_on_seconds(flow)
    send_in_real_time(flow, 600, lambda second: second % 30 == 29 and "all")
    assert silences(flow) == []
    send_in_real_time(flow, 75, lambda second: False)
    assert silences(flow) == [(POINTS.names[0], "opened")]


def test_a_series_that_idled_in_its_history_may_idle_again(pipeline):
    flow = pipeline(silent_grace="2s")
    train_on_seconds(flow, np.arange(2000) % 100 < 60)
    send_in_real_time(flow, 300, lambda second: second % 100 < 60)
    assert silences(flow) == []


def test_a_series_that_begins_to_idle_is_learned_and_one_outage_is_not(pipeline):
    flow = pipeline(silent_grace="2s")
    train_on_seconds(flow)
    send_in_real_time(flow, 600, lambda second: second % 60 < 30)
    assert [event for _, event in silences(flow)] == ["opened", "resolved"] * 2
