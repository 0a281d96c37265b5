"""The correlator, and all else that a replay of the evidence topic must find as it was.

The problem events are a function of that log alone.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec
import numpy as np

from detectors.core.durations import SECOND, parse_duration
from detectors.core.envelope import Envelope
from detectors.core.errors import OutvoteError
from detectors.core.names import keys_of
from detectors.core.points import Flags
from detectors.core.records import StoredArray, take
from detectors.core.rules import Rules
from detectors.correlator import Correlator
from detectors.groups.evidence import EVIDENCE
from detectors.groups.key_table import NO_ROW
from detectors.groups.model import GroupModel
from detectors.groups.strength.pools import calm_times
from detectors.groups.strength.presence import Presence
from detectors.problems.events import ProblemEvent
from detectors.problems.record import ProblemRecord
from stream_app.checkpoints.store import Checkpoint
from stream_app.config import WorkerConfig
from stream_app.correlate.ordering import EvidenceBuffer, StoredBuffer
from stream_app.correlate.stale_markers import StaleMarkers
from stream_app.kafka.messages import Messages
from stream_app.monitoring.faults import report
from stream_app.wire.answers import AnswerUpdate, KnownAnswers
from stream_app.wire.blocks import ModelUpdate, decoded
from stream_app.wire.reports import EVIDENCE_RECORD, Report, Standing
from training.store import archive

ROOM, KEPT = 2, 1.5  # times `max_series`: the most rows, and those that are kept when there are more

GroupLoader = Callable[[list[tuple[str, int]]], Iterable[GroupModel | None]]


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    """The defaults are those of a new correlation."""

    topic_id: str = ""
    offset: int = 0
    buffer: StoredBuffer = msgspec.field(default_factory=StoredBuffer)
    cursor: int = 0  # the registry's, at the last update
    models: dict[str, tuple[int, int]] = {}  # by pool, the version and when that was published
    answers: KnownAnswers = msgspec.field(default_factory=KnownAnswers)


MANIFEST = Envelope("checkpoint", b"OVdk", Manifest)


@dataclass
class Output:
    events: list[ProblemEvent] = field(default_factory=list)
    records: dict[str, ProblemRecord] = field(default_factory=dict)  # of the problems that changed
    points: int = 0  # that were weighed


class Correlation:
    def __init__(self, config: WorkerConfig, load: GroupLoader, checkpoint: Checkpoint | None = None) -> None:
        self._config, self._load = config, load
        self._open(checkpoint)

    def _open(self, checkpoint: Checkpoint | None) -> None:
        config, stored = self._config, MANIFEST.decode(checkpoint.manifest) if checkpoint else Manifest()
        self.topic_id, self.offset, self._cursor, self.models = (
            stored.topic_id,
            stored.offset,
            stored.cursor,
            stored.models,
        )
        self.correlator = Correlator(Rules(config.rules), config.paging())
        self._answers = stored.answers
        self.correlator.fleet.answers.set(self._answers.answers.values())
        rows = (
            self.correlator.restore(checkpoint.engine, config.series_filter()) if checkpoint else np.zeros(0, np.int32)
        )
        self._markers = StaleMarkers(self.correlator)
        self.buffer = EvidenceBuffer(
            config.shards, parse_duration(config.hold), config.max_held_points, stored.buffer, rows
        )

    def compile(self) -> None:
        """Have Numba load or compile the loops, by way of one point. Use this object for nothing else."""
        point = np.zeros(1, EVIDENCE)
        point["key"], standing = keys_of(["series"]), Standing("", 0, 0, 0, 2 * SECOND, True)
        standings = dict.fromkeys(range(self._config.shards), standing)
        self._apply_report(Report(standings, True, ["series"], StoredArray.of(point)), Output())
        self.correlator.retire(point["key"])
        calm_times(self.correlator.fleet.pools)

    def checkpoint(self) -> Checkpoint:
        return self._checkpoint(self._in_use())

    def new_pins(self) -> None:
        """The checkpoint holds its models itself."""

    def forget_pins(self) -> None: ...

    def apply(self, messages: Messages, out: Output) -> bool:
        """Go through a stretch of the log, and say whether it held more than watermarks."""
        eventful = False
        for record in decoded(EVIDENCE_RECORD, messages.values):
            if isinstance(record, ModelUpdate):
                eventful |= self.change_models(record)
            elif isinstance(record, AnswerUpdate):
                eventful |= self.change_answers(record)
            else:
                eventful |= self._apply_report(record, out)
        self.offset = messages.end
        return eventful

    def standing(self) -> archive.Standing:
        clock = int(self.correlator.fleet.state["clock"][0])
        return archive.Standing(clock, [event.problem for event in self.correlator.open_problems])

    def change_answers(self, update: AnswerUpdate) -> bool:
        if changed := self._answers.apply(update):
            self.correlator.fleet.answers.set(self._answers.answers.values())
        return changed

    def change_models(self, update: ModelUpdate) -> bool:
        if update.cursor < self._cursor:
            return False
        self._cursor = update.cursor
        changes = {name: new for name, new in update.models.items() if new != self.models.get(name, (0, 0))}
        for name in [name for name, (version, _) in changes.items() if not version]:
            del self.models[name]
            self.correlator.uninstall(name)
        wanted, faults = [(name, version) for name, (version, _) in changes.items() if version], []
        for (name, _), model in zip(wanted, self._load(wanted) if wanted else (), strict=True):
            try:
                if model is None:
                    raise OutvoteError(f"the model of the group {name} is missing or corrupt")
                self.correlator.install(model)
                self.models[name] = changes[name]
            except OutvoteError as error:
                faults.append(error)
        if faults:
            report("model_unreadable", f"Going on without {len(faults)} group model(s). The first: {faults[0]}")
        return bool(changes)

    def _apply_report(self, told: Report, out: Output) -> bool:
        if len(self.correlator.fleet.names) + len(told.names) > ROOM * self._config.max_series:
            self._make_room()
        fleet = self.correlator.fleet
        if told.names:
            self.buffer.expect(fleet.admit(told.names))
        if told.evidence:
            evidence = told.evidence.load(EVIDENCE, "evidence")
            rows = fleet.rows(evidence["key"])
            if (rows == NO_ROW).any():
                evidence, rows = take(evidence, rows != NO_ROW), rows[rows != NO_ROW]
            self.buffer.add(evidence, rows, told.standings)
        if told.retired:
            self.correlator.retire(keys_of(told.retired))
        if told.last and len(whole := self.buffer.release(told.standings)):
            out.events += self._markers.process(whole)
            out.records |= {each.latest.problem: each for each in self.correlator.changed_records()}
            out.points += len(whole)
            return True
        return bool(told.evidence or told.retired)

    def _in_use(self) -> Flags:
        fleet = self.correlator.fleet
        return (fleet.signals["presence"] != Presence.ABSENT) | self.buffer.awaited(len(fleet.names))

    def _checkpoint(self, kept: Flags) -> Checkpoint:
        manifest = Manifest(
            self.topic_id, self.offset, self.buffer.stored(kept), self._cursor, self.models, self._answers
        )
        return Checkpoint(MANIFEST.encode(manifest), self.correlator.snapshot(kept))

    def _make_room(self) -> None:
        """Drop the series that have expired, and as many of the longest unheard as leave room for a while."""
        fleet, kept = self.correlator.fleet, self._in_use()
        sending = self.buffer.awaited(len(kept)) | (fleet.signals["presence"] == Presence.SENDING)
        order = np.lexsort((fleet.places["key"], fleet.signals["heard"], sending, fleet.present))
        kept[order[: -int(KEPT * self._config.max_series)]] = False
        self._open(self._checkpoint(kept))
