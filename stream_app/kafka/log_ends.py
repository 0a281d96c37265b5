"""Where logs begin and end, and when they were seen to end there.

A consumer that gets nothing cannot tell an idle partition from a frozen broker or an open transaction. A reader that
has reached an end that was seen at some time has read all that was written before that time.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaException

from detectors.core.durations import SECOND
from detectors.core.points import NEVER
from stream_app.access.connection import KafkaConnection, cause_of, checked
from stream_app.clock import now
from stream_app.kafka.messages import TopicPartition
from stream_app.monitoring.faults import Downtime

LOOK_SECONDS = 0.1  # between looks, by which a watermark is older than it could be
LOOKS_KEPT = 20
ANSWER_SECONDS = 2.0
PATIENCE = 2 * SECOND  # a change of leader or a new login takes less, and is no fault

Offsets = dict[TopicPartition, int]


class OffsetLookup:
    """Asks the partitions' leaders. Its methods block, and raise `KafkaException`."""

    def __init__(self, connection: KafkaConnection, name: str, committed: bool = False) -> None:
        """Unless `committed`, an end lies beyond an open transaction, and so is not reached before that is over."""
        isolation = "read_committed" if committed else "read_uncommitted"
        self._consumer = connection.consumer(name, {"isolation.level": isolation})

    def close(self) -> None:
        self._consumer.close()

    def extents(self, partitions: Collection[TopicPartition], seconds: float) -> dict[TopicPartition, range]:
        first, end = (self.offsets(partitions, time, seconds) for time in (OFFSET_BEGINNING, OFFSET_END))
        return {at: range(first[at], end[at]) for at in partitions}

    def offsets(self, partitions: Collection[TopicPartition], time: int, seconds: float) -> Offsets:
        """Of the first record at or after a time, or negative if there is none. Two special times give the ends."""
        if not partitions:
            return {}
        self._consumer.poll(0)  # drops the client's reports, which would pile up, and lets it ask for a token
        try:
            asked = [confluent_kafka.TopicPartition(*at, time) for at in partitions]
            answers = checked(self._consumer.offsets_for_times(asked, seconds))
        except KafkaException:
            self._find_leaders({at.topic for at in partitions})
            raise
        return {TopicPartition(answer.topic, answer.partition): answer.offset for answer in answers}

    def _find_leaders(self, topics: set[str]) -> None:
        """A leader that is frozen does not say that it has been replaced."""
        with suppress(KafkaException):
            for topic in topics:
                self._consumer.list_topics(topic, ANSWER_SECONDS / 2)


class LogEnds:
    """Looks at the ends of some logs again and again, and so also tells whether Kafka is failing."""

    def __init__(self, partitions: Collection[TopicPartition], downtime: Downtime) -> None:
        self._partitions, self._downtime = partitions, downtime
        self._looks: tuple[tuple[int, Offsets], ...] = ()  # the latest first

    def behind(self, at: TopicPartition, position: int) -> int:
        return max(self._looks[0][1][at] - position, 0) if self._looks else 0

    def as_of(self, at: TopicPartition, position: int) -> int:
        """The time of the latest look whose end a reader has reached, or `NEVER` if that is long ago."""
        return next((time for time, ends in self._looks if ends[at] <= position), NEVER)

    @contextmanager
    def watching(self, connection: KafkaConnection, name: str) -> Iterator[None]:
        over = threading.Event()
        threading.Thread(target=self._watch, args=(OffsetLookup(connection, name), over), daemon=True).start()
        try:
            yield
        finally:
            over.set()

    def _watch(self, lookup: OffsetLookup, over: threading.Event) -> None:
        failing_since = None
        while not over.is_set():
            asked = now()  # not the time of the answer: this process may be frozen in between
            try:
                ends = lookup.offsets(self._partitions, OFFSET_END, ANSWER_SECONDS)
            except KafkaException as failure:
                failing_since = failing_since or now()
                if now() - failing_since >= PATIENCE and not over.is_set():
                    self._downtime.begin(f"no leader tells where its log ends: {cause_of(failure)}")
            else:
                self._looks, failing_since = ((asked, ends), *self._looks[: LOOKS_KEPT - 1]), None
                self._downtime.end()
            over.wait(LOOK_SECONDS)
        lookup.close()
