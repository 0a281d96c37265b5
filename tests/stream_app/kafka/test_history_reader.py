from uuid import uuid4

import numpy as np
import pytest
from confluent_kafka import KafkaError, KafkaException
from kafka import KafkaProducer

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.errors import OutvoteError
from detectors.core.points import Declared
from stream_app.access.connection import KafkaConnection
from stream_app.formats import Decoder, Limits
from stream_app.kafka.history_reader import read_topic
from stream_app.kafka.log_ends import OffsetLookup
from tests.stream_app.formats.writers import START, WRITERS, Sample, lines

SAMPLES = [
    Sample("cpu", "user", f"web{host}", START + step * HOUR, step + host / 8) for step in range(48) for host in range(3)
]


@pytest.fixture(scope="module")
def connection(kafka):
    return KafkaConnection(kafka=kafka)


def topic_of(connection, records):
    """Records, each a message and its time, dealt round three partitions."""
    topic = f"history-{uuid4().hex}"
    connection.ensure_topic(topic, 3, {"retention.ms": "-1"})
    producer = KafkaProducer(bootstrap_servers=connection.kafka)
    sent = [
        producer.send(topic, message, partition=number % 7 % 3, timestamp_ms=time)
        for number, (message, time) in enumerate(records)
    ]
    producer.close()
    assert all(future.succeeded() for future in sent)
    return topic


@pytest.fixture(scope="module")
def topic(connection):
    return topic_of(connection, [(WRITERS["influx"]([sample]), sample.time - MINUTE) for sample in SAMPLES])


def listed(points):
    return list(zip([points.names[number] for number in points.series], points.times, points.values, strict=True))


def test_all_partitions_come_back_in_time_order_though_the_decoder_forgets_its_names(connection, topic):
    decoder = Decoder("influx", limits=Limits(max_names=3))
    assert listed(read_topic(connection, topic, decoder).points) == [sample.point for sample in SAMPLES]
    assert decoder.epoch > 0


def test_a_range_holds_its_start_and_not_its_end(connection, topic):
    history = read_topic(connection, topic, Decoder("influx"), START + 10 * HOUR, START + 20 * HOUR)
    assert listed(history.points) == [sample.point for sample in SAMPLES[30:60]]


def test_points_that_were_sent_late_are_found_by_their_own_time(connection):
    late = topic_of(connection, [(WRITERS["outvote"](SAMPLES), START + 30 * DAY)])
    history = read_topic(connection, late, Decoder(), START + HOUR, START + 2 * HOUR)
    assert listed(history.points) == [sample.point for sample in SAMPLES[3:6]]


def test_counters_and_rejects_are_told(connection):
    counter = lines([{"name": "requests", "kind": "absolute", "counter": {"value": 5}}])
    mixed = topic_of(connection, [(counter, START + 7), (b"nonsense", START), (WRITERS["vector"](SAMPLES[:1]), START)])
    history = read_topic(connection, mixed, Decoder("vector"))
    assert np.array_equal(history.points.times, [START, START + 7])
    assert history.declared == {"requests": Declared.COUNTER, 'cpu_user{host="web0"}': Declared.GAUGE}
    assert history.rejected == {"format": 1}
    assert history.first_reject.startswith("partition 1, offset 0: not readable as vector")


@pytest.mark.parametrize(
    ("decoder", "start", "cause"),
    [
        (Decoder("graphite"), None, "`format` setting"),
        (Decoder("influx", include=["disk*"]), None, "144 were left out"),
        (Decoder("influx"), START + 9 * DAY, "in that time range"),
    ],
)
def test_finding_no_points_is_explained(connection, topic, decoder, start, cause):
    with pytest.raises(OutvoteError, match=f"has no points.*{cause}"):
        read_topic(connection, topic, decoder, start)


def test_points_outside_the_range_are_blamed_rather_than_a_stray_bad_message(connection):
    topic = topic_of(connection, [(b"?", START), (WRITERS["influx"](SAMPLES), START)])
    with pytest.raises(OutvoteError, match="in that time range: 144 lie outside it"):
        read_topic(connection, topic, Decoder("influx"), end=START - DAY)


def test_a_mistyped_topic_is_not_created(connection):
    with pytest.raises(OutvoteError, match="no topic 'metircs'"):
        read_topic(connection, "metircs", Decoder())
    assert not connection.admin().describe(["metircs"])


def test_increments_are_summed_alike_in_a_history_and_in_a_shard_that_restarts(connection, pipeline):
    flow, random = pipeline(inputs=[{"topic": "metrics", "format": "vector"}]), np.random.default_rng(0)
    event = {"name": "errors", "kind": "incremental", "counter": {"value": 1}}
    records, verdicts, shard = [], [], flow.shard()
    for _ in range(100):
        burst = [(lines([event]), flow.clock)] * int(random.integers(1, 6))
        records += [(value, time - 365 * DAY) for value, time in burst]  # a broker takes none from the future
        flow.inputs[random.integers(2)] += burst
        flow.idle(1)
        verdicts += flow.detect(shard).verdicts
        shard = flow.shard(shard.checkpoint())
    flow.idle(70)
    streamed = np.concatenate([each.value for each in verdicts + flow.detect(shard).verdicts]).tolist()
    history = read_topic(connection, topic_of(connection, records), Decoder("vector")).points
    assert sum(streamed) == len(records) and len(streamed) == 13
    assert history.values.tolist() == streamed[:-1], "the last window is cut short"


def test_a_leader_that_is_not_ready_yet_is_asked_again(connection, monkeypatch):
    topic, real = topic_of(connection, [(WRITERS["outvote"](SAMPLES), START)]), OffsetLookup.offsets

    def refuse_once(*_):
        monkeypatch.setattr(OffsetLookup, "offsets", real)
        raise KafkaException(KafkaError(KafkaError.NOT_LEADER_FOR_PARTITION))

    monkeypatch.setattr(OffsetLookup, "offsets", refuse_once)
    assert len(read_topic(connection, topic, Decoder()).points) == len(SAMPLES)
