"""Mutes and feedback, as they are stored, listed and read from files."""

from datetime import datetime
from typing import Annotated, Literal, get_args

import msgspec
from msgspec.structs import replace

from detectors.core.calendars import check_zone
from detectors.core.durations import DAY, WEEK, parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.points import FOREVER
from detectors.core.timestamps import from_datetime

LONGEST_MUTE = 366 * DAY

Time = Annotated[datetime, msgspec.Meta(tz=True)]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
Word = Literal["false", "real", "missed"]
Shape = Literal["high", "low", "stuck", "silent", "relation", "plain"]


class Mute(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag="mute"):
    """The series that the glob `match` selects are muted for `length` from `start`, by their points' own times.

    With `every` it comes again at that interval on the wall clock of `timezone`, and with `on` only on those weekdays.
    It mutes nothing from `end` on.
    """

    match: str
    start: Time
    length: str
    every: str | None = None
    on: tuple[Weekday, ...] = ()
    timezone: str = "UTC"
    end: Time | None = None
    reason: str = ""
    id: str = ""

    def __post_init__(self) -> None:
        check_zone(self.timezone)
        if not all(isinstance(each, datetime) and each.tzinfo for each in (self.start, self.end or self.start)):
            raise OutvoteError("a mute's start and end must be datetimes with a time zone")
        if not set(self.on) <= set(WEEKDAYS):
            raise OutvoteError(f"a mute's weekdays must be among {', '.join(WEEKDAYS)}")
        if not self.match:
            raise OutvoteError("a mute needs a glob: * is every series")
        if not 0 < parse_duration(self.length) <= LONGEST_MUTE:
            raise OutvoteError(f"a mute must last longer than zero and at most a year, not {self.length}")
        if self.every is not None and not parse_duration(self.length) < parse_duration(self.every) <= LONGEST_MUTE:
            raise OutvoteError(f"a mute of {self.length} needs a longer interval, of a year at most, not {self.every}")
        if self.on and not parse_duration(self.every or "1w") % WEEK:
            raise OutvoteError(
                "only a recurring mute can be kept to some weekdays, and a weekly one has that of its start"
            )

    @property
    def span(self) -> tuple[int, int]:
        """From when it mutes, and up to when."""
        start = from_datetime(self.start)
        own_end = FOREVER if self.every else start + parse_duration(self.length)
        return start, min(own_end, from_datetime(self.end)) if self.end else own_end


class Mark(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """What one series did in the episode that feedback is about. `plain` is nothing unusual."""

    series: str
    shape: Shape
    size: float = 0.0  # its furthest from what was expected; for `stuck`, the value
    score: float = 0.0
    seconds: float = 0.0  # for which it lasted


class Feedback(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag="feedback"):
    """A person's word on what happened from `start` to `end`."""

    word: Word
    start: Time
    end: Time
    marks: tuple[Mark, ...]
    about: str = ""  # the id of a problem or an incident
    title: str = ""
    note: str = ""
    since: Time | None = None  # the time that the points had reached when it was given, after which a backtest uses it
    id: str = ""

    @property
    def span(self) -> tuple[int, int]:
        """Both ends belong to it."""
        return from_datetime(self.start), from_datetime(self.end)

    @property
    def after(self) -> int:
        """It acts on the points that are later than this."""
        return from_datetime(self.since or self.start)

    def at_once(self) -> "Feedback":
        """For a running worker, which has had the points before it anyway."""
        return replace(self, since=None)


Answer = Mute | Feedback
