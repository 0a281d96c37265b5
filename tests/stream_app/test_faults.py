"""The stream through crashes, outages and lost data, on real servers."""

import signal
import time

import httpx
import pytest
from kafka import TopicPartition

from outvote.local import Redis
from stream_app.wire.blocks import RECORD, Block, Progress
from tests.stream_app import chaos
from tests.support import fleet
from tests.support.deployment import Deployment, metric, produce, wait_for

pytestmark = pytest.mark.servers
SERIES = 12


@pytest.fixture
def parts():
    points = fleet.live(SERIES, 200, spike_share=0.03)
    return [points[start : start + 50 * SERIES] for start in range(0, len(points), 50 * SERIES)]


def told_of(worker, fault):
    """Both in a metric and in the log."""
    return (
        wait_for(lambda: metric(worker, "faults_total", kind=fault), fault) and f"({fault})" in worker.process.output()
    )


def test_the_events_are_the_same_through_every_kind_of_fault(tmp_path):
    events, expected, (problems, expected_problems), _ = chaos.run(tmp_path, chaos.FAULTS, seed=1)
    assert fleet.by_series(events) == expected != {}
    assert not [event for event in events if event["kind"] == "silent"]
    assert problems == expected_problems != {}


def test_an_emptied_redis_and_a_corrupt_model_cost_a_running_worker_no_state(deploy, parts):
    deployment = deploy()
    names = parts[0].names
    models = deployment.train(names)
    worker = deployment.start()
    deployment.send(parts[0])
    deployment.settle()

    deployment.redis.delete(*deployment.redis.keys(f"{deployment.name}:*"))
    assert told_of(worker, "redis_emptied")
    wait_for(lambda: len(deployment.redis.keys(f"{deployment.name}:shard:*:checkpoint")) == 4, "new checkpoints")
    deployment.send(parts[1])
    deployment.settle()
    # Version numbers start again, so only the time of publication tells these from the models in use.
    worker.process.child.send_signal(signal.SIGSTOP)
    retrained = deployment.train(names, seed=1)
    deployment.redis.hset(f"{deployment.name}:models:bytes", f"1:{names[0]}", b"rubbish")
    worker.process.child.send_signal(signal.SIGCONT)
    deployment.send(parts[2])

    assert told_of(worker, "model_unreadable")
    assert deployment.outcome() == fleet.expected(*models, parts[0], parts[1], *retrained[1:], parts[2])


def test_a_worker_starts_from_the_models_where_a_checkpoint_is_corrupt_or_gone(deploy, parts):
    deployment = deploy(shards=3)
    models = deployment.train(parts[0].names)
    worker = deployment.start()
    deployment.send(parts[0])
    before = deployment.outcome()
    worker.stop()
    keys = [f"{deployment.name}:shard:{shard}:checkpoint" for shard in range(3)]
    deployment.redis.lset(keys[0], 1, deployment.redis.lindex(keys[0], 1)[:-1])
    deployment.redis.set(keys[1], "rubbish")
    deployment.redis.delete(keys[2])
    deployment.send(parts[1])

    worker.start()
    after = deployment.outcome()
    assert told_of(worker, "checkpoint_corrupt") and told_of(worker, "redis_emptied")
    assert metric(worker, "points_total") == len(parts[1])
    later = {series: events[len(before.get(series, [])) :] for series, events in after.items()}
    assert {series: events for series, events in later.items() if events} == fleet.expected(*models, parts[1])


def test_recreated_topics_and_lost_offsets_are_told_of_and_state_is_kept(deploy, parts):
    deployment = deploy(partitions=4)
    models = deployment.train(parts[0].names)
    worker = deployment.start()
    for number, topic in enumerate([deployment.topic, deployment.shards_topic]):
        deployment.send(parts[number])
        deployment.settle()
        faults = metric(worker, "faults_total", kind="topic_recreated")
        with deployment.admin() as admin:
            admin.delete_topics([topic])
        wait_for(lambda: metric(worker, "faults_total", kind="topic_recreated") > faults, topic)  # noqa: B023
        wait_for(lambda: metric(worker, "ready"), "the worker")
        deployment.partitions = deployment.connection.ensure_topic(deployment.topic)
    deployment.send(parts[2])
    deployment.settle()
    assert told_of(worker, "topic_recreated")

    worker.stop()
    produce(deployment.kafka, deployment.topic, [{0: [b"never read"]}])
    with deployment.admin() as admin:
        admin.delete_records({TopicPartition(deployment.topic, 0): -1})
    deployment.send(parts[3])
    worker.start()
    assert told_of(worker, "offsets_lost")
    assert deployment.outcome() == fleet.expected(*models, *parts)


def test_health_fails_while_work_is_stuck_and_a_fenced_worker_takes_its_shard_again(tmp_path, kafka, parts):
    with Redis(tmp_path / "redis") as redis, Deployment(tmp_path, kafka, redis.url, stall_timeout="2s") as deployment:
        worker = deployment.start()

        def status(path):
            return httpx.get(f"http://{worker.address}{path}", trust_env=False).status_code

        deployment.redis.set(f"{deployment.name}:shard:0:owner", "a worker that was frozen")
        assert told_of(worker, "fenced")
        wait_for(lambda: metric(worker, "rebalances_total") == 2 and status("/readyz") == 200, "the shards")
        time.sleep(2.5)
        wait_for(lambda: status("/healthz") == 200, "an idle worker to be healthy")

        # A worker cannot take a shard without its checkpoint.
        redis.stop()
        with deployment.admin() as admin:
            admin.delete_topics([deployment.topic])
        wait_for(lambda: status("/healthz") == status("/readyz") == 503, "the stall to show")
        assert told_of(worker, "redis_unreachable")
        redis.start()
        wait_for(lambda: status("/healthz") == status("/readyz") == 200, "the recovery")


def test_a_corrupt_block_is_passed_over_and_a_newer_one_ends_the_worker_uncommitted(deploy):
    deployment = deploy(shards=1)
    worker = deployment.start()
    produce(deployment.kafka, deployment.shards_topic, [{0: [b"rubbish"]}])
    assert told_of(worker, "block_corrupt")

    newer = bytearray(RECORD.encode(Block(Progress((), {}, True, []))))
    newer[4] += 1
    produce(deployment.kafka, deployment.shards_topic, [{0: [bytes(newer)]}])
    assert worker.process.child.wait(60) == 1
    assert worker.process.output().splitlines()[-1].endswith("upgrade Outvote")
    worker.stop()
    with pytest.raises(Exception, match="upgrade Outvote"):
        worker.start()
        wait_for(worker.check, "the next worker to meet the same block")
