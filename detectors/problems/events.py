"""Problem events, as consumers of the problems topic read them."""

from typing import Literal

import msgspec

Severity = Literal["notice", "page"]
Reason = Literal["recovered", "new_normal", "merged", "muted", "retired"]


class TopSeries(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """One of a problem's series, at its worst point so far."""

    series: str
    kind: str
    value: float | None
    expected: float | None
    score: float
    rate: bool = False  # the two values are a counter's rate per second
    against: str | None = None  # for the kind `relation`, the series that says most about what was expected


class Part(msgspec.Struct, frozen=True, gc=False):
    """The series of a problem that have the same values for the labels of `route_by`."""

    route: dict[str, str]  # those values, less the labels that the series lack
    title: str
    labels: dict[str, str]
    series_count: int
    group_count: int
    top: list[TopSeries]


class ProblemEvent(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A change in a problem."""

    id: str
    problem: str
    event: Literal["opened", "updated", "resolved"]
    severity: Severity
    timestamp: str
    started: str
    title: str
    labels: dict[str, str]
    score: float
    series_count: int
    group_count: int
    top: list[TopSeries]
    reason: Reason | None = None  # why a `resolved` event's problem ended
    merged_into: str | None = None  # the problem that goes on, for the reason `merged`
    parts: list[Part] = []  # with `route_by`
