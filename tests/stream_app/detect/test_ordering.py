"""Order, repeats and replay, for any interleaving of partitions, fetches and crashes."""

import json

import msgspec
import numpy as np
import pytest

from detectors.core.points import Points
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
    flow.idle(3)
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
        flow.clock += 60
    flow.idle(1)
    assert np.concatenate([each.times for each in flow.detect(flow.shard()).verdicts]).tolist() == points.times.tolist()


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
    assert flow.ingest.wanted({}) == flow.partitions
    flow.fetch(most=90)
    assert flow.ingest.wanted({}) == flow.partitions[:1]
    flow.clock += MAX_PAUSE
    assert flow.ingest.wanted({}) == flow.partitions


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
    flow.idle(2)
    shard = flow.shard()
    assert scored(flow.detect(shard)) == count and sorted(shard.engine.names) == names


def test_news_of_a_model_that_a_slow_worker_tells_late_is_passed_over(pipeline):
    flow, points = pipeline(), fleet.live(1, 100, spike_share=0.05)
    for seed in 0, 1:
        flow.train(points.names, seed)
        flow.fetch()
    stale = flow.log[0]
    assert isinstance(RECORD.decode(stale), ModelUpdate)
    flow.log.append(stale)
    flow.stream(points)
    assert {event["model_version"] for event in flow.events()} == {2}


def test_a_full_shard_goes_on_with_the_series_that_it_has(pipeline):
    flow = pipeline(max_series=3)
    flow.stream(fleet.live(5, 4))
    flow.idle(1)
    out = flow.detect(flow.shard())
    assert scored(out) == 12
    assert [json.loads(record.value)["series"] for record in out.rejects] == fleet.names(5)[3:] * 4


def test_a_series_keeps_its_shard_across_releases_and_shards_get_equal_parts():
    assert [shard_of(name, 8) for name in ("a", "web1.cpu", "温度")] == [7, 0, 6]
    assert np.bincount([shard_of(name, 8) for name in fleet.names(8000)]).min() > 900
