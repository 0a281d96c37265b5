"""Local times, from logs that name their zone once, at the start."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError
from training.sources.exports.base import File

HOUR = timedelta(hours=1)
JITTER = timedelta(seconds=30)  # between one step of a log and the next


class Clock:
    """Reads a log's times in order, and follows the machine's clock into and out of daylight saving.

    `offset` is the header's. --input-timezone serves if there is none, or if it has that offset at the first time.
    """

    def __init__(self, file: File, offset: timedelta | None) -> None:
        self._zone: tzinfo = ZoneInfo(file.options.input_timezone)
        self._offset = offset
        self._format = file.options.time_format if "%y" in (file.options.time_format or "").lower() else None
        self._last: datetime | None = None
        self._step: timedelta | None = None

    def read(self, cell: str, parse: Callable[[str], datetime]) -> int | str:
        """Milliseconds, or else the cell, for the table reader to report. --time-format goes before `parse`."""
        try:
            if self._format:
                with suppress(ValueError):
                    return self._place(datetime.strptime(cell, self._format))
            return self._place(parse(cell))
        except (ValueError, OverflowError):
            return f"{cell}?" if cell.replace(".", "", 1).isdigit() else cell  # a number would pass for an epoch

    def _place(self, local: datetime) -> int:
        if self._offset is not None:
            agrees = str(self._zone) != "UTC" and self._zone.utcoffset(local) == self._offset
            self._zone, self._offset = self._zone if agrees else timezone(self._offset), None
        moment = (local if local.tzinfo else local.replace(tzinfo=self._zone)).astimezone(UTC)
        if self._last is not None and not local.tzinfo:
            if moment <= self._last:  # perhaps in the hour that comes twice
                moment = local.replace(tzinfo=self._zone, fold=1).astimezone(UTC)
            if isinstance(self._zone, timezone) and self._step:
                moment = self._after_change(moment, self._last, self._step)
            self._step = moment - self._last
        self._last = moment
        return round(moment.timestamp() * SECOND)

    def _after_change(self, moment: datetime, last: datetime, step: timedelta) -> datetime:
        """A step that is an hour off is a change of the clock, if some zone made that very change just then."""
        jump = moment - last - step
        if abs(abs(jump) - HOUR) > JITTER:
            return moment
        before, change = self._zone.utcoffset(None) or timedelta(), HOUR if jump > timedelta() else -HOUR
        offsets = ([each.astimezone(zone).utcoffset() for each in (last, moment - change)] for zone in _zones())
        if not any(pair == [before, before + change] for pair in offsets):
            return moment
        self._zone = timezone(before + change)
        return moment - change


def offset_of(file: File, abbreviation: str, local: datetime) -> timedelta:
    """The offset that an abbreviation such as CEST stood for at that time. One such as CST needs --input-timezone."""
    if abbreviation in ("UTC", "GMT"):
        return timedelta()
    stated = ZoneInfo(file.options.input_timezone)
    found = dict(_named([stated], abbreviation, local)) or dict(_named(_zones(), abbreviation, local))
    if len(found) == 1:
        return next(iter(found))
    if not found and stated.key != "UTC":
        return stated.utcoffset(local) or timedelta()
    doubt = f"could be the time of {' or of '.join(found.values())}" if found else "is no known zone"
    raise OutvoteError(f"{file.origin}: its times are in {abbreviation}, which {doubt}: give --input-timezone")


def _named(zones: list[ZoneInfo], abbreviation: str, local: datetime) -> Iterator[tuple[timedelta, str]]:
    return ((zone.utcoffset(local) or timedelta(), zone.key) for zone in zones if zone.tzname(local) == abbreviation)


@cache
def _zones() -> list[ZoneInfo]:
    """Those of places last, as they make the better examples."""
    places = ("America", "Asia", "Europe")
    return [ZoneInfo(key) for key in sorted(available_timezones(), key=lambda key: (key.startswith(places), key))]
