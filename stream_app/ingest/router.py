"""From a fetch of the producers' messages to blocks for the shards, and rejects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np
from aiokafka import TopicPartition

from detectors.core.durations import parse_duration
from detectors.core.points import NEVER, Times
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.formats import Decoded
from stream_app.ingest.watermarks import Watermarks
from stream_app.kafka.faust_driver import OutgoingRecord
from stream_app.kafka.fetching import Slice
from stream_app.kafka.topics import Topic
from stream_app.model_updates import ModelUpdateFeed, encode_update
from stream_app.monitoring import metrics
from stream_app.wire.blocks import PLACE_BITS, RECORD, Block, Columns, Progress, Run
from stream_app.wire.partitioner import Partitioner, ShardPoints, encode_blocks
from stream_app.wire.rejects import reject_record

IDLE_ROUND = 500  # milliseconds between watermarks when there are no points; sets an idle worker's CPU use


@dataclass
class _Batch:
    """What one fetch has been decoded into, over all its topics."""

    clock: int
    runs: list[Run] = field(default_factory=list)
    parts: defaultdict[int, list[ShardPoints]] = field(default_factory=lambda: defaultdict(list))  # by shard
    times: Times = field(default_factory=lambda: np.zeros(0, np.int64))
    rejects: list[OutgoingRecord] = field(default_factory=list)


class Router:
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._decoders = {each.topic: config.decoder(each.format) for each in config.inputs}
        self._partitioners = {each.topic: Partitioner(config.shards) for each in config.inputs}
        self.last_point = self._last_watermarks = NEVER

    def assign(
        self, inputs: tuple[Topic, ...], partitions: list[TopicPartition], rewound: list[str], feed: ModelUpdateFeed
    ) -> None:
        """Begin on an assignment."""
        self._watermarks = Watermarks(
            inputs, partitions, parse_duration(self._config.hold), self._config.max_held_points
        )
        self._partitions, self._rewound, self._feed = partitions, rewound, feed

    def wanted(self, others: Mapping[str, int] | None) -> list[TopicPartition]:
        """The partitions to fetch next, in the order in which to serve them."""
        if not self._config.keyed:
            return self._watermarks.wanted(others, now())
        self._partitions = self._partitions[1:] + self._partitions[:1]
        return self._partitions

    def route(self, slices: list[Slice]) -> list[list[OutgoingRecord]]:
        """Waves of records. Each must be acknowledged before the next is sent, so that no shard's log has a gap."""
        # The registry is read after the fetch, so a model that was published before a point is ahead of it in the log.
        updates = self._feed.updates()
        batch, by_topic = _Batch(now()), defaultdict(list)
        for piece in slices:
            if piece.messages:
                by_topic[piece.partition.topic].append(piece)
            else:
                self._watermarks.advance(piece, 0, batch.clock)
        for topic, pieces in by_topic.items():
            self._decode(topic, pieces, batch)
        logs: defaultdict[int, list[bytes]] = defaultdict(list)
        for shard, blocks in self._blocks(batch):
            logs[shard] += blocks

        topic = self._config.shards_topic
        first, *later = [
            [OutgoingRecord(topic, value, partition=shard) for shard, value in zip(logs, values, strict=True) if value]
            for values in zip_longest(*logs.values())
        ] or [[]]
        # Model updates need no wave of its own: the broker takes an idempotent producer's records only in their order.
        update_records = [
            OutgoingRecord(topic, value, partition=shard)
            for shard, each in updates.items()
            for value in encode_update(each)
        ]
        return [update_records + first + batch.rejects, *later]

    def _decode(self, topic: str, pieces: list[Slice], batch: _Batch) -> None:
        decoder, partitioner = self._decoders[topic], self._partitioners[topic]
        values = list(chain.from_iterable(piece.messages.values for piece in pieces))
        offsets = np.concatenate([piece.messages.offsets for piece in pieces])
        produced = np.concatenate([piece.messages.times for piece in pieces])
        produced[produced < 0] = batch.clock
        piece_of = np.arange(len(pieces), dtype=np.int32).repeat([len(piece.messages) for piece in pieces])

        decoded = decoder.decode(values, produced)
        metrics.MESSAGES.inc(len(values))
        metrics.SKIPPED.labels("filtered").inc(decoded.filtered)
        for number, reason, detail, points in decoded.rejects:
            metrics.REJECTED.labels(reason).inc(points)
            value, origin = values[number] or b"", (*pieces[piece_of[number]].partition, offsets[number])
            batch.rejects.append(reject_record(self._config.rejects_topic, value, origin, reason, detail))

        run = piece_of[decoded.message]
        partitioner.learn(decoder.names, decoder.epoch)
        columns = Columns(decoded.series, decoded.times, decoded.values, decoded.declared, produced[decoded.message])
        for shard, part in partitioner.divide(columns, run + len(batch.runs), _positions(decoded, offsets)):
            batch.parts[shard].append(part)
        sizes = np.bincount(run, minlength=len(pieces)).tolist()
        batch.runs += [
            self._watermarks.advance(piece, size, batch.clock) for piece, size in zip(pieces, sizes, strict=True)
        ]
        batch.times = np.concatenate([batch.times, decoded.times])
        self.last_point = batch.clock

    def _blocks(self, batch: _Batch) -> Iterator[tuple[int, list[bytes]]]:
        shards, progress = range(self._config.shards), self._watermarks.progress(batch.times, batch.clock)
        if self._rewound:
            # Ahead of the points, which a shard would otherwise take for ones that it has had.
            notice, self._rewound = RECORD.encode(Block(Progress(progress.inputs, {}, False, [], self._rewound))), []
            yield from ((shard, [notice]) for shard in shards)
        for shard, (*earlier, last) in batch.parts.items():
            yield from ((shard, encode_blocks(part, batch.runs, progress.without_watermarks())) for part in earlier)
            yield shard, encode_blocks(last, batch.runs, progress)
        # With no points held, watermarks only pace the search for silent series.
        if not self._config.keyed or batch.clock - self._last_watermarks >= IDLE_ROUND // 2:
            self._last_watermarks, watermarks_alone = batch.clock, RECORD.encode(Block(progress))
            yield from ((shard, [watermarks_alone]) for shard in shards if shard not in batch.parts)


def _positions(decoded: Decoded, offsets: Times) -> Times:
    """Each point's offset and its place in its message, as one number."""
    counts = np.bincount(decoded.message)
    places = np.arange(len(decoded)) - (counts.cumsum() - counts)[decoded.message]
    return offsets[decoded.message] << PLACE_BITS | np.minimum(places, (1 << PLACE_BITS) - 1)
