"""A problem in full, as it is kept for people to look up: its course, and each of its series."""

import msgspec
import numpy as np

from detectors.core.records import Records, take
from detectors.groups.fleet import Fleet
from detectors.problems.description import top_series
from detectors.problems.events import ProblemEvent, TopSeries

MOST_SERIES, MOST_CHARACTERS = 2000, 300_000  # of a record, in all its names. The worst series are kept


class Involved(msgspec.Struct, frozen=True, array_like=True, gc=False):
    worst: TopSeries
    group: str
    since: int
    until: int


class ProblemRecord(msgspec.Struct, frozen=True):
    events: list[ProblemEvent]  # without their parts, which can be large
    series: list[Involved]  # the worst first

    @property
    def latest(self) -> ProblemEvent:
        return self.events[-1]


def record_of(fleet: Fleet, events: list[ProblemEvent], findings: Records) -> ProblemRecord:
    findings = take(findings, np.lexsort((findings["key"], -findings["weight"]))[:MOST_SERIES])
    rows, pools = fleet.rows(findings["key"]), list(fleet.pool_numbers)
    kept = np.cumsum([len(fleet.names[row]) for row in rows.tolist()]) <= MOST_CHARACTERS
    groups = fleet.places["group"][rows[kept]].tolist()
    series = [
        Involved(top_series(fleet, each), pools[group], int(each["since"]), int(each["until"]))
        for each, group in zip(findings[kept], groups, strict=True)
    ]
    return ProblemRecord([msgspec.structs.replace(each, parts=[]) for each in events], series)
