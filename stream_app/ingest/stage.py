"""The ingest agent's work: from a fetch of producers' messages to blocks for the shards, and rejects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np
from aiokafka import TopicPartition

from detectors.core.durations import SECOND, parse_duration
from detectors.core.points import NEVER, Times
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.executor import Lane
from stream_app.formats import Decoded
from stream_app.ingest.watermarks import Marks
from stream_app.kafka.faust_driver import Record
from stream_app.kafka.fetching import Slice
from stream_app.kafka.topics import Topic
from stream_app.model_updates import Announcer, seal_news
from stream_app.monitoring import metrics
from stream_app.wire.blocks import PLACE_BITS, RECORD, Block, Columns, Progress, Run
from stream_app.wire.partitioner import Parcel, Router, seal_blocks
from stream_app.wire.rejects import reject_record

ROUND = 25  # least milliseconds between fetches while points are held anyway; fewer, larger fetches cost less
IDLE_ROUND = 500  # milliseconds between marks when there are no points; sets an idle worker's CPU use
BUSY_FOR = 2 * SECOND  # how long after the last point the marks stay brisk


@dataclass
class _Haul:
    """What one fetch has been decoded into, over all its topics."""

    clock: int
    runs: list[Run] = field(default_factory=list)
    parcels: defaultdict[int, list[Parcel]] = field(default_factory=lambda: defaultdict(list))  # by shard
    times: Times = field(default_factory=lambda: np.zeros(0, np.int64))
    rejects: list[Record] = field(default_factory=list)


class Ingest:
    def __init__(self, config: WorkerConfig) -> None:
        self._config, self.lane = config, Lane("ingest")
        self._decoders = {each.topic: config.decoder(each.format) for each in config.inputs}
        self._routers = {each.topic: Router(config.shards) for each in config.inputs}
        self._last_point = self._last_marks = NEVER

    def take(
        self, inputs: tuple[Topic, ...], partitions: list[TopicPartition], rewound: list[str], announcer: Announcer
    ) -> None:
        """Begin on an assignment."""
        self._marks = Marks(inputs, partitions, parse_duration(self._config.hold), self._config.max_held_points)
        self._partitions, self._rewound, self._announcer = partitions, rewound, announcer

    def wanted(self, heard: Mapping[str, int] | None) -> list[TopicPartition]:
        """The partitions to fetch next, in the order in which to serve them."""
        if not self._config.keyed:
            return self._marks.wanted(heard, now())
        self._partitions = self._partitions[1:] + self._partitions[:1]
        return self._partitions

    def patience(self, last_busy: int) -> int:
        """Milliseconds that the next fetch may wait. `last_busy` is when this worker's shards last got points."""
        busy = not self._config.keyed and now() - max(self._last_point, last_busy) < BUSY_FOR
        return ROUND if busy else IDLE_ROUND

    def route(self, slices: list[Slice]) -> list[list[Record]]:
        """Waves of records. Each must be acknowledged before the next is sent, so that no shard's log has a gap."""
        # The registry is read after the fetch, so a model that was published before a point is ahead of it in the log.
        news = self._announcer.news()
        haul, by_topic = _Haul(now()), defaultdict(list)
        for piece in slices:
            if piece.messages:
                by_topic[piece.partition.topic].append(piece)
            else:
                self._marks.advance(piece, 0, haul.clock)
        for topic, pieces in by_topic.items():
            self._decode(topic, pieces, haul)
        logs: defaultdict[int, list[bytes]] = defaultdict(list)
        for shard, blocks in self._blocks(haul):
            logs[shard] += blocks

        topic = self._config.shards_topic
        first, *later = [
            [Record(topic, value, partition=shard) for shard, value in zip(logs, values, strict=True) if value]
            for values in zip_longest(*logs.values())
        ] or [[]]
        # News needs no wave of its own: the broker takes an idempotent producer's records only in their order.
        told = [Record(topic, value, partition=shard) for shard, each in news.items() for value in seal_news(each)]
        return [told + first + haul.rejects, *later]

    def _decode(self, topic: str, pieces: list[Slice], haul: _Haul) -> None:
        decoder, router = self._decoders[topic], self._routers[topic]
        values = list(chain.from_iterable(piece.messages.values for piece in pieces))
        offsets = np.concatenate([piece.messages.offsets for piece in pieces])
        produced = np.concatenate([piece.messages.times for piece in pieces])
        produced[produced < 0] = haul.clock
        piece_of = np.arange(len(pieces), dtype=np.int32).repeat([len(piece.messages) for piece in pieces])

        decoded = decoder.decode(values, produced)
        metrics.MESSAGES.inc(len(values))
        metrics.SKIPPED.labels("filtered").inc(decoded.filtered)
        for number, reason, detail, points in decoded.rejects:
            metrics.REJECTED.labels(reason).inc(points)
            value, origin = values[number] or b"", (*pieces[piece_of[number]].partition, offsets[number])
            haul.rejects.append(reject_record(self._config.rejects_topic, value, origin, reason, detail))

        run = piece_of[decoded.message]
        router.learn(decoder.names, decoder.epoch)
        columns = Columns(decoded.series, decoded.times, decoded.values, decoded.counters, produced[decoded.message])
        for shard, parcel in router.divide(columns, run + len(haul.runs), _positions(decoded, offsets)):
            haul.parcels[shard].append(parcel)
        sizes = np.bincount(run, minlength=len(pieces)).tolist()
        haul.runs += [self._marks.advance(piece, size, haul.clock) for piece, size in zip(pieces, sizes, strict=True)]
        haul.times = np.concatenate([haul.times, decoded.times])
        self._last_point = haul.clock

    def _blocks(self, haul: _Haul) -> Iterator[tuple[int, list[bytes]]]:
        shards, progress = range(self._config.shards), self._marks.progress(haul.times, haul.clock)
        if self._rewound:
            # Ahead of the points, which a shard would otherwise take for ones that it has had.
            notice, self._rewound = RECORD.seal(Block(Progress(progress.inputs, {}, False, [], self._rewound))), []
            yield from ((shard, [notice]) for shard in shards)
        for shard, (*earlier, last) in haul.parcels.items():
            yield from ((shard, seal_blocks(parcel, haul.runs, progress.unmarked())) for parcel in earlier)
            yield shard, seal_blocks(last, haul.runs, progress)
        # With no points held, marks only pace the search for silent series.
        if not self._config.keyed or haul.clock - self._last_marks >= IDLE_ROUND // 2:
            self._last_marks, marks_alone = haul.clock, RECORD.seal(Block(progress))
            yield from ((shard, [marks_alone]) for shard in shards if shard not in haul.parcels)


def _positions(decoded: Decoded, offsets: Times) -> Times:
    """Each point's offset and its place in its message, as one number."""
    counts = np.bincount(decoded.message)
    places = np.arange(len(decoded)) - (counts.cumsum() - counts)[decoded.message]
    return offsets[decoded.message] << PLACE_BITS | np.minimum(places, (1 << PLACE_BITS) - 1)
