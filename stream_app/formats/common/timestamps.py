"""A column of timestamps, in any accepted form, as epoch milliseconds."""

import math
from collections.abc import Sequence

import numpy as np

from detectors.core.durations import SECOND
from detectors.core.points import Flags, Times
from detectors.core.timestamps import ACCEPTED_YEARS, EPOCH_UNITS, TIME_LIMIT, UNIT_BOUNDARIES, parse_iso, within_limits
from stream_app.formats.common.base import Timestamp
from stream_app.formats.common.memo import Memo

ACCEPTED_FORMS = f"epoch seconds, milliseconds, microseconds or nanoseconds, or RFC 3339, {ACCEPTED_YEARS}"
_BOUNDARIES = np.array(UNIT_BOUNDARIES)
_UNITS = np.array(list(EPOCH_UNITS.values()))


def _epoch(text: str) -> float:
    """The epoch that a text stands for, or infinity if it is not a timestamp."""
    try:
        return float(text)
    except ValueError:
        pass
    try:
        time = parse_iso(text)
    except ValueError:
        return math.inf
    # In seconds, the only unit that is inferred correctly before 1974. Far past the limits, it too would be mistaken.
    return time / SECOND if within_limits(time) else math.inf


# Series share their timestamps, but only recent ones, so a megabyte is plenty.
_EPOCHS = Memo(_epoch, budget=1 << 20)


def milliseconds(timestamps: Sequence[Timestamp], fallback: Times) -> tuple[Times, Flags]:
    """The times, with `fallback` where there is none, and which of them are valid."""
    try:
        epochs = np.fromiter(timestamps, np.float64, len(timestamps))
    except ValueError:
        epochs = np.array([_EPOCHS[each] if type(each) is str else each for each in timestamps], np.float64)
    times = np.rint(epochs * _UNITS[np.searchsorted(_BOUNDARIES, np.abs(epochs), "right")])
    times = np.where(np.isnan(times), fallback, times)
    valid = np.abs(times) < TIME_LIMIT
    return np.where(valid, times, 0).astype(np.int64), valid
