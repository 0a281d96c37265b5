"""Looking up what the workers have reported."""

from collections.abc import Iterator, Sequence

import msgspec

from detectors.core.errors import NotFound
from detectors.core.points import FOREVER, NEVER
from detectors.core.timestamps import parse_iso
from detectors.problems.events import ProblemEvent
from detectors.problems.record import ProblemRecord
from outvote.oncall.desk import Desk

LEAST_ID = 6  # characters, that may stand for an id


def recent_problems(desk: Desk, start: int = NEVER, end: int = FOREVER) -> list[ProblemEvent]:
    """The latest event of each that was open in this range, by their starts. Merged ones are left out."""
    events, standing = desk.archive.latest_events(), desk.archive.standing()
    still_open = set(standing.open if standing else ())
    problems = (as_it_stands(each, still_open) for each in events if each.reason != "merged")
    within = (each for each in problems if was_open(each, start, end))
    return sorted(within, key=lambda each: parse_iso(each.started))


def as_it_stands(event: ProblemEvent, still_open: set[str]) -> ProblemEvent:
    """A problem that the correlator lost with its checkpoint has no last event, and is shown as retired."""
    if event.reason or event.problem in still_open:
        return event
    return msgspec.structs.replace(event, event="resolved", reason="retired")


def was_open(event: ProblemEvent, start: int, end: int) -> bool:
    """At any time in this range."""
    return parse_iso(event.started) <= end and start <= ended_at(event)


def ended_at(event: ProblemEvent) -> int:
    return parse_iso(event.timestamp) if event.reason else FOREVER


def problem_record(desk: Desk, id: str) -> ProblemRecord:
    """By the id or its first few characters."""
    if not (record := next(desk.archive.problems.bodies([id]))) and len(id) >= LEAST_ID:
        alike = [each for each, _ in desk.archive.problems.written() if each.startswith(id)]
        record = next(desk.archive.problems.bodies(alike)) if len(alike) == 1 else None
    if not record:
        raise NotFound(f"no problem has the id {id!r}: `outvote problems` lists them")
    return record


def problems_with(desk: Desk, series: str, times: Sequence[int]) -> Iterator[ProblemEvent]:
    """Those that were open at each of these times in turn, and that the series had a part in."""
    around = recent_problems(desk, min(times), max(times))
    problems = [each for time in dict.fromkeys(times) for each in around if was_open(each, time, time)]
    for event, record in zip(problems, desk.archive.problems.bodies([each.problem for each in problems]), strict=True):
        if record and any(each.worst.series == series for each in record.series):
            yield event
