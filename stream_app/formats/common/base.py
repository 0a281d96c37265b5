"""The interface of a format: `Format`, the buffer that it fills with points, and how it rejects input."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from detectors.core.points import Declarations, Declared

Timestamp = float | str | None
"""As the producer wrote it: an epoch in any unit, RFC 3339, or nothing."""
Item = TypeVar("Item")

# What parsers raise on bad input: `float` overflows, and msgspec recurses.
MALFORMED = (ValueError, OverflowError, RecursionError, msgspec.DecodeError)
# Characters of a parser's error message that are kept, as it may quote a whole line.
MAX_DETAIL = 200
# Unreadable points after which a message is given up: megabytes of garbage would hold a worker for seconds.
MAX_ERRORS = 10_000
# As plain numbers, which are quicker to look up and to put in a column than an enum's members.
NOTHING, COUNTER, GAUGE = Declared.NOTHING.value, Declared.COUNTER.value, Declared.GAUGE.value
INCREMENT, SAMPLE, STALE = Declared.INCREMENT.value, Declared.SAMPLE.value, Declared.STALE.value


class Reason(StrEnum):
    FORMAT = "format"  # nothing in the message could be read
    POINT = "point"  # part of it could not
    NAME = "name"
    TIMESTAMP = "timestamp"
    SIZE = "size"
    NESTING = "nesting"


class Reject(NamedTuple):
    """One per message and reason, however many of its points are bad, so that rejects never outgrow the input."""

    message: int
    reason: Reason
    detail: str
    points: int = 1


@dataclass(frozen=True)
class Limits:
    max_name_length: int = 1024  # characters, labels included
    max_message_bytes: int = 8 << 20  # after decompression
    max_names: int = 1_000_000  # remembered between fetches, and new within one


class LongName(ValueError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"a series' name is longer than max_name_length, {limit:,} characters")


class TooManyErrors(Exception):
    """Ends the reading of a message."""


class PointBuffer:
    """The points of one fetch, as they are read."""

    def __init__(self, number: Callable[[str], int], limits: Limits) -> None:
        self.message = 0
        self.fields: list[Any] = []  # five to a point: a flat list is the quickest to fill and to cut into columns
        self.rejects: dict[tuple[int, Reason], Reject] = {}
        self._number: Callable[[str], int | str] = number
        self._max_name_length = limits.max_name_length

    def __len__(self) -> int:
        return len(self.fields) // 5

    def add(self, name: str, timestamp: Timestamp, value: float | None, declared: int = NOTHING) -> None:
        self.fields += (self._number(name), timestamp, value, declared, self.message)

    @contextmanager
    def relabelling(self) -> Iterator[None]:
        """The points that are added within this keep their names open until its end, for `named` and `relabel`."""
        number, first, shared = self._number, len(self.fields), dict[str, str]()
        self._number = lambda name: shared.setdefault(name, name)
        try:
            yield
        finally:
            self._number = number
            self.fields[first::5] = map(number, self.fields[first::5])

    def named(self, points: range) -> tuple[list[str], list[Timestamp]]:
        first, stop = 5 * points.start, 5 * points.stop
        return self.fields[first:stop:5], self.fields[first + 1 : stop : 5]

    def relabel(self, points: Iterable[int], labels: str) -> None:
        """Add formatted labels to these points' names."""
        labels = labels[: self._max_name_length]  # enough to have the name refused, if they are too long
        renamed = dict[str, str]()
        for point in points:
            name = self.fields[5 * point]
            self.fields[5 * point] = renamed.setdefault(name, name + labels)

    def check_name(self, name: str, labels: str = "") -> None:
        """Call this on text that many names will share, or a huge one would be copied for each of them."""
        if len(name) + len(labels) > self._max_name_length:
            raise LongName(self._max_name_length)

    def each(self, read: Callable[[Item, "PointBuffer"], None], items: Iterable[Item]) -> None:
        """Read every item. A bad one is rejected alone."""
        for item in items:
            try:
                read(item, self)
            except MALFORMED as error:
                self.skip(error)

    def skip(self, error: Exception) -> None:
        reason = Reason.NAME if isinstance(error, LongName) else Reason.POINT
        self.reject(self.message, reason, ascii(str(error)[:MAX_DETAIL])[1:-1])
        so_far = self.rejects[self.message, reason]
        if reason is Reason.POINT and so_far.points == MAX_ERRORS:
            detail = f"{so_far.detail}; after {MAX_ERRORS:,} faults the rest was not read"
            self.rejects[self.message, reason] = so_far._replace(detail=detail)
            raise TooManyErrors

    def reject(self, message: int, reason: Reason, detail: str, points: int = 1) -> None:
        if earlier := self.rejects.get((message, reason)):
            detail, points = earlier.detail, earlier.points + points
        self.rejects[message, reason] = Reject(message, reason, detail, points)


@dataclass(frozen=True)
class FastPath:
    """How to read messages of exactly one point with no Python call per message.

    `parse` raises on any other message, which then goes to the format's `read`. It returns an object with a
    `timestamp` and a `value`. `names` may raise too, and then all of them go that way.
    """

    parse: Callable[[Any], Any]
    names: Callable[[list[Any]], Iterable[str]]
    declared: Callable[[list[Any]], Declarations] = lambda points: np.zeros(len(points), np.uint8)


@dataclass(frozen=True)
class Format:
    read: Callable[[bytes, PointBuffer], None]
    json: bool = False
    fast_path: FastPath | None = None
