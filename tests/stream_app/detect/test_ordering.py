"""Order, repeats and replay, for any interleaving of partitions, fetches and crashes."""

import json

import msgspec
import numpy as np
import pytest

from detectors.core.points import Points
from detectors.core.verdicts import Status
from stream_app.ingest.watermarks import MAX_PAUSE
from stream_app.monitoring.metrics import REGISTRY
from stream_app.wire.blocks import RECORD, ModelUpdate
from stream_app.wire.partitioner import MAX_RECORD_BYTES, shard_of
from tests.support import fleet
from tests.support.pipeline import scored


@pytest.mark.parametrize("seed", range(6))
def test_any_speeds_of_partitions_and_any_crashes_give_the_engines_events(pipeline, seed):
    random, flow = np.random.default_rng(seed), pipeline(partitions=4, silent_grace="1s")
    points = fleet.live(6, 300, seed, spike_share=0.03)
    models = flow.train(points.names[:4])
    points = points[(points.series != 0) | (np.arange(len(points)) % 900 < 500)]
    for time in np.unique(points.times):
        step = points[points.times == time]
        flow.produce(step, random.integers(4, size=len(step)))
        flow.clock += int(random.choice([0, 1, 30, 400]))
        flow.fetch(np.flatnonzero(random.random(4) < [0.9, 0.6, 0.4, 0.2]).tolist(), most=int(random.integers(1, 30)))
        if random.random() < 0.02:
            flow.start_ingest([random.integers(offset + 1) for offset in flow.offsets])
    flow.idle_past_hold()
    whole = flow.detect(flow.shard())
    assert fleet.by_series(msgspec.to_builtins(whole.events)) == fleet.expected(*models, points) != {}
    assert scored(whole) == len(points), "state sees each point once"

    shard, events = flow.shard(), {}
    saved = shard.checkpoint()
    while shard.offset < len(flow.log):
        for event in flow.detect(shard, shard.offset + int(random.integers(1, 20))).events:
            assert events.setdefault(event.id, event) == event
        if (chance := random.random()) < 0.3:
            saved = shard.checkpoint()
        elif chance < 0.6:
            shard = flow.shard(saved)
    assert events == {event.id: event for event in whole.events}


def test_a_producer_whose_records_are_old_still_gets_the_whole_hold(pipeline):
    flow, points = pipeline(), fleet.live(1, 40)
    flow.produce(points[1::2], 0)
    late, flow.inputs[0] = flow.inputs[0], []
    flow.produce(points[::2], 1)
    later, flow.inputs[1] = flow.inputs[1], []
    flow.idle(5)
    for partition, records in enumerate([late, later]):
        flow.inputs[partition] = records
        flow.fetch()
        flow.clock += 3000
    flow.idle_past_hold()
    assert np.concatenate([each.times for each in flow.detect(flow.shard()).verdicts]).tolist() == points.times.tolist()


def statuses(flow):
    return np.concatenate([each.status for each in flow.detect(flow.shard()).verdicts])


@pytest.mark.parametrize("seed", range(4))
def test_producers_that_flush_seconds_apart_lose_no_point(pipeline, seed):
    """A fifth of the series are irregular, and any point may be missing."""
    random, flow, points = np.random.default_rng(seed), pipeline(partitions=4), fleet.live(10, 300, seed)
    sent = np.arange(len(points)) // 10 * 500 + random.integers(0, 4000, len(points))
    kept = random.random(len(points)) > np.where(points.series < 2, 0.5, 0.02)
    points, sent = points[kept], sent[kept]
    for moment in range(0, sent.max() + 250, 250):
        due = points[(sent > moment - 250) & (sent <= moment)]
        flow.produce(due, random.integers(4, size=len(due)))
        flow.fetch()
        flow.clock += 250
    flow.idle_past_hold()
    assert len(statuses(flow)) == len(points) and statuses(flow).max() <= Status.WARMING
    assert fleet.by_series(flow.events()) == fleet.expected(points)


def test_a_next_step_does_not_wait_and_a_point_after_a_gap_waits_until_it_is_filled_or_held_in_vain(pipeline):
    flow, points = pipeline(), fleet.live(1, 40)
    flow.stream(points[:20])
    shard = flow.shard()
    flow.detect(shard)

    def scored_after(step):
        flow.produce(points[step : step + 1])
        flow.fetch()
        return scored(flow.detect(shard))

    assert [scored_after(step) for step in (20, 22, 23, 21, 24, 26)] == [1, 0, 0, 3, 1, 0]
    flow.idle_past_hold()
    assert scored(flow.detect(shard)) == 1 == scored_after(27)


def test_what_a_producer_retries_long_after_a_broker_froze_is_not_late_and_other_series_do_not_wait_for_it(pipeline):
    flow, points = pipeline(), fleet.live(2, 60)
    step = np.arange(len(points)) // 2
    stuck = (points.series == 0) & (step == 20)
    flow.stream(points[step < 20])
    flow.kafka.begin("a frozen broker")
    flow.stream(points[~stuck & (step >= 20) & (step < 50)])
    assert len(statuses(flow)) == 20 + 50
    flow.produce(points[stuck])
    flow.stream(points[step >= 50])
    assert len(statuses(flow)) == len(points) and statuses(flow).max() <= Status.WARMING


def test_a_corrected_clock_is_heard_again_and_named(pipeline, caplog, monkeypatch):
    monkeypatch.setattr("stream_app.detect.skipped._quiet_until", {})
    flow = pipeline()
    for second in range(300):
        ahead = 365 * 86_400_000 * (100 <= second < 120)
        value = 500 if second == 280 else 50 + np.sin(second * second)
        flow.produce(Points(["cpu"], np.zeros(1, int), np.array([flow.clock + ahead]), np.array([value])))
        flow.idle(1)
    assert [event["value"] for event in flow.events() if event["event"] == "opened"] == [500]
    assert Status.LATE not in statuses(flow)
    assert "time starts again for 'cpu'" in caplog.text


def test_a_missing_mark_holds_points_until_the_limit(pipeline):
    flow, points = pipeline(max_held_points=100), fleet.live(10, 11)
    shard, before = flow.shard(), REGISTRY.get_sample_value("outvote_early_releases_total")
    flow.produce(points[:100])
    flow.clock += 3_600_000
    flow.fetch([0])
    assert scored(flow.detect(shard)) == 0
    flow.produce(points[100:])
    flow.fetch([0])
    assert scored(flow.detect(shard)) == 60 == REGISTRY.get_sample_value("outvote_early_releases_total") - before


def test_keyed_input_is_not_held(pipeline):
    flow = pipeline(keyed=True)
    flow.produce(fleet.live(10, 2))
    flow.fetch([0])
    assert scored(flow.detect(flow.shard())) == 20


def test_a_partition_that_runs_ahead_is_paused_but_not_for_ever(pipeline):
    flow = pipeline(max_held_points=800)
    for partition in 0, 1:
        flow.produce(fleet.live(10, 50), partition)
        flow.clock += 10_000
    flow.fetch(most=90)
    assert flow.watermarks.wanted({}, flow.clock) == flow.partitions
    flow.fetch(most=90)
    assert flow.watermarks.wanted({}, flow.clock) == flow.partitions[:1]
    flow.clock += MAX_PAUSE
    assert flow.watermarks.wanted({}, flow.clock) == flow.partitions


def test_offsets_that_come_again_after_a_log_was_cut_short_are_not_taken_for_repeats(pipeline):
    flow, points = pipeline(), fleet.live(1, 20)
    flow.stream(points[:10])
    flow.inputs[0].clear()
    flow.start_ingest([0, 0], rewound=[0])
    flow.stream(points[10:])
    flow.idle(1)
    assert scored(flow.detect(flow.shard())) == 20


def test_one_huge_message_goes_in_blocks_that_a_broker_takes_and_counts_once(pipeline):
    flow, count = pipeline(), 3000
    names = [f"{number:01000}" for number in range(count)]
    points = Points(names, np.arange(count, dtype=np.int32), np.full(count, fleet.START), np.ones(count))
    flow.inputs[0].append((b"[%s]" % b",".join(fleet.messages(points)), flow.clock))
    flow.fetch()
    assert len(flow.log) > 3 and max(map(len, flow.log)) <= MAX_RECORD_BYTES
    del flow.log[2:]
    flow.start_ingest([0, 0])
    flow.idle_past_hold()
    shard = flow.shard()
    assert scored(flow.detect(shard)) == count and sorted(shard.engine.names) == names


def test_news_of_a_model_that_a_slow_worker_tells_late_is_passed_over(pipeline):
    flow, points = pipeline(), fleet.live(1, 100, spike_share=0.05)
    for seed in 0, 1:
        flow.train(points.names, seed)
        flow.fetch()
    stale = next(each for each in flow.log if isinstance(RECORD.decode(each), ModelUpdate))
    flow.log.append(stale)
    flow.stream(points)
    assert {event["model_version"] for event in flow.events()} == {2}


def test_a_full_shard_goes_on_with_the_series_that_it_has(pipeline):
    flow = pipeline(max_series=3)
    flow.stream(fleet.live(5, 4))
    flow.idle_past_hold()
    out = flow.detect(flow.shard())
    assert scored(out) == 12
    assert [json.loads(record.value)["series"] for record in out.rejects] == fleet.names(5)[3:] * 4


def test_a_series_keeps_its_shard_across_releases_and_shards_get_equal_parts():
    assert [shard_of(name, 8) for name in ("a", "web1.cpu", "温度")] == [7, 0, 6]
    assert np.bincount([shard_of(name, 8) for name in fleet.names(8000)]).min() > 900
