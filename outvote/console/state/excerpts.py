"""The points of each problem's top series, kept in Redis so that they outlast the journal and Kafka's retention."""

import time
import zlib
from collections.abc import Sequence
from itertools import chain

import msgspec
import redis

from detectors.core.envelope import Envelope
from detectors.core.points import FOREVER, NEVER
from detectors.core.records import StoredArray
from detectors.core.timestamps import parse_iso
from detectors.problems.events import ProblemEvent, Severity
from outvote.console.state.journal import RecentJournal, sparkline_of, thin
from outvote.console.state.problems import Known, ProblemIndex
from outvote.oncall.journal import Entries, read_journal
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.kafka.topics import INTERNAL_RETENTION
from stream_app.wire.reports import Report
from training.report.columns import usual_step
from training.report.thinning import Sparkline
from training.store.archive import Drawer
from training.store.registry import Registry

LEAD_UP, AFTERMATH = 100, 30  # steps before a problem's start, and after its end
MOST_POINTS = 250  # of a series
SERIES: dict[Severity, int] = {"page": 10, "notice": 3}
MOST_PROBLEMS: dict[Severity, int] = {"page": 1000, "notice": 3000}  # apart, so that notices push out no page
REFRESH_SECONDS, CONFIRM_SECONDS = 30, 2  # between writes while a problem's points are coming, and once they have come
BUSY_SECONDS = 0.2  # at a time, so that a backlog of problems slows no request
LEAST_FOR_STEP, MOST_STEPS = 10, 10_000  # points that tell a series' step, and steps that are remembered


class Head(msgspec.Struct, frozen=True):
    event: str  # the id of the problem's event whose top series it has
    until: int  # the correlator's clock when it was written, or the end of the aftermath
    last: int  # the time of its last point
    final: bool
    sparkline: Sparkline  # of the worst series


class Body(msgspec.Struct, frozen=True):
    report: bytes  # zlib of MessagePack


_HEAD, _BODY = Envelope("excerpt", b"OVxh", Head), Envelope("excerpt", b"OVxb", Body)


class Excerpts:
    def __init__(self, config: WorkerConfig, client: redis.Redis, journal: RecentJournal) -> None:
        self._config, self._journal = config, journal
        self._drawers = {
            severity: Drawer(client, f"{config.name}:console:{severity}s", _HEAD, _BODY, most)
            for severity, most in MOST_PROBLEMS.items()
        }
        self._due: dict[str, float] = {}  # by event, when its excerpt is next looked at
        self._distant: set[str] = set()  # the events whose points only Kafka has
        self._wanted: dict[str, Known] = {}  # by problem
        self._steps: dict[str, int] = {}
        self._registry, self.revision = Registry(client, config.name), 0

    def read(self, event: ProblemEvent) -> Entries:
        """What is stored, and what the journal has."""
        return self._joined(event, self._journal.read(top_names(event), *self._window(event)))

    def ask_for(self, known: Known) -> bool:
        """For a problem that someone looks at. Whether points that only Kafka has are yet to come."""
        if pending := not _is_expired(known) and self._needs_kafka(known.event, self._head(known.event)):
            self._wanted[known.event.problem] = known
        return pending

    def sparklines(self, events: Sequence[ProblemEvent]) -> dict[str, Sparkline]:
        ids = [each.problem for each in events]
        heads = (zip(ids, self._drawers[severity].heads(ids), strict=True) for severity in ("notice", "page"))
        return {id: head.sparkline for id, head in chain(*heads) if head}

    def keep_up(self, problems: ProblemIndex, from_kafka: bool) -> None:
        """Store some of what is due. Kafka is slow, so it is read for one problem a call: a wanted one, or a page."""
        # Beyond these, what was stored would be dropped again.
        kept = [each for severity, most in MOST_PROBLEMS.items() for each in problems.find(severity=severity)[:most]]
        ids, clock, began = {each.event.id for each in kept}, problems.clock or NEVER, time.monotonic()
        self._due, self._distant = {id: at for id, at in self._due.items() if id in ids}, self._distant & ids
        due = (each for each in kept if self._due.get(each.event.id, 0) <= began and not _is_expired(each))
        for known in sorted(due, key=lambda each: (each.end != FOREVER, self._due.get(each.event.id, 0))):
            self._refresh(known.event, clock)
            if time.monotonic() - began > BUSY_SECONDS:
                break
        pages = (each for each in kept if each.event.id in self._distant and each.event.severity == "page")
        if from_kafka and (next_up := self._wanted.popitem()[1] if self._wanted else next(pages, None)):
            self._fetch(next_up.event, clock)

    def _refresh(self, event: ProblemEvent, clock: int) -> None:
        head = self._head(event)
        if _is_final(event, head):
            self._due[event.id] = FOREVER
        elif self._needs_kafka(event, head):
            self._due[event.id] = FOREVER
            self._distant.add(event.id)
        else:
            self._store(event, self._journal.read(top_names(event), *self._window(event)), clock, is_whole=False)

    def _fetch(self, event: ProblemEvent, clock: int) -> None:
        if self._needs_kafka(event, head := self._head(event)):
            start, end = self._window(event)
            found = read_journal(self._config, top_names(event), head.until if head else start, min(end, clock))
            self._store(event, found, clock, is_whole=True)
        self._distant.discard(event.id)

    def _store(self, event: ProblemEvent, found: Entries, clock: int, is_whole: bool) -> None:
        """The journal may be behind the correlator, so what it gave is final only once it has given that twice."""
        whole, before, end = self._joined(event, found), self._head(event), self._window(event)[1]
        each_series = [thin(whole.of_series(name), MOST_POINTS) for name in top_names(event)[: SERIES[event.severity]]]
        entries, report = Entries.join(list(filter(None, each_series))), Report({})
        if entries:
            report = Report({}, evidence=StoredArray.of(entries.evidence), details=entries.details.stored())
        last = int(whole.evidence["time"].max(initial=NEVER))
        final = clock >= end and (is_whole or (before is not None and before.last == last))
        head = Head(event.id, min(clock, end), last, final, sparkline_of(whole.of_series(event.top[0].series)))
        if head != before:
            body = Body(zlib.compress(msgspec.msgpack.encode(report)))
            self._drawers[event.severity].write({event.problem: head}, {event.problem: body})
            self.revision += before is None or is_whole
        self._due[event.id] = time.monotonic() + (CONFIRM_SECONDS if clock >= end else REFRESH_SECONDS)

    def _needs_kafka(self, event: ProblemEvent, head: Head | None) -> bool:
        if head and head.final:
            return False
        return not self._journal.covers(head.until if head else self._window(event)[0])

    def _window(self, event: ProblemEvent) -> tuple[int, int]:
        step = self._step(event.top[0].series)
        end = parse_iso(event.timestamp) + AFTERMATH * step if event.reason else FOREVER
        return parse_iso(event.started) - LEAD_UP * step, end

    def _step(self, series: str) -> int:
        if not (step := self._steps.get(series)):
            times = self._journal.read([series], NEVER, FOREVER).evidence["time"]
            if len(times) < LEAST_FOR_STEP:
                summary = self._registry.summaries(zip([series], self._registry.current([series]), strict=True))[0]
                return summary.step if summary else int(usual_step(times))
            self._steps = self._steps if len(self._steps) < MOST_STEPS else {}
            step = self._steps[series] = int(usual_step(times))
        return step

    def _head(self, event: ProblemEvent) -> Head | None:
        return next(self._drawers[event.severity].heads([event.problem]))

    def _joined(self, event: ProblemEvent, found: Entries) -> Entries:
        """A page may have been a notice first."""
        bodies = filter(None, (next(drawer.bodies([event.problem])) for drawer in self._drawers.values()))
        reports = (msgspec.msgpack.decode(zlib.decompress(each.report), type=Report) for each in bodies)
        return Entries.join(list(filter(None, [*map(Entries.of_report, reports), found])))


def _is_final(event: ProblemEvent, head: Head | None) -> bool:
    return head is not None and head.final and head.event == event.id


def _is_expired(known: Known) -> bool:
    """Kafka has dropped its points."""
    return known.end != FOREVER and known.written < now() - INTERNAL_RETENTION


def top_names(event: ProblemEvent) -> Sequence[str]:
    """With the series that a broken relation was judged against."""
    names = (name for each in event.top for name in (each.series, each.against) if name)
    return list(dict.fromkeys(names))[: SERIES["page"]]
