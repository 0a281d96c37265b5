"""Reading the evidence topic and the rejects topic, with no consumer group."""

import confluent_kafka
import msgspec

from detectors.core.events import rfc3339
from detectors.core.records import records_of, take
from detectors.groups.evidence import EVIDENCE
from outvote.console.state.journal import Pile, RecentJournal, end_to_end
from outvote.console.state.series import SeriesIndex
from outvote.console.state.stops import STOP, Stop
from outvote.oncall.journal import Entries
from stream_app.config import WorkerConfig
from stream_app.kafka.history_reader import FETCH_BYTES, extents_from, read_extents
from stream_app.kafka.log_ends import ANSWER_SECONDS, OffsetLookup
from stream_app.kafka.messages import LogsChanged, Messages, TopicPartition
from stream_app.kafka.reader import Reader
from stream_app.wire.blocks import decoded
from stream_app.wire.reports import EVIDENCE_RECORD, Report

CLIENT = "outvote-console"
# The past is read backwards in slices, each of which is sized from the one before.
FIRST_SLICE, LONGEST_SLICE, SLICE_BYTES = 200, 50_000, 64 << 20
MOST_REJECTS, SHOWN_BYTES = 50, 300


class EvidenceFollower:
    """`follow` and `go_back` belong in a thread each. Nothing is read until `begin`."""

    def __init__(self, config: WorkerConfig, journal: RecentJournal, series: SeriesIndex) -> None:
        self._config, self._journal, self._series = config, journal, series
        self._at = TopicPartition(config.evidence_topic, 0)
        self._reader: Reader | None = None
        self._readings, self._slice = 0, FIRST_SLICE
        self._past: range | None = None  # the offsets that are yet to be read

    @property
    def is_following(self) -> bool:
        return self._reader is not None

    @property
    def has_past(self) -> bool:
        """Whether it has read as far back as it will."""
        return self._past is not None and not self._past

    def begin(self, extent: range) -> None:
        self._readings, self._past = self._readings + 1, extent
        self._journal.is_whole = False
        self._reader = Reader(self._config, CLIENT, {self._at: extent.stop}, FETCH_BYTES)

    def follow(self) -> None:
        if reader := self._reader:
            try:
                while messages := reader.read([self._at], 0)[self._at]:
                    self._take_in(messages, self._journal.live)
            except LogsChanged:
                self._reader = None
                reader.close()

    def go_back(self) -> None:
        """By one slice."""
        if (past := self._past) is None:
            return
        if not past or self._journal.is_full:
            self._past, self._journal.is_whole = range(0), not self._journal.is_full
            return
        part, pile, size = past[-self._slice :], Pile(), 1
        try:
            with self._config.explained(f"read the topic {self._at.topic}"):
                for _, messages in read_extents(self._config, {self._at: part}):
                    count = int(messages.offsets.searchsorted(part.stop))
                    own = Messages(
                        messages.values[:count], messages.offsets, messages.times, min(messages.end, part.stop)
                    )
                    size += self._take_in(own, pile)
        except LogsChanged:  # Kafka has dropped the rest
            part = past
        self._journal.seal(pile, (self._readings, part.stop))
        self._slice = max(min(4 * self._slice, LONGEST_SLICE, self._slice * SLICE_BYTES // size), 1)
        if self._past is past:
            self._past = past[: -len(part)]

    def _take_in(self, messages: Messages, pile: Pile) -> int:
        """Return their bytes."""
        reports = [each for each in decoded(EVIDENCE_RECORD, messages.values) if isinstance(each, Report)]
        if parts := list(filter(None, map(Entries.of_report, reports))):
            entries = end_to_end(parts)
            self._journal.add(pile, entries, (self._readings, messages.end))
            self._series.add_verdicts(entries.evidence)
        for evidence in (each.evidence.load(EVIDENCE, "evidence") for each in reports if each.evidence):
            markers = take(evidence, evidence["stale"])
            self._series.add_stops(records_of(STOP, (markers["key"], markers["time"], Stop.STALE)))
        self._series.add_names([name for report in reports for name in report.names])
        return sum(map(len, filter(None, messages.values)))


class Reject(msgspec.Struct, frozen=True):
    time: str
    reason: str
    detail: str
    topic: str
    message: str  # its start


class KafkaWatch:
    """Tells whether Kafka answers, starts the follower, and keeps the latest rejects."""

    def __init__(self, config: WorkerConfig, follower: EvidenceFollower) -> None:
        self._config, self._follower = config, follower
        self._lookup, self._admin = OffsetLookup(config, CLIENT), config.admin()
        self._consumer = config.consumer(CLIENT, {"fetch.max.bytes": FETCH_BYTES, "message.max.bytes": FETCH_BYTES})
        self._read_to: dict[TopicPartition, int] = {}
        self._is_checked = False
        self.rejects: list[Reject] = []  # the latest first

    def look(self) -> None:
        """Before the first worker has started, there are no topics."""
        config = self._config
        if not self._is_checked:
            config.check()
        self._is_checked = False
        with config.explained("describe the topics"):
            topics = self._admin.describe([config.evidence_topic, config.rejects_topic])
            if config.evidence_topic in topics and not self._follower.is_following:
                extents = extents_from(config, config.evidence_topic, None)
                self._follower.begin(extents[TopicPartition(config.evidence_topic, 0)])
            if topic := topics.get(config.rejects_topic):
                partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
                self._read_rejects(self._lookup.extents(partitions, ANSWER_SECONDS))
        self._is_checked = True

    def _read_rejects(self, extents: dict[TopicPartition, range]) -> None:
        """However many have come, only the last of each partition are fetched."""
        unread = {
            at: new
            for at, extent in extents.items()
            if (new := [each for each in extent[-MOST_REJECTS:] if not each < self._read_to.get(at, 0) <= extent.stop])
        }
        if not unread:
            return
        self._consumer.assign([confluent_kafka.TopicPartition(*at, offsets[0]) for at, offsets in unread.items()])
        messages = self._consumer.consume(sum(map(len, unread.values())), 1)
        self._consumer.unassign()
        found = [each for each in messages if not each.error()]
        self._read_to |= {TopicPartition(each.topic(), each.partition()): each.offset() + 1 for each in found}
        self.rejects = sorted([*map(_reject, found[::-1]), *self.rejects], key=lambda each: each.time, reverse=True)
        del self.rejects[MOST_REJECTS:]


def _reject(message: confluent_kafka.Message) -> Reject:
    headers = {name: (text or b"").decode(errors="replace") for name, text in message.headers() or ()}
    start = (message.value() or b"")[:SHOWN_BYTES].decode(errors="replace")
    time = rfc3339(message.timestamp()[1] // 1000 * 1000)
    return Reject(time, headers.get("reason", ""), headers.get("detail", ""), headers.get("topic", ""), start)
