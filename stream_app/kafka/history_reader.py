"""A topic's past as history to train on, through the decoders that the stream uses."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from detectors.core.durations import HOUR, SECOND
from detectors.core.errors import OutvoteError
from detectors.core.points import Declared, Points
from stream_app.connection import KafkaConnection
from stream_app.formats import Decoder

# Kafka can seek only by a record's time. This is how far a point's own clock may run ahead of that.
CLOCK_SKEW = HOUR
# With no record for this long, the broker is taken to be gone. It outlasts a change of leader.
STALL_TIMEOUT = 30 * SECOND
# Messages decoded at once, which bounds the memory that they take as Python objects.
FETCH_MESSAGES = 20_000
# The end is known beforehand, so there is never a reason to wait long for more records.
POLL = 100  # ms

_EARLIEST, _LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class NoPoints(OutvoteError):
    """The topic was read, and holds none of the points that were asked for."""


@dataclass(frozen=True)
class TopicHistory:
    points: Points  # in time order
    counters: set[str]  # the series that their producer calls running totals
    rejected: Counter[str]  # by reason
    first_reject: str | None


def read_topic(
    connection: KafkaConnection, topic: str, decoder: Decoder, start: int | None = None, end: int | None = None
) -> TopicHistory:
    """The points from `start` up to but not including `end`, by their own times. No consumer group is touched."""
    connection.check()
    partitions = _partitions(connection, topic)
    gathered = _Gathered(decoder, _EARLIEST if start is None else start, _LATEST if end is None else end)

    async def gather() -> None:
        async with AIOKafkaConsumer(
            **connection.client_options(),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=POLL,
        ) as consumer:
            async for records in _fetches(consumer, await _bounds(consumer, partitions, start)):
                gathered.add(records)

    with connection.explained(f"read the topic {topic}"):
        try:
            asyncio.run(gather())
        except TimeoutError:
            raise OutvoteError(f"Kafka at {connection.kafka} stopped answering while {topic} was read") from None
    if not gathered.numbers:
        within = "" if start is None and end is None else " in that time range"
        filtered = f"{gathered.filtered:,} were left out by `include` and `exclude`" if gathered.filtered else None
        outside = f"{gathered.outside:,} lie outside it" if gathered.outside else None
        why = outside or filtered or gathered.first_reject
        raise NoPoints(f"the topic {topic} has no points{within}" + (f": {why}" if why else ""))
    return TopicHistory(gathered.points(), gathered.counters, gathered.rejected, gathered.first_reject)


def _partitions(connection: KafkaConnection, topic: str) -> list[TopicPartition]:
    with connection.admin(f"describe the topic {topic}") as admin:
        # Listing first, as a broker may create a topic that is asked for by name.
        if topic not in admin.list_topics():
            raise OutvoteError(f"Kafka at {connection.kafka} has no topic {topic!r}, or this user may not read it")
        return [TopicPartition(topic, number) for number in range(len(admin.describe_topics([topic])[0]["partitions"]))]


async def _bounds(
    consumer: AIOKafkaConsumer, partitions: list[TopicPartition], start: int | None
) -> dict[TopicPartition, int]:
    """Seek to where the range may start, and return where each partition ends now.

    That end holds whatever the range's, because old points can be sent at any later time.
    """
    consumer.assign(partitions)
    ends = await consumer.end_offsets(partitions)
    if start is not None:
        firsts = await consumer.offsets_for_times(dict.fromkeys(partitions, max(start - CLOCK_SKEW, 0)))
        for partition, first in firsts.items():
            consumer.seek(partition, first.offset if first else ends[partition])
    return ends


async def _fetches(consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> AsyncIterator[list[ConsumerRecord]]:
    progress: dict[TopicPartition, int] = {}
    progressed_at = time.monotonic()
    while True:
        # Positions, not records, show the end: the last offsets may be transaction markers.
        async with asyncio.timeout(STALL_TIMEOUT / SECOND):
            positions = {partition: await consumer.position(partition) for partition in ends}
        unread = [partition for partition in ends if positions[partition] < ends[partition]]
        if not unread:
            return
        consumer.pause(*ends.keys() - unread)
        if positions != progress:
            progress, progressed_at = positions, time.monotonic()
        elif time.monotonic() - progressed_at > STALL_TIMEOUT / SECOND:
            raise TimeoutError
        for records in (await consumer.getmany(timeout_ms=POLL, max_records=FETCH_MESSAGES)).values():
            yield records


class _Gathered:
    """The points in range so far, with series numbers that outlast the decoder's."""

    def __init__(self, decoder: Decoder, start: int, end: int) -> None:
        self._decoder, self._start, self._end = decoder, start, end
        self._parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.numbers: dict[str, int] = {}
        self.counters: set[str] = set()
        self.rejected: Counter[str] = Counter()
        self.first_reject: str | None = None
        self.filtered = self.outside = 0

    def add(self, records: list[ConsumerRecord]) -> None:
        record_times = np.array([record.timestamp for record in records], np.int64)
        decoded = self._decoder.decode([record.value for record in records], record_times)
        self.filtered += decoded.filtered
        for reject in decoded.rejects:
            self.rejected[reject.reason] += reject.points
            record = records[reject.message]
            self.first_reject = (
                self.first_reject or f"partition {record.partition}, offset {record.offset}: {reject.detail}"
            )
        wanted = (decoded.times >= self._start) & (decoded.times < self._end)
        self.outside += len(wanted) - int(wanted.sum())
        names, (present, places) = self._decoder.names, np.unique(decoded.series[wanted], return_inverse=True)
        numbers = [self.numbers.setdefault(names[index], len(self.numbers)) for index in present.tolist()]
        self.counters.update(
            names[index]
            for index in np.unique(decoded.series[wanted & (decoded.declared == Declared.COUNTER)]).tolist()
        )
        self._parts.append((np.array(numbers, np.int32)[places], decoded.times[wanted], decoded.values[wanted]))

    def points(self) -> Points:
        """Numbered and ordered in a way that does not depend on which partition answered first."""
        series, times, values = map(np.concatenate, zip(*self._parts, strict=True))
        names = sorted(self.numbers)
        ranks = np.argsort([self.numbers[name] for name in names]).astype(np.int32)[series]
        return Points(names, ranks, times, values)[np.lexsort((ranks, times))]
