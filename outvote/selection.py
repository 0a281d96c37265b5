"""Which of a source's points to read."""

from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from detectors.core.durations import parse_duration
from detectors.core.errors import OutvoteError
from detectors.core.timestamps import ACCEPTED_YEARS, from_epoch, parse_iso, within_limits
from stream_app.clock import now

# Of an epoch in seconds, milliseconds, microseconds and nanoseconds since 2001. 20260131 is left to be a date.
EPOCH_DIGITS = (10, 13, 16, 19)


@dataclass(frozen=True)
class Selection:
    match: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    query: tuple[str, ...] = ()
    step: str = "1m"
    format: str | None = None

    def span(self, zone: str) -> tuple[int | None, int | None]:
        start, end = (None if text is None else parse_time(text, zone) for text in (self.since, self.until))
        if start is not None and end is not None and start >= end:
            raise OutvoteError("--since must be earlier than --until")
        return start, end


def parse_time(text: str, zone: str = "UTC") -> int:
    time = _parse_time(text, zone)
    if not within_limits(time):
        raise OutvoteError(f"{text!r} is not {ACCEPTED_YEARS}: give a time that is, or leave the flag out for no limit")
    return time


def _parse_time(text: str, zone: str) -> int:
    """An epoch, a duration before now, or an ISO 8601 date or time."""
    if text.isdecimal() and len(text) in EPOCH_DIGITS:
        return from_epoch(float(text))
    with suppress(OutvoteError):
        return now() - parse_duration(text)
    try:
        return parse_iso(text, ZoneInfo(zone))
    except ValueError:
        raise OutvoteError(f"{text!r} is not a time: write how long ago, as in 14d, or 2026-01-31T12:00Z") from None
