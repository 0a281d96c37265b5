import json
import signal
import uuid

import numpy as np
import pytest
from kafka import KafkaConsumer, TopicPartition
from kafka.partitioner.default import murmur2

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from outvote.local import Kafka
from stream_app.access.connection import KafkaConnection
from stream_app.kafka import point_producer as sending
from stream_app.kafka.point_producer import send_points
from tests.support.shell import only_error, run_outvote

pytestmark = pytest.mark.servers
START = 1_767_225_600_000


def records_of(address, topic):
    consumer = KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest")
    partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
    consumer.assign(partitions)
    total, records = sum(consumer.end_offsets(partitions).values()), []
    while len(records) < total:
        records += [record for batch in consumer.poll(1000).values() for record in batch]
    consumer.close()
    return records


def shuffled_points(count, series):
    random = np.random.default_rng(0)
    names = [f'cpu{{host="wéb{number}"}}' for number in range(series)]
    times = START + 1000 * random.integers(0, count // 10, count)
    return Points(names, random.integers(0, series, count, dtype=np.int32), times, random.normal(size=count))


def test_every_point_arrives_once_in_time_order_where_other_producers_would_put_its_key(kafka, monkeypatch):
    monkeypatch.setattr(sending, "ROUND", 700)
    monkeypatch.setattr(sending, "BATCH_BYTES", 5_000)
    connection, topic, points = KafkaConnection(kafka=kafka), uuid.uuid4().hex, shuffled_points(3_000, 7)
    connection.ensure_topic(topic, 5)
    send_points(connection, topic, points)

    records = records_of(kafka, topic)
    assert all(record.partition == (murmur2(record.key) & 0x7FFFFFFF) % 5 for record in records)
    for series in points.by_series():
        assert [json.loads(record.value) for record in records if record.key.decode() == series.name] == [
            {"series": series.name, "timestamp": time, "value": value}
            for time, value in zip(series.times, series.values, strict=True)
        ]


def test_send_creates_the_topic_and_carries_missing_values_and_early_dates(kafka, tmp_path):
    (tmp_path / "rain.csv").write_text("timestamp,value\n2026-01-01,\n1971-01-01,2.5\n")
    topic = uuid.uuid4().hex
    result = run_outvote("send", "rain.csv", "--topic", topic, cwd=tmp_path, kafka=kafka)
    assert "Sent 2 points of 1 series" in result.stdout, result.stderr
    assert result.stderr.startswith("rain.csv: ")  # which columns it took for what
    assert [json.loads(record.value) for record in records_of(kafka, topic)] == [
        {"series": "rain", "timestamp": "1971-01-01T00:00:00Z", "value": 2.5},
        {"series": "rain", "timestamp": START, "value": None},
    ]


def test_points_that_the_broker_refuses_are_an_error(kafka):
    connection, topic = KafkaConnection(kafka=kafka), uuid.uuid4().hex
    connection.ensure_topic(topic, 1, {"max.message.bytes": "100"})
    with pytest.raises(OutvoteError, match=f"failed to take points for the topic {topic}.*MessageSizeTooLarge"):
        send_points(connection, topic, shuffled_points(100, 2))


def test_a_broker_that_dies_midway_is_an_error_that_says_how_far_it_got(tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "ROUND", 100)
    with Kafka(tmp_path) as broker:
        connection = KafkaConnection(kafka=broker.address)
        connection.ensure_topic("metrics")

        def crash(sent):
            broker.stop(signal.SIGKILL)
            monkeypatch.setattr(sending, "ACK_TIMEOUT", 0.5)

        with pytest.raises(OutvoteError, match="acknowledged 100 points and then nothing"):
            send_points(connection, "metrics", shuffled_points(300, 2), crash)


def test_send_to_an_unreachable_kafka_is_one_line(dead_address, tmp_path):
    (tmp_path / "cpu.csv").write_text("timestamp,value\n2026-01-01,1\n")
    assert dead_address in only_error(run_outvote("send", "cpu.csv", cwd=tmp_path, kafka=dead_address))
