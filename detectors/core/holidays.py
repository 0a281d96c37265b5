"""Which days are holidays, by a country's calendar or by a list of dates."""

import re
from datetime import date
from functools import lru_cache

import numpy as np

from detectors.core.calendars import Clock, read_clock
from detectors.core.durations import DAY
from detectors.core.errors import OutvoteError
from detectors.core.points import Flags, Times

REGION = re.compile(r"([A-Za-z]{2,3})(?:-([A-Za-z0-9]{1,3}))?")
"""A code of ISO 3166, such as US or DE-BY."""


def on_holidays(holidays: tuple[str, ...], zone: str, times: Times) -> Flags:
    """`holidays` holds codes of regions and ISO dates."""
    days = (read_clock(Clock.WALL, times, zone) // DAY).astype("datetime64[D]")
    years = np.unique(days).astype("datetime64[Y]").astype(int) + 1970
    return np.isin(days, np.array([day for year in set(years.tolist()) for day in _days(holidays, year)], days.dtype))


def check_holidays(holidays: tuple[str, ...]) -> None:
    _days(holidays, 2000)


@lru_cache(maxsize=1024)
def _days(holidays: tuple[str, ...], year: int) -> list[date]:
    return [day for entry in holidays for day in _dates(entry, year) if day.year == year]


def _dates(entry: str, year: int) -> list[date]:
    if region := REGION.fullmatch(entry.upper()):
        from holidays import country_holidays

        try:
            return list(country_holidays(region[1], region[2], years=year))
        except NotImplementedError:
            raise OutvoteError(f"no holidays are known for {entry!r}: give a code such as US or DE-BY") from None
    try:
        return [date.fromisoformat(entry)]
    except ValueError:
        raise OutvoteError(f"{entry!r} is neither a code such as DE-BY nor a date such as 2026-12-25") from None
