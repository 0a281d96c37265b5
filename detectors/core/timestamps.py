"""The timestamps that Outvote accepts, whether in a message, a table or a flag. A time is epoch milliseconds.

The decoder applies these constants to arrays and the table reader to SQL. NumPy stays out of this module, because the
command line imports it before `--help`.
"""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta, tzinfo

from detectors.core.durations import SECOND

# Milliseconds either side of 1970, exclusive. 64 bits of nanoseconds hold this much, so pandas can load any event.
TIME_LIMIT = 9_214_646_400_000
ACCEPTED_YEARS = "between the years 1678 and 2261"

# Milliseconds in each unit of an epoch.
EPOCH_UNITS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
# The magnitudes at which one unit gives way to the next. Each is the year 5138 in the one, and 1973 in the next.
UNIT_BOUNDARIES = (1e11, 1e14, 1e17)


def within_limits(time: float) -> bool:
    return abs(time) < TIME_LIMIT


def from_epoch(epoch: float) -> int:
    """The time of a finite epoch, whose unit is inferred from its magnitude.

    >>> from_epoch(1767225600), from_epoch(1767225600250000000)
    (1767225600000, 1767225600250)
    """
    return round(epoch * list(EPOCH_UNITS.values())[bisect_right(UNIT_BOUNDARIES, abs(epoch))])


def parse_iso(text: str, zone: tzinfo = UTC) -> int:
    """The time of an RFC 3339 or ISO 8601 text, in `zone` if it has no offset. Any other text raises ValueError.

    >>> parse_iso("2026-01-01t05:30:00.25+05:30")
    1767225600250
    """
    moment = datetime.fromisoformat(text.upper())
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return from_datetime(moment)


def from_datetime(moment: datetime) -> int:
    return round(moment.timestamp() * SECOND)


def to_datetime(time: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(time))
