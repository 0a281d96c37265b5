"""What a history holds that must not be learned from: wild values, and its own rare incidents."""

import numpy as np

from detectors.core.durations import DAY, HOUR, WEEK
from detectors.core.points import Flags, Times, Values

WILD_RANGES = 3.0  # beyond all but a few values, in multiples of their range
POINTS_PER_WILD = 5000  # a long history may have more wild values, but a daily job is none
INCIDENT_SIZE = 4.0  # times the residuals' 90% quantile: over six standard deviations of Gaussian noise
EDGE_SIZE = 1.5  # the same for the points around it that belong to it
LIGHT_TAIL = 3.2  # that quantile over the median, which is 2.4 for Gaussian noise
TAIL_POWER = 3  # of any excess over that: heavier noise has spikes of its own
MOST_INCIDENTS = 3  # more are a habit
INCIDENT_EVERY = 5 * DAY  # as are more frequent ones
HABIT_TOLERANCE = 1.5 * HOUR  # and two at the same time of day


def without_wild(values: Values) -> Values:
    """Clip the few values that would outweigh all the others."""
    rank, ordered = 2 + len(values) // POINTS_PER_WILD, np.sort(values)
    low, high = ordered[rank], ordered[-1 - rank]
    return (
        np.clip(values, low - WILD_RANGES * (high - low), high + WILD_RANGES * (high - low)) if high > low else values
    )


def find_incidents(times: Times, residuals: Values, step: int) -> Flags:
    """The few excursions that stand far out of the noise. Hindsight tells these better than the stream can."""
    sizes, found = np.abs(residuals - np.median(residuals)), np.zeros(len(times), bool)
    median, high = np.quantile(sizes, [0.5, 0.9])
    if not median:
        return found
    least = INCIDENT_SIZE * high * max(1.0, high / median / LIGHT_TAIL) ** TAIL_POWER
    edges = np.flatnonzero(np.diff(sizes > EDGE_SIZE * high, prepend=False, append=False)).reshape(-1, 2)
    incidents = np.array([edge for edge in edges if sizes[slice(*edge)].max() > least]).reshape(-1, 2)
    if sizes[-1] > least:  # it has not ended, and may be a new level
        incidents = incidents[:-1]
    if not 0 < len(incidents) <= min(MOST_INCIDENTS, (times[-1] - times[0]) / INCIDENT_EVERY):
        return found
    period = DAY if step < DAY else WEEK
    apart = np.diff(times[incidents[:, 0]])
    if np.any(np.abs((apart + period / 2) % period - period / 2) < HABIT_TOLERANCE):
        return found
    for start, stop in incidents:
        found[start:stop] = True
    return found
