"""One shard: an engine, and all else that a replay of its log must find as it was.

The events are a function of the log alone. They do not depend on how the log is cut into fetches, nor on any clock.
"""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from detectors.core.durations import parse_duration
from detectors.core.events import Event, rfc3339
from detectors.core.points import NEVER, Declared, Flags, Rows, Times
from detectors.core.records import StoredArray
from detectors.core.rules import Rules
from detectors.core.verdicts import Verdicts
from detectors.engine import CHUNK, Engine, Loader
from detectors.increments import Increments, Sums
from detectors.turnover import NOTICE
from stream_app.checkpoints.store import Checkpoint
from stream_app.config import WorkerConfig
from stream_app.detect.forwarding import Forwarder
from stream_app.detect.latest_verdicts import LatestVerdicts
from stream_app.detect.manifest import MANIFEST, Manifest
from stream_app.detect.reorder_buffer import ReorderBuffer
from stream_app.detect.roster import NO_ROW, Roster
from stream_app.detect.shard_models import ShardModels
from stream_app.detect.skipped import note_skipped
from stream_app.detect.sources import Horizon
from stream_app.kafka.messages import Messages, OutgoingRecord
from stream_app.monitoring import metrics
from stream_app.wire.answers import AnswerUpdate
from stream_app.wire.blocks import NO_POINTS, PLACE_BITS, RECORD, Block, Columns, ModelUpdate, Notices, decoded
from stream_app.wire.partitioner import MAX_RECORD_BYTES
from stream_app.wire.rejects import reject_record
from stream_app.wire.reports import Forwarded, Standing

NOTICES_PER_RECORD = MAX_RECORD_BYTES // NOTICE.itemsize
SCORED_AT_ONCE = 3 * CHUNK  # points, whose verdicts stay in cache while they are forwarded, and fill about one report
ALL_READ = Horizon(-NEVER, True, False)


@dataclass
class Output:
    events: list[Event] = field(default_factory=list)
    notices: list[bytes] = field(default_factory=list)  # records for every shard's log
    forwarded: Forwarded = field(default_factory=Forwarded)
    rejects: list[OutgoingRecord] = field(default_factory=list)
    verdicts: list[Verdicts] = field(default_factory=list)
    produced: list[Times] = field(default_factory=list)


class Shard:
    def __init__(self, config: WorkerConfig, load: Loader, checkpoint: Checkpoint | None = None) -> None:
        self._config, rules = config, Rules(config.rules)
        self._sweep_every, self._hold = parse_duration(config.silent_grace), parse_duration(config.hold)
        stored = MANIFEST.decode(checkpoint.manifest) if checkpoint else Manifest(config.shards)
        self.topic_id, self.offset, self.sources = stored.topic_id, stored.offset, stored.sources
        self.models, self._next_sweep = ShardModels(load, stored.models, stored.cursor), stored.next_sweep
        max_held = -(-config.max_held_points // config.shards)
        self.buffer = ReorderBuffer(max_held, self._hold, stored.held, stored.cadences)
        self.increments = Increments(stored.increments)
        self.engine = self.models.restore_engine(checkpoint.engine, rules) if checkpoint else Engine(rules)
        self._answers = stored.answers
        self.engine.answers.set(self._answers.answers.values())
        self.roster = Roster(config, stored, self.engine, self.models, self)
        self.latest = LatestVerdicts(bool(config.export_series))
        self.forwarder = Forwarder(self.buffer.pace)
        self._released: list[Columns] = []
        self._received: list[Times] = []

    def checkpoint(self) -> Checkpoint:
        held, cadences = self.buffer.stored()
        manifest = Manifest(
            shards=self._config.shards,
            topic_id=self.topic_id,
            offset=self.offset,
            sources=self.sources,
            held=held,
            cadences=cadences,
            increments=self.increments.stored(),
            notices=self.roster.turnover.stored(),
            no_data=self.roster.no_data.stored(),
            next_sweep=self._next_sweep,
            cursor=self.models.cursor,
            models=self.models.current,
            answers=self._answers,
        )
        return Checkpoint(MANIFEST.encode(manifest), self.engine.snapshot())

    def new_pins(self) -> dict[str, list[int]] | None:
        changed, self.models.changed = self.models.changed, False
        return self.models.versions(self.engine) if changed else None

    def forget_pins(self) -> None:
        self.models.changed = True

    def standing(self, start: int) -> Standing:
        """For the report on the log from `start` to here."""
        forwarder = self.forwarder
        return Standing(self.topic_id, start, self.offset, forwarder.stamp, forwarder.watermark, forwarder.settled)

    def apply(self, messages: Messages, out: Output) -> bool:
        """Go through a stretch of the log, and say whether it held more than watermarks."""
        eventful, before = False, len(out.events) + len(out.notices) + len(out.verdicts)
        for record in decoded(RECORD, messages.values):
            if isinstance(record, ModelUpdate):
                self._score(out)
                eventful |= self.change_models(record, out)
            elif isinstance(record, AnswerUpdate):
                self._score(out)
                eventful |= self.change_answers(record)
            elif isinstance(record, Notices):
                self.roster.turnover.hear(record.notices)
            else:
                eventful |= bool(record.names)
                self._apply_block(record, out)
        self._score(out)
        self.offset = messages.end
        return eventful or len(out.events) + len(out.notices) + len(out.verdicts) > before

    def change_models(self, update: ModelUpdate, out: Output) -> bool:
        changes = self.models.apply(update, self.engine)
        deleted = [series for series, version in changes.items() if not version and series in self.engine]
        for row in self.engine.rows(deleted).tolist():
            self.roster.no_data.abandon(row)
        out.forwarded.retired += deleted
        return bool(changes)

    def change_answers(self, update: AnswerUpdate) -> bool:
        if changed := self._answers.apply(update):
            self.engine.answers.set(self._answers.answers.values())
        return changed

    def is_using(self, rows: Rows) -> Flags:
        return self.buffer.holds(rows) | self.increments.holds(rows)

    def forget(self, rows: Rows) -> None:
        self.buffer.forget(rows)
        self.increments.forget(rows)
        self.latest.forget(rows)
        self.forwarder.forget(rows)

    def _apply_block(self, block: Block, out: Output) -> None:
        points, stamps = self._new_points(block, out) if block.names else (NO_POINTS, NO_POINTS.times)
        self.roster.no_data.tick(block.progress.ticks)
        before = self.sources.horizon()
        self.sources.update(block.progress)
        horizon, clock = self.sources.horizon(), block.progress.clock
        if not self._config.keyed:
            released = self.buffer.exchange(points, stamps, clock, before, horizon)
        else:  # the buffer has points only if the setting has just changed
            released = self.buffer.exchange(points, stamps, clock, before, ALL_READ) if self.buffer else [points]
        for part in filter(None, released):
            if sums := self.increments.add(part.series, part.times, part.values, part.declared):
                metrics.SKIPPED.labels("summed").inc(sums.absorbed)
            self._release(_columns(sums, part.produced[sums.origin]) if sums else part, horizon)
        read_until = max(block.progress.watermarks.values(), default=NEVER) + self._hold
        self.forwarder.follow(horizon, max([read_until, *(run.stamp for run in block.runs)]))
        # In a backlog, or after an outage, a series that seems to have stopped may only be yet to come.
        if horizon.live and not horizon.retrying and NEVER != horizon.watermark >= self._next_sweep:
            self._next_sweep = horizon.watermark + self._sweep_every
            self._sweep(horizon, out)

    def _release(self, points: Columns, horizon: Horizon) -> None:
        if len(points):
            self._released.append(points)
            # A record's own time is no clock if its producer set it to that of an old point.
            self._received.append(np.maximum(points.produced, horizon.watermark + self._hold))

    def _sweep(self, horizon: Horizon, out: Output) -> None:
        if sums := self.increments.flush(horizon.watermark):
            self._release(_columns(sums, np.full(len(sums.rows), horizon.watermark)), horizon)
        self._score(out)
        for notices in self.roster.sweep(horizon.watermark, out.events):
            parts = (notices[at : at + NOTICES_PER_RECORD] for at in range(0, len(notices), NOTICES_PER_RECORD))
            out.notices += [RECORD.encode(Notices(StoredArray.of(part))) for part in parts]

    def _new_points(self, block: Block, out: Output) -> tuple[Columns, Times]:
        """Those that ingest has not delivered before and that there is room for, by row, with their stamps."""
        points, run = Columns.unpack(block.points), np.frombuffer(block.run, "<i4")
        position, stamps = np.frombuffer(block.position, "<i8"), [each.stamp for each in block.runs]
        kept = self.sources.first_deliveries(block.runs, run, position)
        if repeats := len(kept) - int(np.count_nonzero(kept)):
            metrics.SKIPPED.labels("redelivered").inc(repeats)

        if not self.roster.has_room_for(block.names):
            self._score(out)  # before any row changes hands
        named, points.series = points.series, self.roster.admit(block.names, max(stamps), out.events)[points.series]
        for index in np.flatnonzero(kept & (points.series == NO_ROW)).tolist():
            kept[index] = False
            source, offset = block.runs[run[index]].source, int(position[index]) >> PLACE_BITS
            out.rejects.append(self._refuse(block.names[named[index]], points, index, source, offset))
        if not kept.all():
            points, run = points[kept], run[kept]
        out.events += self.roster.no_data.record_points(
            points.series, points.times, points.produced, max(stamps), block.progress.ticks, self.engine.names
        )
        return points, np.array(stamps)[run]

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
        points, received = Columns.join(self._released), np.concatenate(self._received)
        self._released, self._received = [], []
        for part in (slice(start, start + SCORED_AT_ONCE) for start in range(0, len(points), SCORED_AT_ONCE)):
            self._judge(points[part], received[part], out)

    def _judge(self, points: Columns, received: Times, out: Output) -> None:
        verdicts = self.engine.process(
            points.series, points.times, points.values, points.declared, received, explain=True
        )
        stale = points.declared == Declared.STALE
        self.roster.no_data.mark_stale(points.series[stale], points.times[stale])
        self.forwarder.forward(verdicts, stale, self.engine, out.forwarded)
        verdicts = verdicts.unexplained()
        if verdicts.change.any() or (self._config.every_point and verdicts.anomaly.any()):
            out.events += self.engine.events(verdicts, self._config.every_point)
        out.verdicts.append(verdicts)
        out.produced.append(points.produced)
        self.latest.note(verdicts)
        note_skipped(verdicts, self.engine.names)


def _columns(sums: Sums, produced: Times) -> Columns:
    return Columns(sums.rows, sums.times, sums.values, sums.declared, produced)
