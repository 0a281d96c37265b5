"""The archive's problems, kept at hand for lists and the timeline."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from detectors.core.names import keys_of
from detectors.core.points import FOREVER, NEVER
from detectors.core.timestamps import parse_iso
from detectors.problems.events import ProblemEvent, Severity
from detectors.problems.record import ProblemRecord
from outvote.console.state.search import matching, searchable
from outvote.oncall.problems import as_it_stands, ended_at
from training.report.timeline import Place, places_of
from training.store.archive import AT_ONCE, Archive

# Milliseconds of Redis' clock that are looked at again: two workers may write out of the order of their readings.
OVERLAP = 5000
POLLS_PER_SWEEP = 240  # a sweep lists the whole archive, to find what it has dropped

State = Literal["open", "resolved"]


@dataclass(frozen=True, slots=True)
class Known:
    event: ProblemEvent  # the latest
    start: int
    end: int
    places: list[Place]
    text: str
    keys: bytes  # of its series
    written: float

    @classmethod
    def of(cls, record: ProblemRecord, written: float) -> "Known":
        event, names = record.latest, [each.worst.series for each in record.series]
        text, keys = searchable([event.problem, event.title, *names]), keys_of(names).tobytes()
        return cls(event, parse_iso(event.started), ended_at(event), places_of(record), text, keys, written)


def with_series(problems: list[Known], series: str) -> list[Known]:
    key = keys_of([series]).tobytes()
    return [each for each in problems if key in each.keys]


class ProblemIndex:
    def __init__(self) -> None:
        self.clock: int | None = None
        """The time of the latest point that the correlator has weighed."""
        self.revision, self.loaded = 0, threading.Event()
        self.ordered: list[Known] = []
        """Open before resolved, pages before notices, and then the latest first. Merged ones are left out."""
        self.open: list[Known] = []
        self._known: dict[str, Known] = {}
        self._open_ids: set[str] = set()
        self._cursor, self._polls = 0.0, 0

    def poll(self, archive: Archive, progress: Callable[[], None]) -> None:
        standing, sweeping = archive.standing(), not self._polls % POLLS_PER_SWEEP
        written = dict(archive.problems.written(0 if sweeping else self._cursor - OVERLAP))
        changed = [id for id, at in written.items() if id not in self._known or self._known[id].written != at]
        dropped = self._known.keys() - written.keys() if sweeping else set()
        fresh: dict[str, Known] = {}
        for part in (changed[at : at + AT_ONCE] for at in range(0, len(changed), AT_ONCE)):
            records = zip(part, archive.problems.bodies(part), strict=True)
            fresh |= {id: Known.of(record, written[id]) for id, record in records if record}
            progress()
        self._known = {id: each for id, each in self._known.items() if id not in dropped} if dropped else self._known
        self._known |= fresh
        self._cursor, self._polls = max([self._cursor, *written.values()]), self._polls + 1
        # The standing is written after the problems, so it may not know yet of one that has just been read.
        open_ids = {*(standing.open if standing else ()), *(fresh if self.loaded.is_set() else ())}
        self.clock = standing.clock if standing and standing.clock > NEVER else None
        if fresh or dropped or open_ids != self._open_ids:
            self._open_ids = open_ids
            self._arrange()
        self.loaded.set()

    def get(self, id: str) -> Known | None:
        return self._known.get(id)

    def as_it_stands(self, event: ProblemEvent) -> ProblemEvent:
        return as_it_stands(event, self._open_ids) if event.problem in self._known else event

    def find(
        self,
        query: str = "",
        start: int = NEVER,
        end: int = FOREVER,
        state: State | None = None,
        severity: Severity | None = None,
    ) -> list[Known]:
        within = (
            each
            for each in self.ordered
            if each.start <= end and start <= each.end
            if state in (None, "resolved" if each.event.reason else "open") and severity in (None, each.event.severity)
        )
        return matching(within, query, lambda each: each.text)

    def _arrange(self) -> None:
        def standing(known: Known) -> Known:
            event = self.as_it_stands(known.event)
            return known if event is known.event else replace(known, event=event, end=ended_at(event))

        shown = (standing(each) for each in self._known.values() if each.event.reason != "merged")
        ordered = sorted(shown, key=lambda each: (each.end != FOREVER, each.event.severity != "page", -each.start))
        self.ordered, self.open = ordered, [each for each in ordered if each.end == FOREVER]
        self.revision += 1
