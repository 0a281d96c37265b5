"""Cutting a series down to what a chart can show."""

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Flags, Values

SPARKLINE_BINS = 40
SPARKLINE_LEVELS = 20

Indexes = NDArray[np.intp]
Sparkline = list[list[int]]


def thinned(places: NDArray[np.int64], values: Values, scores: Values, most: int) -> Indexes:
    """All points if they are few enough. Else both ends, and the extremes of value and score in stretches of `places`.

    >>> thinned(np.arange(7), np.array([3.0, 1, 2, 9, 4, 5, 6]), np.array([0.0, 0, 0, 0, 7, 0, 0]), 5).tolist()
    [0, 1, 3, 4, 6]
    """
    if len(places) <= most:
        return np.arange(len(places))
    stretch = (places - places[0]) // ((places[-1] - places[0]) // max((most - 2) // 3, 1) + 1)
    starts = np.flatnonzero(np.diff(stretch, prepend=-1))

    def highest(column: Values) -> Indexes:
        column = np.where(np.isnan(column), -np.inf, column)
        peaks = np.maximum.reduceat(column, starts).repeat(np.diff(starts, append=len(column)))
        reached = np.flatnonzero(column == peaks)
        return reached[reached.searchsorted(starts)]

    return np.unique(np.concatenate([[0, len(places) - 1], *map(highest, (values, -values, scores))]))


def sparkline(values: Values, anomaly: Flags) -> Sparkline:
    """For each stretch of the series: its lowest and highest level, and whether it had an anomaly."""
    finite = np.isfinite(values)
    values, anomaly = values[finite] / 2, anomaly[finite]  # halved, so that ranges are finite
    if not len(values):
        return []
    levels = np.rint((values - values.min()) / (np.ptp(values) or 1) * SPARKLINE_LEVELS).astype(int)
    starts = np.unique(np.arange(SPARKLINE_BINS) * len(values) // SPARKLINE_BINS)
    stretches = (
        np.minimum.reduceat(levels, starts),
        np.maximum.reduceat(levels, starts),
        np.maximum.reduceat(anomaly, starts),
    )
    return np.column_stack(stretches).tolist()
