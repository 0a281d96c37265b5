"""Which of a source's points to read."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from detectors.core.durations import SECOND, parse_duration
from detectors.core.errors import OutvoteError
from stream_app.clock import now


@dataclass(frozen=True)
class Selection:
    match: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    query: tuple[str, ...] = ()
    step: str = "1m"
    format: str | None = None

    def span(self, zone: str) -> tuple[int | None, int | None]:
        start, end = _moment(self.since, zone), _moment(self.until, zone)
        if start is not None and end is not None and start >= end:
            raise OutvoteError("--since must be earlier than --until")
        return start, end


def _moment(text: str | None, zone: str) -> int | None:
    """A date, epoch seconds, or a duration before now."""
    if text is None:
        return None
    if text.isdecimal() and len(text) == 10:
        return int(text) * SECOND
    with suppress(OutvoteError):
        return now() - parse_duration(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise OutvoteError(f"{text!r} is not a time: write how long ago, as in 14d, or 2026-01-31T12:00Z") from None
    return round(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp() * SECOND)
