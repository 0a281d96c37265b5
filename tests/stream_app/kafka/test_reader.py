"""Reading and writing, and the ends of logs, on a real broker."""

import asyncio
import uuid
from contextlib import closing

import pytest
from confluent_kafka import Producer

from stream_app.access.connection import KafkaConnection, KafkaRefused
from stream_app.clock import now
from stream_app.kafka.log_ends import LogEnds
from stream_app.kafka.messages import LogsChanged, OutgoingRecord, TopicPartition
from stream_app.kafka.publisher import Publisher
from stream_app.kafka.reader import READ_BYTES, Reader
from stream_app.monitoring.faults import Downtime
from tests.support.deployment import produce, wait_for

VALUES = [b"message %d" % number for number in range(500)]


@pytest.fixture
def connection(kafka):
    return KafkaConnection(kafka=kafka)


@pytest.fixture
def at(connection):
    at = TopicPartition(uuid.uuid4().hex, 0)
    connection.ensure_topic(at.topic, 2)
    return at


def read(connection, at, offsets):
    """Each read that brought something."""
    reads = []
    with closing(Reader(connection, "test", {at: offsets.start}, 32_768)) as reader:
        wait_for(lambda: reads.append(reader.read([at], 0.1)[at]) or reads[-1].end >= offsets.stop, "the end")
    return list(filter(None, reads))


def values(reads):
    return [value for messages in reads for value in messages.values]


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read_from_the_middle_of_a_batch(connection, at, codec):
    before = now()
    produce(connection.kafka, at.topic, [{0: [*VALUES, b"", None]}], compression_type=codec)
    reads = read(connection, at, range(7, 502))
    assert values(reads) == [*VALUES[7:], b"", None]
    assert [offset for messages in reads for offset in messages.offsets] == list(range(7, 502))
    assert before <= reads[0].times[0] <= now()


def test_aborted_transactions_are_left_out_and_an_open_one_keeps_a_reader_from_the_end(connection, at):
    producer = Producer({"bootstrap.servers": connection.kafka, "transactional.id": at.topic, "log_level": 0})
    producer.init_transactions()
    for value, end in (b"kept", producer.commit_transaction), (b"aborted", producer.abort_transaction), (b"open", int):
        producer.begin_transaction()
        producer.produce(at.topic, value, partition=0)
        producer.flush()
        end()
    ends, opened = LogEnds([at], Downtime("Kafka")), now()
    with ends.watching(connection, "test"):
        assert values(read(connection, at, range(4))) == [b"kept"]
        wait_for(lambda: ends.behind(at, 4) == 1, "a look")
        assert ends.as_of(at, 4) < opened <= ends.as_of(at, 5) <= now()
    producer.commit_transaction()
    [messages] = read(connection, at, range(1, 6))
    assert (messages.values, messages.offsets.tolist()) == ([b"open"], [4])


def test_a_partition_that_is_paused_and_resumed_skips_and_repeats_nothing(connection, at):
    other, many = at._replace(partition=1), [b"%0100d" % number for number in range(20_000)]
    produce(connection.kafka, at.topic, [{0: many, 1: many}])
    found, turns = {at: [], other: []}, 0
    with closing(Reader(connection, "test", {at: 0, other: 0}, 32_768)) as reader:
        while min(reader.positions.values()) < len(many):
            turns += 1
            for partition, messages in reader.read([[at], [other], [at, other]][turns % 3], 1).items():
                found[partition] += messages.values
    assert found[at] == found[other] == many and turns > 3


def test_large_messages_come_a_few_at_a_time(connection, at):
    produce(connection.kafka, at.topic, [{0: [bytes(900_000)] * 40}], compression_type="zstd")
    reads = read(connection, at, range(40))
    assert len(values(reads)) == 40 and max(map(len, reads)) <= READ_BYTES // 900_000 + 1


def test_a_batch_that_is_too_large_to_open_is_told_of_and_passed_over(connection, at, caplog):
    rounds = [{0: [b"before"]}, {0: [bytes(150_000_000)]}, {0: [b"after"]}]
    produce(connection.kafka, at.topic, rounds, compression_type="zstd")
    assert values(read(connection, at, range(3))) == [b"before", b"after"]
    assert f"Passing over offset 1 of {at}" in caplog.text


def test_an_offset_past_the_logs_end_is_not_passed_over(connection, at):
    with pytest.raises(LogsChanged):
        read(connection, at, range(99, 100))


def test_a_small_topic_takes_what_fits_and_is_named_when_it_refuses(connection):
    small, publisher = TopicPartition(uuid.uuid4().hex, 0), Publisher(connection, "test")
    connection.ensure_topic(small.topic, 1, {"max.message.bytes": "1000"})
    asyncio.run(publisher.publish([OutgoingRecord(small.topic, value) for value in VALUES[:200]]))
    assert values(read(connection, small, range(200))) == VALUES[:200]
    with pytest.raises(KafkaRefused, match=f"2,000 bytes for the topic {small.topic}.*too large"):
        asyncio.run(publisher.publish([OutgoingRecord(small.topic, bytes(2000))]))
