"""What a receiver is told."""

from typing import Literal
from urllib.parse import quote

import msgspec

from detectors.problems.events import Severity, TopSeries

Change = Literal["opened", "escalated", "updated", "resolved"]


class Notification(msgspec.Struct, frozen=True, kw_only=True):
    """One part of a problem, as it stands for one receiver. The first five fields never change."""

    id: str
    problem: str
    route: dict[str, str]
    labels: dict[str, str]
    first_severity: Severity

    severity: Severity
    started: str
    timestamp: str
    title: str
    score: float
    series_count: int
    group_count: int
    top: list[TopSeries]
    merged_into: str | None = None
    reason: str | None = None

    @property
    def follows(self) -> str:
        """The problem that it ends with."""
        return self.merged_into or self.problem

    def link(self, console_url: str | None) -> str | None:
        return f"{console_url}/problems/{quote(self.follows, safe='')}" if console_url else None


class Message(msgspec.Struct, frozen=True):
    """A change in a notification."""

    id: str  # the same whenever it is sent again
    event: Change
    notification: Notification
    queued: int  # by the wall clock
    late: bool = False  # the problem was over before the receiver could be told of it
    test: bool = False

    @property
    def wakes(self) -> bool:
        return self.event in ("opened", "escalated")
