"""A deployment of its own on real servers, with `outvote serve` processes for workers."""

import asyncio
import json
import signal
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain, zip_longest

import confluent_kafka
import numpy as np
from aiokafka import AIOKafkaProducer
from confluent_kafka import KafkaException
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from outvote.local import Worker
from stream_app.access.connection import KafkaConnection, checked
from stream_app.kafka import messages
from stream_app.kafka.log_ends import OffsetLookup
from tests.support import fleet
from training.store.registry import GroupRegistry, Registry, connect

PATIENCE = 120  # seconds, for a machine that is busy with much else


def wait_for(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return result


def metric(workers, name, **labels):
    """The sum of the matching samples, over one worker or several."""
    samples = [sample for worker in np.atleast_1d(workers) for sample in worker.samples()]
    return sum(s.value for s in samples if s.name == f"outvote_{name}" and labels.items() <= s.labels.items())


def produce(kafka, topic, rounds, **options):
    """Each round maps partitions to messages, and is acknowledged before the next is drawn."""

    async def run():
        async with AIOKafkaProducer(bootstrap_servers=kafka.split(","), enable_idempotence=True, **options) as producer:
            for by_partition in rounds:
                await asyncio.gather(*await send_round(producer, topic, by_partition))

    asyncio.run(run())


async def send_round(producer, topic, by_partition):
    """The futures of the acknowledgements."""
    batches = [[(number, batch) for batch in _batches(producer, values)] for number, values in by_partition.items()]
    in_turn = filter(None, chain.from_iterable(zip_longest(*batches)))
    return [await producer.send_batch(batch, topic, partition=number) for number, batch in in_turn]


def _batches(producer, values):
    batch, now = producer.create_batch(), round(time.time() * 1000)
    for value in values:
        while batch.append(timestamp=now, key=None, value=value) is None:
            yield batch
            batch = producer.create_batch()
    if batch.record_count():
        yield batch


def scattered(points, partitions, seed=0):
    """A round per step with no regard for series, and so unevenly that partitions are read at different speeds."""
    random, shares = np.random.default_rng(seed), np.arange(1, partitions + 1) ** 2
    for start in range(0, len(points), len(points.names)):
        values = fleet.messages(points[start : start + len(points.names)])
        by_partition = {}
        for partition, value in zip(
            random.choice(partitions, len(values), p=shares / shares.sum()), values, strict=True
        ):
            by_partition.setdefault(int(partition), []).append(value)
        yield by_partition


class Deployment(ExitStack):
    def __init__(self, directory, kafka, redis_url, partitions=8, **settings):
        super().__init__()
        self.name, self.directory, self.kafka, self.partitions = (
            f"t{uuid.uuid4().hex[:8]}",
            directory,
            kafka,
            partitions,
        )
        self.topic, self.shards_topic = f"{self.name}-metrics", f"{self.name}-shards"
        self.settings = {
            "name": self.name,
            "kafka": kafka,
            "redis": redis_url,
            "inputs": [{"topic": self.topic}],
            "events_topic": f"{self.name}-anomalies",
            "problems_topic": f"{self.name}-problems",
            "rejects_topic": f"{self.name}-rejected",
            "shards": 4,
            **settings,
        }
        self.connection, self.redis = KafkaConnection(kafka=kafka), connect(redis_url)
        self.registry = Registry(self.redis, self.name)
        self.connection.ensure_topic(self.topic, partitions)
        self.workers, self._admin = [], self.connection.admin()
        self._lookup = self.enter_context(closing(OffsetLookup(self.connection, self.name)))
        self._group = self.enter_context(
            closing(self.connection.consumer(self.name, {"coordinator.query.interval.ms": 1000}))
        )

    def worker(self, **settings):
        """Not yet started. A setting that is None is left out, as for a release that does not know it."""
        settings = {key: value for key, value in (self.settings | settings).items() if value is not None}
        spelled = {key: v if isinstance(v, str) else json.dumps(v) for key, v in settings.items()}
        self.workers.append(Worker(self.directory / f"{self.name}-{len(self.workers)}", **spelled))
        self.callback(self.workers[-1].stop, signal.SIGKILL)
        return self.workers[-1]

    def start(self, **settings):
        worker = self.worker(**settings)
        worker.start()
        return worker

    def running(self):
        return [worker for worker in self.workers if worker.process]

    def train(self, names, seed=0, **changes):
        return [self.registry.publish(fleet.model(name, seed, **changes)) for name in names]

    def train_groups(self, series, per_host):
        return list(map(GroupRegistry(self.redis, self.name).publish, fleet.group_models(series, per_host)))

    def send(self, points):
        produce(self.kafka, self.topic, scattered(points, self.partitions))

    def settle(self):
        """Wait until all that has been produced has been judged, and the events have been published."""
        self._await_commits(self.topic)
        self._await_commits(self.shards_topic)
        if metric(self.running(), "held_points"):
            wait_for(lambda: not metric(self.running(), "held_points"), "the held points")
            self._await_commits(self.shards_topic)

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.kafka.split(","))

    def _await_commits(self, topic):
        """With the worker's own clients, which are quick to give up a frozen broker."""

        def patiently(ask):
            def answer():
                for worker in self.running():
                    worker.check()
                with suppress(KafkaException):
                    return ask()

            return wait_for(answer, f"the workers to commit {topic}")

        def committed():
            offsets = checked(self._group.committed([confluent_kafka.TopicPartition(*at) for at in extents], 1))
            return all(max(each.offset, log.start) >= log.stop for each, log in zip(offsets, logs, strict=True))

        count = patiently(lambda: self._admin.describe([topic]).get(topic)).partitions
        extents = patiently(
            lambda: self._lookup.extents([messages.TopicPartition(topic, number) for number in range(count)], 1)
        )
        logs = list(extents.values())
        patiently(committed)

    def records(self, topic):
        with self._reader(topic) as (reader, partitions):
            reader.assign(partitions)
            reader.seek_to_beginning()
            ends, records = reader.end_offsets(partitions), []
            while any(reader.position(each) < ends[each] for each in partitions):
                records += [record for part in reader.poll(100, 10_000).values() for record in part]
            return records

    def events(self):
        return [json.loads(record.value) for record in self.records(self.settings["events_topic"])]

    def problems(self):
        """To compare with `fleet.expected_problems`, once the input has ended."""
        self.settle()
        self._await_commits(f"{self.name}-evidence")
        wait_for(lambda: not metric(self.running(), "held_evidence"), "the held evidence")
        self._await_commits(f"{self.name}-evidence")
        return fleet.by_problem([json.loads(record.value) for record in self.records(self.settings["problems_topic"])])

    def outcome(self):
        """To compare with `fleet.expected`."""
        self.settle()
        return fleet.by_series(self.events())

    @contextmanager
    def _reader(self, topic):
        with KafkaConsumer(bootstrap_servers=self.kafka.split(",")) as reader:
            numbers = wait_for(lambda: reader.partitions_for_topic(topic), topic)
            yield reader, [TopicPartition(topic, number) for number in numbers]
