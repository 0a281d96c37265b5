"""From a fetch of the producers' messages to blocks for the shards, and rejects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np

from detectors.core.points import NEVER, Times
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.formats import Decoded
from stream_app.ingest.watermarks import Watermarks
from stream_app.kafka.messages import OutgoingRecord, Slice
from stream_app.monitoring import metrics
from stream_app.updates.answers import AnswerFeed
from stream_app.updates.models import ModelUpdateFeed, encode_update
from stream_app.wire.blocks import PLACE_BITS, RECORD, Block, Columns, Progress, Run
from stream_app.wire.partitioner import Partitioner, ShardPoints, encode_blocks
from stream_app.wire.rejects import reject_record


@dataclass
class _Batch:
    """What one fetch has been decoded into, over all its topics."""

    clock: int
    runs: list[Run] = field(default_factory=list)
    parts: defaultdict[int, list[ShardPoints]] = field(default_factory=lambda: defaultdict(list))  # by shard
    times: Times = field(default_factory=lambda: np.zeros(0, np.int64))
    rejects: list[OutgoingRecord] = field(default_factory=list)


class Router:
    def __init__(self, config: WorkerConfig, idle_round: int) -> None:
        """A shard that gets no points is told the watermarks every `idle_round` milliseconds."""
        self._config, self._idle_round = config, idle_round
        self._decoders = {each.topic: config.decoder(each.format) for each in config.inputs}
        self._partitioners = {each.topic: Partitioner(config.shards) for each in config.inputs}
        self._last_watermarks = NEVER

    def assign(self, watermarks: Watermarks, rewound: list[str], feed: ModelUpdateFeed, answers: AnswerFeed) -> None:
        """Begin on an assignment."""
        self._watermarks, self._rewound, self._feed, self._answers = watermarks, rewound, feed, answers

    def route(self, slices: list[Slice]) -> tuple[list[list[OutgoingRecord]], list[OutgoingRecord]]:
        """Waves of records, and rejects. A wave is acknowledged before the next, so that no shard's log has a gap."""
        # Redis is read after the fetch, so a model or an answer stored before a point is ahead of it in the log.
        updates, answers = self._feed.updates(), self._answers.records()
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
        # Model updates need no wave of their own: a broker takes an idempotent producer's records only in order.
        update_records = [
            OutgoingRecord(topic, value, partition=shard)
            for shard, each in updates.items()
            for value in encode_update(each)
        ]
        return [answers + update_records + first, *later], batch.rejects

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

    def _blocks(self, batch: _Batch) -> Iterator[tuple[int, list[bytes]]]:
        shards, progress = range(self._config.shards), self._watermarks.progress(batch.times, batch.clock)
        if self._rewound:
            # Ahead of the points, which a shard would otherwise take for ones that it has had.
            notice, self._rewound = RECORD.encode(Block(Progress(progress.inputs, {}, False, [], self._rewound))), []
            yield from ((shard, [notice]) for shard in shards)
        for shard, (*earlier, last) in batch.parts.items():
            yield from ((shard, encode_blocks(part, batch.runs, progress.without_watermarks())) for part in earlier)
            yield shard, encode_blocks(last, batch.runs, progress)
        if batch.clock - self._last_watermarks >= self._idle_round // 2:
            self._last_watermarks, watermarks_alone = batch.clock, RECORD.encode(Block(progress))
            yield from ((shard, [watermarks_alone]) for shard in shards if shard not in batch.parts)


def _positions(decoded: Decoded, offsets: Times) -> Times:
    """Each point's offset and its place in its message, as one number."""
    counts = np.bincount(decoded.message)
    places = np.arange(len(decoded)) - (counts.cumsum() - counts)[decoded.message]
    return offsets[decoded.message] << PLACE_BITS | np.minimum(places, (1 << PLACE_BITS) - 1)
