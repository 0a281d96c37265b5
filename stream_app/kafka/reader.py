"""Reading partitions from given offsets into columns, with librdkafka's consumer and no consumer group."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from itertools import accumulate, compress, groupby
from operator import itemgetter, not_

import confluent_kafka
import numpy as np
from confluent_kafka import KafkaError, Message

from stream_app.access.connection import KafkaConnection, KafkaRefused
from stream_app.kafka.messages import LogsChanged, Messages, TopicPartition
from stream_app.monitoring.faults import report

READ_BYTES = 8 << 20  # of values at once: spreads an agent's fixed costs thinly, while its columns stay small
READ_MESSAGES = 80_000
CHUNK = 2000  # of the client's objects at once, which stay in the processor's cache while they are unpacked

_OPTIONS = {
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",
    "check.crcs": True,
    # The end of a log tells the position after transaction markers, which are not delivered.
    "enable.partition.eof": True,
    # A partition that is resumed waits for the fetch that is under way.
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 100,
    "queued.max.messages.kbytes": 2 * READ_BYTES >> 10,
    "queued.min.messages": READ_MESSAGES,
    "fetch.queue.backoff.ms": 10,
}
_GONE = {
    KafkaError._AUTO_OFFSET_RESET,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
}
_UNREADABLE = {KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG}


class Reader:
    """Its methods block, and belong in one thread.

    The client decompresses all that a fetch brings, and a batch may grow several thousand times. So only a small
    `fetch_bytes` bounds the memory that a producer can make it take.
    """

    def __init__(
        self, connection: KafkaConnection, name: str, positions: Mapping[TopicPartition, int], fetch_bytes: int
    ) -> None:
        self.positions = dict(positions)
        self._connection, self._topics = connection, list({at.topic for at in positions})
        self._consumer = connection.consumer(
            name, _OPTIONS | {"fetch.max.bytes": fetch_bytes, "message.max.bytes": fetch_bytes}
        )
        self._fetching: set[TopicPartition] = set()
        self._taken: list[Message] = []  # from the client, and not yet returned

    def close(self) -> None:
        self._consumer.close()

    def read(self, wanted: Collection[TopicPartition], seconds: float) -> dict[TopicPartition, Messages]:
        """An entry for each partition, as soon as any has something. Those not `wanted` are no longer fetched."""
        if not self._taken:
            self._fetch_only(set(wanted))
            self._taken = [] if (first := self._consumer.poll(seconds)) is None else [first]
        gathered, count, size = {at: _Gathered() for at in self.positions}, 0, 0
        while self._taken and count < READ_MESSAGES and size < READ_BYTES:
            chunk, chunk_size = self._next_chunk(READ_BYTES - size)
            self._gather(chunk, gathered)
            count, size = count + len(chunk), size + chunk_size
            if count < READ_MESSAGES:
                self._taken = self._taken or self._consumer.consume(CHUNK, 0)
        return {at: each.messages(self.positions[at]) for at, each in gathered.items()}

    def _fetch_only(self, wanted: set[TopicPartition]) -> None:
        """By assigning at our own positions, which a pause would leave to the client."""
        if leaving := self._fetching - wanted:
            self._consumer.incremental_unassign([confluent_kafka.TopicPartition(*at) for at in leaving])
        if coming := wanted - self._fetching:
            self._consumer.incremental_assign(
                [confluent_kafka.TopicPartition(*at, self.positions[at]) for at in coming]
            )
        self._fetching = wanted

    def _next_chunk(self, room: int) -> tuple[list[Message], int]:
        chunk, self._taken = self._taken, []
        if (size := sum(map(len, chunk))) > room:
            count = bisect_left(list(accumulate(map(len, chunk))), room) + 1
            chunk, self._taken = chunk[:count], chunk[count:]
        return chunk, size

    def _gather(self, chunk: list[Message], gathered: dict[TopicPartition, "_Gathered"]) -> None:
        """No Python code runs for each message."""
        errors = list(map(Message.error, chunk))
        if notices := list(compress(chunk, errors)):
            chunk = list(compress(chunk, map(not_, errors)))
        by_topic = groupby(chunk, Message.topic) if self._topics[1:] else zip(self._topics, [chunk], strict=True)
        for topic, of_topic in by_topic:
            for number, run in groupby(of_topic, Message.partition):
                at = TopicPartition(topic, number)
                self.positions[at] = gathered[at].add(list(run))
        for notice in notices:
            self._heed(notice)

    def _heed(self, notice: Message) -> None:
        """The client retries every error that is not dealt with here."""
        error, at = notice.error(), TopicPartition(notice.topic(), notice.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            self.positions[at] = max(self.positions[at], notice.offset())
        elif error.code() in _GONE:
            raise LogsChanged(f"{at}: {error.str()}")
        elif error.code() in _UNREADABLE and at in self._fetching:
            self._pass_over(at, max(self.positions[at], notice.offset() or 0), error.str())
        elif error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise KafkaRefused(f"Kafka at {self._connection.kafka} refused to serve {at}: {error.str()}")

    def _pass_over(self, at: TopicPartition, offset: int, cause: str) -> None:
        """One offset at a time, as a batch that cannot be opened does not tell where it ends."""
        report("offsets_lost", f"Passing over offset {offset} of {at}, whose batch cannot be read: {cause}")
        self.positions[at] = offset + 1
        self._taken = [message for message in self._taken if (message.topic(), message.partition()) != at]
        self._fetch_only(self._fetching - {at})


class _Gathered:
    """What one read has brought of one partition so far."""

    def __init__(self) -> None:
        self._values: list[bytes | None] = []
        self._offsets, self._times = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]

    def add(self, run: list[Message]) -> int:
        """Return the offset after the run."""
        first, end = run[0].offset(), run[-1].offset() + 1
        whole = end - first == len(run)  # only compaction and transactions leave holes
        self._offsets.append(np.arange(first, end) if whole else np.fromiter(map(Message.offset, run), np.int64))
        self._times.append(np.fromiter(map(itemgetter(1), map(Message.timestamp, run)), np.int64, len(run)))
        self._values += map(Message.value, run)
        return end

    def messages(self, end: int) -> Messages:
        return Messages(self._values, np.concatenate(self._offsets), np.concatenate(self._times), end)
