"""A series on evenly spaced times, which the classical methods need."""

from dataclasses import dataclass

import numpy as np

from detectors.core.durations import DAY
from detectors.core.points import Times, Values

LEAST_PAUSES = 4  # of one length, before they are the series' habit


def infer_step(times: Times) -> int:
    """The usual distance between points, in milliseconds."""
    return max(1, round(float(np.median(np.diff(times)))))


def usual_gap(times: Times) -> int:
    """The longest pause that a series takes about every other day, and so is no outage."""
    gaps = np.sort(np.diff(times))
    rank = max(LEAST_PAUSES, int(times[-1] - times[0]) // (2 * DAY))
    return int(gaps[-min(rank, (len(gaps) + 1) // 2)])


@dataclass(frozen=True)
class Grid:
    times: Values
    values: Values
    step: int

    @classmethod
    def of(cls, times: Times, values: Values, step: int, most: int) -> "Grid":
        """Average into at most `most` cells of a whole number of steps, and interpolate empty cells linearly."""
        step *= int((times[-1] - times[0]) // step // most + 1)
        cells = (times - times[0] + step // 2) // step
        counts = np.bincount(cells)
        filled = np.flatnonzero(counts)
        means = np.bincount(cells, values)[filled] / counts[filled]
        every = np.arange(len(counts))
        return cls(times[0] + every * float(step), np.interp(every, filled, means), step)

    def __len__(self) -> int:
        return len(self.values)
