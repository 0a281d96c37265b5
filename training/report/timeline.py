"""Problems by group and time, for the report and the console alike. Times are epoch milliseconds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from detectors.core.names import series_name
from detectors.problems.events import ProblemEvent, Severity
from detectors.problems.record import ProblemRecord

MOST_LANES = 12
FEW_GROUPS = 3  # a problem with more has one lane, so that a wide outage crowds out no other


class AffectedGroup(msgspec.Struct, gc=False):
    """One of a problem's groups, and when its series were off."""

    group: str
    start: int
    end: int
    series_count: int
    worst: str  # a series
    score: float


class Place(NamedTuple):
    lane: str
    start: int
    end: int


class Span(msgspec.Struct, frozen=True, gc=False):
    problem: str
    title: str
    severity: Severity
    open: bool
    start: int
    end: int


class Lane(msgspec.Struct, frozen=True):
    """A group, or what the groups of a wide problem share. The last lane may gather all that had no room."""

    name: str
    gathers: int  # lanes
    spans: list[Span]


def affected_groups(record: ProblemRecord) -> list[AffectedGroup]:
    """The worst first."""
    groups: dict[str, AffectedGroup] = {}
    for each in record.series:
        if not (group := groups.get(each.group)):
            group = AffectedGroup(each.group, each.since, each.until, 0, each.worst.series, each.worst.score)
            groups[each.group] = group
        group.start, group.end = min(group.start, each.since), max(group.end, each.until)
        group.series_count += 1
    return list(groups.values())


def places_of(record: ProblemRecord) -> list[Place]:
    groups, latest = affected_groups(record), record.latest
    if len(groups) <= FEW_GROUPS:
        return [Place(each.group, each.start, each.end) for each in groups]
    lane = series_name("", latest.labels) or "across the fleet"
    return [Place(lane, min(each.start for each in groups), max(each.end for each in groups))]


def lanes_of(problems: Iterable[tuple[ProblemEvent, Sequence[Place]]], clock: int, grain: int = 1) -> list[Lane]:
    """Earlier problems have the first claim to a lane, and to a `grain` of time in it. Lanes are in order of onset."""
    lanes: dict[str, dict[tuple[int, int], Span]] = {}
    rest: dict[tuple[int, int], Span] = {}
    gathered = set()
    for event, places in problems:
        for lane, start, end in places:
            if lane in lanes or len(lanes) < MOST_LANES:
                spans = lanes.setdefault(lane, {})
            else:
                spans = rest
                gathered.add(lane)
            end = end if event.reason else max(end, clock)
            if (cell := (start // grain, (end - start) // grain)) not in spans:
                spans[cell] = Span(event.problem, event.title, event.severity, not event.reason, start, end)
    own = [Lane(name, 1, list(spans.values())) for name, spans in lanes.items()]
    own.sort(key=lambda lane: lane.spans[0].start)
    return own + [Lane("", len(gathered), list(rest.values()))] * bool(rest)
