"""Lengths of time in milliseconds, and their format for people."""

import re

from detectors.core.errors import OutvoteError

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])\s*")


def parse_duration(text: str) -> int:
    """Milliseconds in a duration that is written as in Prometheus.

    >>> parse_duration("1h30m")
    5400000
    """
    stripped = text.strip()
    if not stripped or _PART.sub("", stripped):
        raise OutvoteError(f"{text!r} is not a duration: write a number and a unit, as in 90s, 15m, 24h, 7d or 2w")
    return round(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(stripped)))


def format_duration(milliseconds: float) -> str:
    """The two largest units of a duration.

    >>> format_duration(5400000)
    '1h30m'
    """
    parts, rest = [], round(milliseconds)
    for unit, length in _UNITS.items():
        count, rest = divmod(rest, length)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2]) or "0s"
