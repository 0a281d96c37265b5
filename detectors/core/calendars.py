"""The clocks that seasons run on: absolute time, a zone's wall clock, and the calendar."""

from bisect import bisect_left
from datetime import datetime
from enum import IntEnum
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import DAY, SECOND, WEEK
from detectors.core.errors import OutvoteError
from detectors.core.points import Times

YEAR = 365.2425 * DAY
MONTH = 31 * DAY  # on the calendar clocks every month has this length
_WEEKEND = 15  # a day of the month that no workday is counted as
_ZONE_RULES_UNTIL = 4_102_444_800  # seconds: 2100, after which a zone keeps its last offset


class Clock(IntEnum):
    ABSOLUTE = 0
    WALL = 1
    DAY_OF_MONTH = 2
    MONTH_OF_YEAR = 3
    MONTH_END = 4  # the day of the month, counted so that the last is always the 31st
    WORKDAY = 5  # Mondays to Fridays, counted from the nearer end of the month


DAY_CLOCKS = Clock.DAY_OF_MONTH, Clock.MONTH_END, Clock.WORKDAY
"""The ways of counting the days of a month."""


def check_zone(zone: str) -> None:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise OutvoteError(f"unknown time zone {zone!r}: use a name such as Europe/Berlin") from None


def weekday_of(wall: Any) -> Any:
    """From 0 for Monday. For a time, or an array of them."""
    return (wall // DAY + 3) % 7


def read_clock(clock: Clock, times: Times, zone: str) -> Times:
    """What a clock shows at each time, in milliseconds."""
    if clock == Clock.ABSOLUTE:
        return times
    if zone != "UTC":
        changes, offsets = _offset_changes(zone)
        times = times + offsets[np.searchsorted(changes, times, side="right")]
    if clock == Clock.WALL:
        return times
    # A month's stamp may be midnight in another zone: half a day's grace keeps it in its month.
    grace = DAY // 2 if clock == Clock.MONTH_OF_YEAR else 0
    months = (times + grace).astype("datetime64[ms]").astype("datetime64[M]")
    starts = months.astype(np.int64) * MONTH
    return starts if clock == Clock.MONTH_OF_YEAR else starts + _day_of_month(clock, times, months) * DAY + times % DAY


def _day_of_month(clock: Clock, wall: Times, months: NDArray[np.datetime64]) -> Times:
    """From 0 to 30."""
    days, first, following = (each.astype("datetime64[D]") for each in (wall // DAY, months, months + 1))
    if clock == Clock.WORKDAY:
        before, left = np.busday_count(first, days), np.busday_count(days, following)
        return np.where(np.is_busday(days), np.where(before < left, before, 31 - left), _WEEKEND)
    return (days - first if clock == Clock.DAY_OF_MONTH else days - following + 31).astype(np.int64)


@cache
def _offset_changes(zone: str) -> tuple[Times, Times]:
    """When the zone's offset from UTC changes, and the offsets before, between and after those times."""
    rules = ZoneInfo(zone)

    def offset(second: int) -> int:
        return int(datetime.fromtimestamp(second, rules).utcoffset().total_seconds())  # type: ignore[union-attr]

    stride = WEEK // SECOND
    changes, offsets = [], [offset(0)]
    for after in range(stride, _ZONE_RULES_UNTIL, stride):
        if offset(after) != offsets[-1]:
            seconds = range(after - stride, after + 1)
            changes.append(seconds[bisect_left(seconds, True, key=lambda second: offset(second) != offsets[-1])])
            offsets.append(offset(after))
    return np.array(changes, np.int64) * SECOND, np.array(offsets, np.int64) * SECOND
