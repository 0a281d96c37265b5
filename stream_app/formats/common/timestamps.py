"""Every spelling of a point's time, as milliseconds."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from detectors.core.points import Flags, Times
from stream_app.formats.common.base import Timestamp
from stream_app.formats.common.memo import Memo

SPELLINGS = "epoch seconds, milliseconds, microseconds or nanoseconds, or RFC 3339, between the years 1678 and 2261"
# Milliseconds either side of 1970 that 64 bits of nanoseconds can hold, and so any table that users load events into.
FURTHEST = 9_214_646_400_000
# From 1973 on, each unit has its own range of magnitudes: the sizes at which the next begins, and each in milliseconds.
_UNIT_STARTS = np.array([1e11, 1e14, 1e17])
_UNITS = np.array([1e3, 1.0, 1e-3, 1e-6])


def _epoch(timestamp: Timestamp) -> float:
    """NaN for none, and infinity for nonsense."""
    if not isinstance(timestamp, str):
        return math.nan if timestamp is None else timestamp
    with suppress(ValueError):
        return float(timestamp)
    try:
        moment = datetime.fromisoformat(timestamp.upper())
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        return math.inf
    return seconds if seconds < _UNIT_STARTS[0] else math.inf


# Series share their timestamps, but only recent ones, so a megabyte is plenty.
_EPOCHS = Memo(_epoch, budget=1 << 20)


def milliseconds(timestamps: Sequence[Timestamp], fallback: Times) -> tuple[Times, Flags]:
    """The times, with `fallback` where there is none, and which of them are valid."""
    try:
        epochs = np.fromiter(timestamps, np.float64, len(timestamps))
    except ValueError:
        epochs = np.array([_EPOCHS[each] if type(each) is str else each for each in timestamps], np.float64)
    times = np.rint(epochs * _UNITS[np.searchsorted(_UNIT_STARTS, np.abs(epochs), "right")])
    times = np.where(np.isnan(times), fallback, times)
    valid = np.abs(times) < FURTHEST
    return np.where(valid, times, 0).astype(np.int64), valid
