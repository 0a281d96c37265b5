"""A topic's past as history to train on, through the decoders that the stream uses."""

import time
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from confluent_kafka import KafkaException

from detectors.core.durations import HOUR
from detectors.core.errors import OutvoteError
from detectors.core.points import Declared, DeclaredTypes, Points
from detectors.increments import summed
from stream_app.access.connection import KafkaConnection
from stream_app.formats import Decoder
from stream_app.kafka.log_ends import OffsetLookup
from stream_app.kafka.messages import LogsChanged, Messages, TopicPartition
from stream_app.kafka.reader import Reader
from stream_app.monitoring.faults import RETRY_SECONDS

# Kafka can seek only by a record's time. This is how far a point's own clock may run ahead of that.
CLOCK_SKEW = HOUR
# With no record for this long, the broker is taken to be gone. It outlasts a change of leader.
STALL_SECONDS = 30
LEADER_SECONDS = 10  # for a new topic to get its leaders, or an election to end
# The whole history is to fit in memory, so fetches need not be as small as a worker's.
FETCH_BYTES = 1 << 20
CLIENT = "outvote-history"

_EARLIEST, _LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class NoPoints(OutvoteError):
    """The topic was read, and holds none of the points that were asked for."""


@dataclass(frozen=True)
class TopicHistory:
    points: Points  # in time order
    declared: DeclaredTypes
    rejected: Counter[str]  # by reason
    first_reject: str | None


def read_topic(
    connection: KafkaConnection, topic: str, decoder: Decoder, start: int | None = None, end: int | None = None
) -> TopicHistory:
    """The points from `start` up to but not including `end`, by their own times. No consumer group is touched."""
    connection.check()
    gathered = _Gathered(decoder, _EARLIEST if start is None else start, _LATEST if end is None else end)
    with connection.explained(f"read the topic {topic}"):
        try:
            for at, messages in read_extents(
                connection, extents_from(connection, topic, None if start is None else start - CLOCK_SKEW)
            ):
                gathered.add(at, messages)
        except LogsChanged as change:
            raise OutvoteError(f"records were deleted while they were read, in {change}") from None
    if not gathered.numbers:
        within = "" if start is None and end is None else " in that time range"
        filtered = f"{gathered.filtered:,} were left out by `include` and `exclude`" if gathered.filtered else None
        outside = f"{gathered.outside:,} lie outside it" if gathered.outside else None
        why = outside or filtered or gathered.first_reject
        raise NoPoints(f"the topic {topic} has no points{within}" + (f": {why}" if why else ""))
    return TopicHistory(gathered.points(), gathered.declared, gathered.rejected, gathered.first_reject)


def extents_from(connection: KafkaConnection, topic: str, start: int | None) -> dict[TopicPartition, range]:
    """From the first record at or after `start` to where each partition ends now."""
    if not (found := connection.admin().describe([topic])):
        raise OutvoteError(f"Kafka at {connection.kafka} has no topic {topic!r}")
    partitions = [TopicPartition(topic, number) for number in range(found[topic].partitions)]
    deadline = time.monotonic() + LEADER_SECONDS
    with closing(OffsetLookup(connection, CLIENT, committed=True)) as lookup:
        while True:
            try:
                extents = lookup.extents(partitions, STALL_SECONDS)
                if start is None:
                    return extents
                firsts = lookup.offsets(partitions, max(start, 0), STALL_SECONDS)
                break
            except KafkaException:
                if time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)
    return {at: range(first, extents[at].stop) for at, first in firsts.items() if first >= 0}


def read_extents(
    connection: KafkaConnection, extents: dict[TopicPartition, range]
) -> Generator[tuple[TopicPartition, Messages], None, None]:
    positions, moved = {at: extent.start for at, extent in extents.items()}, time.monotonic()
    with closing(Reader(connection, CLIENT, positions, FETCH_BYTES)) as reader:
        while unread := [at for at, extent in extents.items() if reader.positions[at] < extent.stop]:
            yield from ((at, messages) for at, messages in reader.read(unread, 1).items() if messages)
            if reader.positions != positions:
                positions, moved = dict(reader.positions), time.monotonic()
            elif time.monotonic() - moved > STALL_SECONDS:
                raise OutvoteError(f"Kafka at {connection.kafka} stopped answering while {unread[0]} was read")


class _Gathered:
    """The points in range so far, with series numbers that outlast the decoder's."""

    def __init__(self, decoder: Decoder, start: int, end: int) -> None:
        self._decoder, self._start, self._end = decoder, start, end
        self._parts: list[tuple[np.ndarray, ...]] = []
        self.numbers: dict[str, int] = {}
        self.declared: dict[str, Declared] = {}
        self.rejected: Counter[str] = Counter()
        self.first_reject: str | None = None
        self.filtered = self.outside = 0

    def add(self, at: TopicPartition, messages: Messages) -> None:
        decoded = self._decoder.decode(messages.values, messages.times)
        self.filtered += decoded.filtered
        for reject in decoded.rejects:
            self.rejected[reject.reason] += reject.points
            place = f"partition {at.partition}, offset {messages.offsets[reject.message]}"
            self.first_reject = self.first_reject or f"{place}: {reject.detail}"
        wanted = (decoded.times >= self._start) & (decoded.times < self._end)
        self.outside += len(wanted) - int(wanted.sum())
        names, (present, places) = self._decoder.names, np.unique(decoded.series[wanted], return_inverse=True)
        numbers = [self.numbers.setdefault(names[index], len(self.numbers)) for index in present.tolist()]
        declared = decoded.declared[wanted]
        for kind in Declared.GAUGE, Declared.COUNTER:
            self.declared.update(
                (names[index], kind) for index in present[np.unique(places[declared == kind])].tolist()
            )
        self._parts.append(
            (np.array(numbers, np.int32)[places], decoded.times[wanted], decoded.values[wanted], declared)
        )

    def points(self) -> Points:
        """Numbered and ordered in a way that does not depend on which partition answered first."""
        series, times, values, declared = map(np.concatenate, zip(*self._parts, strict=True))
        names = sorted(self.numbers)
        ranks = np.argsort([self.numbers[name] for name in names]).astype(np.int32)[series]
        order = np.lexsort((ranks, times))
        return summed(Points(names, ranks, times, values)[order], declared[order])
