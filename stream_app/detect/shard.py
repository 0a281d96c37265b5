"""One shard: an engine, and all else that a replay of its log must find as it was.

The events are a function of the log alone. They do not depend on how the log is cut into fetches, nor on any clock.
"""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from detectors.core.durations import parse_duration
from detectors.core.errors import NewerFormat, OutvoteError
from detectors.core.events import Event, rfc3339
from detectors.core.points import NEVER, Rows, Times
from detectors.core.rules import Rules
from detectors.core.verdicts import Verdicts
from detectors.engine import Engine, Loader
from detectors.no_data import NoDataMonitor
from stream_app.config import WorkerConfig
from stream_app.detect.checkpoint_store import Checkpoint
from stream_app.detect.latest_verdicts import LatestVerdicts
from stream_app.detect.manifest import MANIFEST, Manifest
from stream_app.detect.reorder_buffer import ReorderBuffer
from stream_app.detect.shard_models import ShardModels
from stream_app.kafka.faust_driver import OutgoingRecord
from stream_app.kafka.records import Messages
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import report
from stream_app.wire.blocks import PLACE_BITS, RECORD, Block, Columns, ModelUpdate
from stream_app.wire.rejects import reject_record

NO_ROW = -1


@dataclass
class Output:
    events: list[Event] = field(default_factory=list)
    rejects: list[OutgoingRecord] = field(default_factory=list)
    verdicts: list[Verdicts] = field(default_factory=list)
    produced: list[Times] = field(default_factory=list)


class Shard:
    def __init__(self, config: WorkerConfig, load: Loader, checkpoint: Checkpoint | None = None) -> None:
        self._config, rules = config, Rules(config.rules)
        self._max_series = -(-config.max_series // config.shards)
        self._sweep_every, self._expiry = parse_duration(config.silent_grace), parse_duration(config.series_expiry)
        stored = MANIFEST.decode(checkpoint.manifest) if checkpoint else Manifest(config.shards)
        self.topic_id, self.offset, self.sources = stored.topic_id, stored.offset, stored.sources
        self.models, self._next_sweep = ShardModels(load, stored.models, stored.cursor), stored.next_sweep
        self.no_data = NoDataMonitor(stored.no_data)
        self.buffer = ReorderBuffer(-(-config.max_held_points // config.shards), stored.held)
        self.engine = self.models.restore_engine(checkpoint.engine, rules) if checkpoint else Engine(rules)
        self.latest = LatestVerdicts(bool(config.export_series))
        self._released: list[Columns] = []

    def checkpoint(self) -> Checkpoint:
        manifest = Manifest(
            shards=self._config.shards,
            topic_id=self.topic_id,
            offset=self.offset,
            sources=self.sources,
            held=self.buffer.stored(),
            no_data=self.no_data.stored(),
            next_sweep=self._next_sweep,
            cursor=self.models.cursor,
            models=self.models.current,
        )
        return Checkpoint(MANIFEST.encode(manifest), self.engine.snapshot())

    def apply(self, messages: Messages, out: Output) -> bool:
        """Go through a stretch of the log, and say whether it held more than watermarks."""
        eventful, events = False, len(out.events)
        for record in map(_decode, messages.values):
            if isinstance(record, ModelUpdate):
                self._score(out)
                eventful |= self.change_models(record)
            elif record:
                eventful |= bool(record.names)
                self._apply_block(record, out)
        self._score(out)
        self.offset = messages.end
        return eventful or len(out.events) > events

    def change_models(self, update: ModelUpdate) -> bool:
        changes = self.models.apply(update, self.engine)
        for row in self.engine.rows([series for series, version in changes.items() if not version]).tolist():
            self.no_data.abandon(row)
        return bool(changes)

    def _apply_block(self, block: Block, out: Output) -> None:
        if block.names:
            self._buffer_points(block, out)
        self.no_data.tick(block.progress.ticks)
        self.sources.update(block.progress)
        watermark = self.sources.lowest_watermark
        released, early = self.buffer.release(-NEVER if self._config.keyed else watermark, len(self.engine.names))
        if released:
            self._released.append(released)
        if early:
            metrics.EARLY_RELEASES.inc(early)
        # In a backlog a series that seems to have stopped may only be further on in the log.
        if watermark >= self._next_sweep and watermark != NEVER and not self.sources.lagging:
            self._next_sweep = watermark + self._sweep_every
            self._score(out)
            self._sweep(watermark, out)

    def _buffer_points(self, block: Block, out: Output) -> None:
        """Drop what ingest has delivered before, and give the rest their rows."""
        points, run = Columns.unpack(block.points), np.frombuffer(block.run, "<i4")
        position, expected = np.frombuffer(block.position, "<i8"), self.sources.next_position
        lowest = np.array([expected.get(each.source, 0) for each in block.runs])
        kept = position >= lowest[run]
        np.maximum.at(lowest, run, position + 1)
        expected.update(zip((each.source for each in block.runs), lowest.tolist(), strict=True))
        if repeats := len(kept) - int(np.count_nonzero(kept)):
            metrics.SKIPPED.labels("redelivered").inc(repeats)

        named, points.series = points.series, self._rows(block.names)[points.series]
        for index in np.flatnonzero(kept & (points.series == NO_ROW)).tolist():
            kept[index] = False
            source, offset = block.runs[run[index]].source, int(position[index]) >> PLACE_BITS
            out.rejects.append(self._refuse(block.names[named[index]], points, index, source, offset))
        if not kept.all():
            points, run = points[kept], run[kept]

        stamps = [each.stamp for each in block.runs]
        names = self.engine.names
        out.events += self.no_data.record_points(points.series, points.times, max(stamps), block.progress.ticks, names)
        if self.buffer or not self._config.keyed:
            self.buffer.add(points, np.array(stamps)[run])
        elif points:
            self._released.append(points)

    def _rows(self, names: list[str]) -> Rows:
        room = self._max_series - len(self.engine)
        if len(names) <= room:
            rows = self.engine.rows(names)
        else:
            known = np.array([name in self.engine for name in names])
            fits = known | (np.cumsum(~known) <= room)
            rows = np.full(len(names), NO_ROW, np.int32)
            rows[fits] = self.engine.rows([name for name, fit in zip(names, fits.tolist(), strict=True) if fit])
        return rows

    def _refuse(self, series: str, points: Columns, index: int, source: str, offset: int) -> OutgoingRecord:
        """The message's own bytes stayed with ingest, so the point is written anew."""
        metrics.REJECTED.labels(metrics.SERIES_LIMIT).inc()
        point = {"series": series, "timestamp": rfc3339(int(points.times[index])), "value": float(points.values[index])}
        topic, partition, _ = source.split("/")
        detail = f"a new series, and its shard has its part of max_series, {self._config.max_series:,}"
        value = msgspec.json.encode(point)
        return reject_record(
            self._config.rejects_topic, value, (topic, partition, offset), metrics.SERIES_LIMIT, detail
        )

    def _score(self, out: Output) -> None:
        """Score what has been released. Doing so once for many blocks changes nothing but the cost."""
        if not self._released:
            return
        points, self._released = Columns.join(self._released), []
        verdicts = self.engine.process(points.series, points.times, points.values, points.declared)
        if verdicts.change.any() or (self._config.every_point and verdicts.anomaly.any()):
            out.events += self.engine.events(verdicts, self._config.every_point)
        out.verdicts.append(verdicts)
        out.produced.append(points.produced)
        self.latest.note(verdicts)

    def _sweep(self, watermark: int, out: Output) -> None:
        overview, names = self.engine.overview(), self.engine.names
        out.events += self.no_data.find_silent(overview, self._config.silent_after, names)
        expired, resolved = self.no_data.expire(overview, watermark, self._expiry, names)
        if len(expired):
            out.events += resolved
            current = self.models.current
            trained = {names[row]: current[names[row]] for row in expired.tolist() if names[row] in current}
            self.engine.forget(expired)
            self.latest.forget(expired)
            # A series that returns must find its model.
            self.models.install(trained, self.engine)
            self.models.changed = True
            metrics.EXPIRED.inc(len(expired))


def _decode(value: bytes | None) -> Block | ModelUpdate | None:
    try:
        return RECORD.decode(value or b"")
    except NewerFormat:
        raise
    except OutvoteError as error:
        report("block_corrupt", f"Passing over a record of the internal topic: {error}")
        return None
