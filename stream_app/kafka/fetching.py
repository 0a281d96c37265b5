"""Whole fetches from Kafka, one request at a time to each broker.

A consumer's own fetcher makes an object per message, reads ahead, and does not say when it saw the end of a log. An
agent needs columns, back-pressure, and that time.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest

from stream_app.clock import now
from stream_app.connection import KafkaConnection
from stream_app.kafka.records import Messages, read_messages
from stream_app.monitoring.faults import Downtime

PARTITION_BYTES = 1 << 20  # Kafka's default, which is about 10,000 points of JSON
FETCH_BYTES = 8 << 20  # spreads the fixed cost of a fetch thinly, while its columns stay small
ANSWER_MILLISECONDS = 10_000  # a broker that is silent for longer is dialled again
BACKOFF_SECONDS = 0.2
READ_COMMITTED = 1


class OffsetOutOfRange(Exception):
    """A position is no longer in its log: the topic was deleted, or records were."""


@dataclass(frozen=True)
class Slice:
    """What one fetch brought of one partition, which may be nothing."""

    partition: TopicPartition
    messages: Messages
    behind: int  # offsets that were still to come
    as_of: int  # by this machine's clock, the broker answered no earlier


@dataclass(frozen=True)
class _Answer:
    offsets: dict[TopicPartition, int]
    response: Any
    as_of: int


class Fetcher:
    """Has connections of its own, as a broker answers one request at a time on each and a fetch may wait there."""

    def __init__(
        self, connection: KafkaConnection, positions: Mapping[TopicPartition, int], downtime: Downtime
    ) -> None:
        self.positions = dict(positions)
        self._client = AIOKafkaClient(**connection.client_options(), request_timeout_ms=ANSWER_MILLISECONDS)
        self._downtime = downtime
        self._requests: dict[int, asyncio.Task[_Answer]] = {}

    async def __aenter__(self) -> Self:
        try:
            await self._client.bootstrap()
            await self._client.set_topics({partition.topic for partition in self.positions})
        except BaseException:
            await self._client.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for request in self._requests.values():
            request.cancel()
        await asyncio.gather(*self._requests.values(), return_exceptions=True)
        await self._client.close()

    async def fetch(self, partitions: Iterable[TopicPartition], wait: int) -> list[Slice]:
        """The next answers. Partitions that come first are served first; with no messages a broker takes `wait` ms."""
        self._ask(partitions, wait)
        if not self._requests:
            await asyncio.sleep(BACKOFF_SECONDS)
            return []
        await asyncio.wait(self._requests.values(), return_when=asyncio.FIRST_COMPLETED)
        slices = []
        for broker in [broker for broker, request in self._requests.items() if request.done()]:
            try:
                slices += self._read(self._requests.pop(broker).result())
            except errors.KafkaError as error:
                if not error.retriable:
                    raise
                self._downtime.begin(error)
                self._client.force_metadata_update()
        if slices:
            self._downtime.end()
        else:
            await asyncio.sleep(BACKOFF_SECONDS)
        return slices

    def _ask(self, partitions: Iterable[TopicPartition], wait: int) -> None:
        by_leader: defaultdict[int | None, dict[TopicPartition, int]] = defaultdict(dict)
        for partition in partitions:
            by_leader[self._client.cluster.leader_for_partition(partition)][partition] = self.positions[partition]
        for broker, offsets in by_leader.items():
            if broker is None or broker < 0:
                self._client.force_metadata_update()
            elif broker not in self._requests:
                self._requests[broker] = asyncio.create_task(self._request(broker, offsets, wait))

    async def _request(self, broker: int, offsets: dict[TopicPartition, int], wait: int) -> _Answer:
        topics = defaultdict(list)
        for (topic, partition), offset in offsets.items():
            topics[topic].append((partition, offset, PARTITION_BYTES))
        # The time of asking, not of the answer: this process may be frozen in between.
        asked = now()
        response = await self._client.send(
            broker, FetchRequest(wait, 1, FETCH_BYTES, READ_COMMITTED, [*topics.items()])
        )
        waited_out = not any(part[-1] or part[1] for _, parts in response.topics for part in parts)
        return _Answer(offsets, response, min(asked + wait, now()) if waited_out else asked)

    def _read(self, answer: _Answer) -> list[Slice]:
        slices = []
        for topic, parts in answer.response.topics:
            for number, code, _, stable_end, _, aborted, *_, data in parts:
                partition = TopicPartition(topic, number)
                if code:
                    self._refused(partition, errors.for_code(code))
                # After a change of leader, two brokers may have been asked for the same offset.
                elif answer.offsets[partition] == self.positions[partition]:
                    messages = read_messages(data or b"", self.positions[partition], aborted or ())
                    self.positions[partition] = messages.end
                    slices.append(Slice(partition, messages, max(stable_end - messages.end, 0), answer.as_of))
        return slices

    def _refused(self, partition: TopicPartition, error: type[errors.BrokerResponseError]) -> None:
        if error in (errors.OffsetOutOfRangeError, errors.UnknownTopicOrPartitionError):
            raise OffsetOutOfRange(f"{error.__name__} for partition {partition.partition} of {partition.topic}")
        if not error.retriable:
            raise error(partition.topic)
        self._client.force_metadata_update()
