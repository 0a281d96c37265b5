"""Summing increments, such as a counter that is sent as 1 for each event, into a point for each window.

A series' window opens at a point, lasts `WINDOW`, and gives one point with the time of its first. It is closed by the
series' first point after it, or by `flush` if none comes. Nothing here reads a clock, and no result depends on how the
points are cut into batches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import SECOND
from detectors.core.points import NEVER, Declarations, Declared, Flags, Points, Rows, Times, Values
from detectors.core.records import Record, Records, StoredArray, grown, new_records, record, starting_at
from detectors.jit import inline, kernel

# Midway between the usual flush intervals of 5 and 10 s, and between whole seconds, so that jitter changes no sum.
WINDOW = 15 * SECOND // 2
IDLE = 45 * SECOND  # with no point, after which a window is flushed: longer than producers commonly hold a batch
SINGLES = 8  # windows of one point in a row, after which the producer is taken to sum, and its points wait no more

_TIME = starting_at(NEVER, "i8")
OPEN_WINDOW = record(
    start=_TIME,
    time=_TIME,  # that its point gets: `start`, unless a part of the window has been given out already
    behind_since=_TIME,  # the first of a run of points from before the window
    idle_since=_TIME,  # the first flush since the last point
    total="f8",
    count="i8",  # of the points in `total`; 0 once the window is closed
    singles=starting_at(1, "i4"),  # 0 only after a window of several points
    averaged="?",
)
_POINT = record(origin="i8", row="i4", time="i8", value="f8", declared="u1")


class Sums(NamedTuple):
    """Points to score. Those of one series are in order."""

    origin: NDArray[np.intp]  # the position of the given point that each one is, or that closed its window; else -1
    rows: Rows
    times: Times
    values: Values
    declared: Declarations
    absorbed: int  # given points that were added to another

    @classmethod
    def of(cls, points: Records, absorbed: int = 0) -> "Sums":
        origin, rows, times, values, declared = (np.ascontiguousarray(points[name]) for name in _POINT.names or ())
        return cls(origin, rows, times, values, declared, absorbed)


class Increments:
    """The open windows, by engine row. Each point that is given is given back, absorbed, or counted in `held`."""

    def __init__(self, stored: StoredArray | None = None) -> None:
        self._windows = stored.load(OPEN_WINDOW, "increments").copy() if stored else new_records(OPEN_WINDOW, 0)

    def stored(self) -> StoredArray | None:
        return StoredArray.of(self._windows) if len(self._windows) else None

    @property
    def held(self) -> int:
        return int(np.count_nonzero(self._windows["count"]))

    def holds(self, rows: Rows) -> Flags:
        return np.isin(rows, np.flatnonzero(self._windows["count"]))

    def add(self, rows: Rows, times: Times, values: Values, declared: Declarations) -> Sums | None:
        """The points to score in place of these. None if they hold no increment or sample, and stand as they are."""
        if declared.max(initial=0) < Declared.INCREMENT:
            return None
        self._windows = grown(self._windows, int(rows.max()) + 1)
        out = np.empty(2 * len(rows), _POINT)
        given, absorbed = _add(self._windows, rows, times, values, declared, out)
        return Sums.of(out[:given], absorbed)

    def flush(self, watermark: int) -> Sums | None:
        """Close the windows that have had no point since a call at least `IDLE` ago. None if there are none."""
        is_open, idle_since = self._windows["count"] > 0, self._windows["idle_since"]
        idle_since[is_open & (idle_since == NEVER)] = watermark
        idle = is_open & (idle_since <= watermark - IDLE)
        return self._close(idle) if idle.any() else None

    def finish(self, end: int) -> Sums:
        """Close the windows at the `end` of a history, but for those of busy series that it cuts short."""
        windows = self._windows
        return self._close((windows["count"] > 0) & ((windows["start"] + WINDOW <= end) | (windows["singles"] > 0)))

    def forget(self, rows: Rows) -> None:
        self._windows[rows[rows < len(self._windows)]] = new_records(OPEN_WINDOW)

    def _close(self, chosen: Flags) -> Sums:
        rows = np.flatnonzero(chosen)
        out = np.empty(len(rows), _POINT)
        _close_rows(self._windows, rows, out)
        return Sums.of(out)


def summed(points: Points, declared: Declarations) -> Points:
    """A whole history as the stream would score it. It must be in time order, and has no labels."""
    increments = Increments()
    if (sums := increments.add(points.series, points.times, points.values, declared)) is None:
        return points
    last = increments.finish(int(points.times[-1]))
    rows, times = np.append(sums.rows, last.rows), np.append(sums.times, last.times)
    return Points(points.names, rows, times, np.append(sums.values, last.values))[np.lexsort((rows, times))]


@kernel
def _add(
    windows: Records, rows: Rows, times: Times, values: Values, declared: Declarations, out: Records
) -> tuple[int, int]:
    given = absorbed = 0
    for i in range(len(rows)):
        window, row, time = windows[rows[i]], rows[i], times[i]
        if declared[i] < Declared.INCREMENT.value or not np.isfinite(values[i]):
            _give(out[given], i, row, time, values[i], declared[i])
            given += 1
            continue
        if _starts_window(window, time):
            if window.count:
                _close(window, row, i, out[given])
                given += 1
            window.start, window.time, window.behind_since = time, time, NEVER
        elif window.count:
            absorbed += 1
        else:  # the rest of a window that has been given out
            window.time, window.singles = max(time, window.time + 1), 0
        window.total += values[i]
        window.count += 1
        window.averaged, window.idle_since = declared[i] == Declared.SAMPLE.value, NEVER
        if window.singles >= SINGLES:
            _close(window, row, i, out[given])
            given += 1
    return given, absorbed


@inline
def _starts_window(window: Record, time: int) -> bool:
    """Late points join the open window, unless a whole window of them shows that the clock has been put back."""
    if time >= window.start or not window.count:
        window.behind_since = NEVER
        return abs(float(time) - window.start) >= WINDOW
    if window.behind_since == NEVER:
        window.behind_since = time
    return abs(time - window.behind_since) >= WINDOW


@kernel
def _close_rows(windows: Records, rows: NDArray[np.intp], out: Records) -> None:
    for i in range(len(rows)):
        _close(windows[rows[i]], rows[i], -1, out[i])


@inline
def _close(window: Record, row: int, origin: int, point: Record) -> None:
    value = window.total / window.count if window.averaged else window.total
    _give(point, origin, row, window.time, value, Declared.GAUGE.value)
    window.singles = min(window.singles + 1, SINGLES) if window.count == 1 else 0
    window.total, window.count = 0.0, 0


@inline
def _give(point: Record, origin: int, row: int, time: int, value: float, declared: int) -> None:
    point.origin, point.row, point.time, point.value, point.declared = origin, row, time, value, declared
