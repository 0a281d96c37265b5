"""The stream through what happens to a Kafka on any day, on real servers. `chaos.py` has the rest."""

import re
import signal
import time
from pathlib import Path

import numpy as np
from confluent_kafka import Producer

from detectors.core.points import Points
from tests.support import fleet
from tests.support.deployment import metric, produce, scattered, wait_for
from tests.support.proxy import OldBroker

SERIES = 20
POINTS = fleet.live(SERIES, 150, spike_share=0.03)


def steps(first, last):
    return POINTS[first * SERIES : last * SERIES]


def test_a_broker_with_no_topic_ids_and_passing_fetch_errors_is_no_fault(deploy, kafka):
    deployment = deploy()
    models = deployment.train(POINTS.names)
    with OldBroker(kafka) as broker:
        worker = deployment.start(kafka=broker.address)
        broker.fetch_errors += [9, 74, 78, -1] * 3
        deployment.send(steps(0, 75))
        wait_for(lambda: not broker.fetch_errors, "every error to be served")
        deployment.settle()
        assert metric(worker, "faults_total") == 0 and metric(worker, "rebalances_total") == 1
        assert worker.process.stop() == 0
        worker.stop()
    worker = deployment.start()  # and the broker has been upgraded
    deployment.send(steps(75, 150))
    assert deployment.outcome() == fleet.expected(*models, POINTS)
    assert metric(worker, "faults_total") == 0


def test_another_producers_open_transaction_makes_no_point_late_and_no_series_silent(deploy, kafka):
    deployment = deploy(partitions=2, hold="1s", silent_grace="500ms")
    models = deployment.train(POINTS.names)
    worker = deployment.start()
    deployment.send(steps(0, 50))
    other = Producer({"bootstrap.servers": kafka, "transactional.id": deployment.name, "log_level": 0})
    other.init_transactions()
    other.begin_transaction()
    other.produce(deployment.topic, b"aborted", partition=0)
    other.flush()
    produce(kafka, deployment.topic, (time.sleep(0.1) or each for each in scattered(steps(50, 100), 2)))
    other.abort_transaction()
    deployment.send(steps(100, 150))

    assert deployment.outcome() == fleet.expected(*models, POINTS)
    assert metric(worker, "points_total") == metric(worker, "messages_total") == len(POINTS)
    assert metric(worker, "incidents_total", kind="silent") == metric(worker, "faults_total") == 0


def test_from_latest_skips_the_past_and_reads_added_partitions_whole(deploy):
    deployment = deploy(partitions=2, start_from="latest")
    deployment.send(steps(0, 30))
    worker = deployment.start()
    for first, is_running in (30, True), (90, False):
        if not is_running:
            worker.stop()
        deployment.partitions += 2
        deployment.connection.admin().grow(deployment.topic, deployment.partitions)
        deployment.send(steps(first, first + 60))
        if not is_running:
            worker.start()
        deployment.settle()
        assert metric(worker, "points_total") == 60 * SERIES
    assert deployment.outcome() == fleet.expected(steps(30, 150))


def test_a_backlog_that_decompresses_to_gigabytes_is_read_to_its_end_in_bounded_memory(deploy, kafka):
    deployment, count = deploy(keyed=True), 3000
    padded = ({n % 8: [b'{"series":"a","timestamp":%d,"value":1}' % n + b" " * 900_000]} for n in range(count))
    produce(kafka, deployment.topic, padded, compression_type="zstd")
    worker = deployment.start()
    wait_for(lambda: metric(worker, "messages_total") == count, "the backlog")
    status = Path(f"/proc/{worker.process.child.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 1_000_000


def test_no_rejects_topic_stops_the_good_points(deploy, kafka):
    deployment, bad = deploy(partitions=1, keyed=True), b"not JSON " * 1000
    topic = deployment.settings["rejects_topic"]
    deployment.connection.ensure_topic(topic, 1, {"cleanup.policy": "compact", "max.message.bytes": "2000"})
    worker = deployment.start()
    produce(kafka, deployment.topic, [{0: [bad, b"short", bad, *fleet.messages(steps(0, 1))]}])
    deployment.settle()
    rejects = {int(dict(record.headers)["offset"]): record for record in deployment.records(topic)}
    assert len({record.key for record in rejects.values()}) == 3 and rejects[1].value == b"short"
    assert bad.startswith(rejects[0].value) and len(rejects[0].value) > 900
    assert dict(rejects[0].headers)["truncated_from"] == b"9000"
    assert metric(worker, "faults_total") == 0

    deployment.connection.ensure_topic(tiny := f"{topic}-tiny", 1, {"max.message.bytes": "100"})
    worker.stop()
    worker = deployment.start(rejects_topic=tiny)
    worker.process.child.send_signal(signal.SIGHUP)
    produce(kafka, deployment.topic, [{0: [bad, *fleet.messages(steps(1, 2))]}])
    deployment.settle()
    assert metric(worker, "points_total") == SERIES and metric(worker, "faults_total", kind="rejects_lost") == 1
    assert re.search(
        f"{tiny} refused .* offset {3 + SERIES} of partition 0 of {deployment.topic}", worker.process.output()
    )
    assert "Going on after SIGHUP" in worker.process.output()


def test_a_rollout_across_shards_opens_no_silence_and_a_dead_pod_does(deploy, kafka):
    deployment, points = deploy(silent_grace="4s", hold="1s"), fleet.live(61, 60, spike_share=0)
    old, new = ([f'cpu{{pod="api-{rollout}-{number}"}}' for number in range(30)] for rollout in "ab")
    points, step = (
        Points([*old, *new, 'disk{pod="db"}'], points.series, points.times, points.values),
        np.arange(3660) // 61,
    )
    deployment.train([*old, points.names[-1]])
    worker = deployment.start()
    is_new = (points.series >= 30) & (points.series < 60)
    deployment.send(points[np.where(is_new, step >= 30, step < 30)])
    wait_for(lambda: metric(worker, "open_incidents", kind="silent"), "the dead pod")
    time.sleep(2)
    assert [event["series"] for event in deployment.events() if event["kind"] == "silent"] == [points.names[-1]]
