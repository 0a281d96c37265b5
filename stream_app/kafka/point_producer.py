"""Producing points to Kafka: one JSON message per point, keyed by series, in time order."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import pairwise

import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import DefaultPartitioner
from aiokafka.producer.message_accumulator import BatchBuilder

from detectors.core.errors import OutvoteError
from detectors.core.points import Points
from stream_app.access.connection import KafkaConnection
from stream_app.clock import now
from stream_app.formats.native import encode_points

# Points in flight at once: enough to hide the round trip, and few enough that no partition runs far ahead.
ROUND = 20_000
# Bytes of messages in one request, below the megabyte that brokers accept by default.
BATCH_BYTES = 900_000
# Seconds to wait for an acknowledgement, which outlasts a change of leader. The client would retry for ever.
ACK_TIMEOUT = 30


class Sender:
    """Builds whole batches, which spares each message a coroutine and a future."""

    def __init__(self, producer: AIOKafkaProducer, topic: str, partitions: int) -> None:
        self._producer = producer
        self._topic = topic
        self._partitions = list(range(partitions))
        self.acknowledged = 0

    async def send(self, points: Points, on_progress: Callable[[int], object] = lambda count: None) -> None:
        """Return once the broker has acknowledged every point. Points that share a timestamp keep their order."""
        keys = [name.encode() for name in points.names]
        choose = DefaultPartitioner()
        partition_of = np.array([choose(key, self._partitions, self._partitions) for key in keys])
        order = np.argsort(points.times, kind="stable")
        for start in range(0, len(order), ROUND):
            part = points[order[start : start + ROUND]]
            async with asyncio.timeout(ACK_TIMEOUT):
                await self._send_round(part, partition_of[part.series], keys)
            self.acknowledged += len(part)
            on_progress(self.acknowledged)

    async def _send_round(self, points: Points, partitions: np.ndarray, keys: list[bytes]) -> None:
        # One record time for the round: workers merge partitions by it, and so see all series advance together.
        produced = now()
        order = np.argsort(partitions, kind="stable")
        edges = np.searchsorted(partitions[order], np.arange(len(self._partitions) + 1))
        deliveries = [
            await self._producer.send_batch(batch, self._topic, partition=partition)
            for partition, (start, stop) in enumerate(pairwise(edges))
            for batch in self._batches(points[order[start:stop]], keys, produced)
        ]
        await asyncio.gather(*deliveries)

    def _batches(self, points: Points, keys: list[bytes], produced: int) -> Iterator[BatchBuilder]:
        numbers, batch = points.series.tolist(), self._producer.create_batch()
        messages = encode_points(map(points.names.__getitem__, numbers), points.times, points.values)
        for series, message in zip(numbers, messages, strict=True):
            # A full batch refuses the message, and an empty one never does.
            while batch.append(timestamp=produced, key=keys[series], value=message) is None:
                yield batch
                batch = self._producer.create_batch()
        if batch.record_count():
            yield batch


@asynccontextmanager
async def open_sender(connection: KafkaConnection, topic: str) -> AsyncIterator[Sender]:
    """A sender to a topic that exists."""
    producer = AIOKafkaProducer(**connection.aiokafka_options(), enable_idempotence=True, max_batch_size=BATCH_BYTES)
    try:
        with connection.explained(f"take points for the topic {topic}"):
            await producer.start()
            sender = Sender(producer, topic, len(await producer.partitions_for(topic)))
            try:
                yield sender
            except TimeoutError:
                raise OutvoteError(
                    f"Kafka at {connection.kafka} acknowledged {sender.acknowledged:,} points and then nothing for "
                    f"{ACK_TIMEOUT} s. Send again when it is back: workers drop the points that they have seen"
                ) from None
    finally:
        # Stopping waits for what is in flight, which a dead broker never takes.
        with suppress(TimeoutError):
            await asyncio.wait_for(producer.stop(), 1)


def send_points(
    connection: KafkaConnection, topic: str, points: Points, on_progress: Callable[[int], object] = lambda count: None
) -> None:
    async def send() -> None:
        async with open_sender(connection, topic) as sender:
            await sender.send(points, on_progress)

    asyncio.run(send())
