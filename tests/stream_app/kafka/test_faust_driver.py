"""The module that holds Faust's private names, and the fetcher under it, on a real broker."""

import asyncio
import subprocess
import sys
import uuid
from contextlib import asynccontextmanager, suppress

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition, errors

from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.kafka.faust_driver import App, Fetch, OutgoingRecord, Position
from stream_app.kafka.fetching import Fetcher, OffsetOutOfRange
from stream_app.monitoring.faults import Downtime
from tests.support.deployment import produce

VALUES = [b"message %d" % number for number in range(500)]


@pytest.fixture
def config(kafka):
    config = WorkerConfig(kafka=kafka, name=uuid.uuid4().hex)
    config.ensure_topic(config.name, 1)
    return config


async def fetch_once(config, offset=0, wait=1000):
    partition = TopicPartition(config.name, 0)
    async with Fetcher(config, {partition: offset}, Downtime("Kafka")) as fetcher:
        return await fetcher.fetch([partition], wait)


@asynccontextmanager
async def running(config, handle):
    app, assigned = App(config), asyncio.Event()

    @app.agent(app.fetches(config.name))
    async def agent(fetches):
        async for fetch in fetches:
            handle(fetch)

    @app.on_partitions_assigned.connect
    async def on_assigned(*_, **__):
        assigned.set()

    async with asyncio.timeout(60), app:
        await assigned.wait()
        yield app


def test_a_fetch_is_one_event_and_is_committed_only_if_its_agent_finishes(config):
    produce(config.kafka, config.name, [{0: VALUES}])
    partition, seen = TopicPartition(config.name, 0), []

    def handle(fetch):
        seen.append(fetch.slices[0].messages.values)
        if len(seen) > 1:
            raise RuntimeError("the agent failed")
        fetch.finish()

    async def run():
        async with running(config, handle) as app:
            app.group.durable[partition] = Position(0, "an id")
            await app.deliver(Fetch(await fetch_once(config)))
            await asyncio.to_thread(produce, config.kafka, config.name, [{0: [b"poison"]}])
            with suppress(TimeoutError):
                await asyncio.wait_for(app.deliver(Fetch(await fetch_once(config, len(VALUES)))), 1)
            await app.group.commit()
            return app.crash_reason, await app.group.committed([partition])

    reason, committed = asyncio.run(run())
    assert seen == [VALUES, [b"poison"]]
    assert str(reason) == "the agent failed"
    assert committed == {partition: Position(len(VALUES), "an id")}


def test_publishing_raises_when_kafka_refuses_a_record(config):
    small = f"{config.name}-small"
    config.ensure_topic(small, 1, {"max.message.bytes": "1000"})

    async def run():
        async with running(config, Fetch.finish) as app:
            await app.publish([OutgoingRecord(small, b"fits")])
            await app.publish([OutgoingRecord(small, bytes(2000))])

    with pytest.raises(errors.MessageSizeTooLargeError):
        asyncio.run(run())


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read_from_the_middle_of_a_batch(config, codec):
    produce(config.kafka, config.name, [{0: [*VALUES, None]}], compression_type=codec)
    [piece] = asyncio.run(fetch_once(config, 7))
    assert piece.messages.values == [*VALUES[7:], None]
    assert piece.messages.offsets.tolist() == list(range(7, 501))
    assert (piece.messages.end, piece.behind) == (501, 0)


def test_aborted_transactions_are_left_out(config):
    async def run():
        async with AIOKafkaProducer(bootstrap_servers=config.kafka, transactional_id=config.name) as producer:
            for value in b"kept", b"aborted", b"kept too":
                await producer.begin_transaction()
                await producer.send_and_wait(config.name, value)
                await (producer.abort_transaction() if value == b"aborted" else producer.commit_transaction())
        while (messages := (await fetch_once(config))[0].messages).end < 6:
            await asyncio.sleep(0.1)
        return messages.values

    assert asyncio.run(run()) == [b"kept", b"kept too"]


def test_an_empty_fetch_says_until_when_the_log_was_empty(config):
    asked = now()
    [piece] = asyncio.run(fetch_once(config, wait=300))
    assert (len(piece.messages), piece.behind) == (0, 0)
    assert asked + 250 <= piece.as_of <= now()


def test_an_offset_past_the_logs_end_is_not_passed_over(config):
    with pytest.raises(OffsetOutOfRange):
        asyncio.run(fetch_once(config, 99))


def test_a_worker_imports_none_of_the_fitting_libraries():
    program = "import sys, outvote.cli.app, outvote.settings, stream_app.runtime.main; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "sklearn", "statsmodels", "ThymeBoost", "torch"} & set(modules)
