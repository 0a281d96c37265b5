"""What holidays add to the quiet day of the week, by the hour."""

import numpy as np

from detectors.core.durations import DAY
from detectors.core.points import Times, Values
from detectors.stages.baseline.hour_of_day import HOURS

LEAST_HOURS = 0.75  # share of the hours that a step can reach, which the holidays must cover
NOISE_ERRORS = 2.0  # standard errors, by which each hour's mean is drawn towards zero


def fit_holiday_profile(wall: Times, errors: Values, step: int) -> Values | None:
    """From the errors of the holidays' points against the quiet day. Each hour takes the holidays' median."""
    if not len(wall):
        return None
    hours, days = np.rint(wall % DAY / DAY * HOURS).astype(int) % HOURS, np.unique(wall // DAY, return_inverse=True)[1]
    cells, size = days * HOURS + hours, (days.max() + 1) * HOURS
    counts = np.bincount(cells, minlength=size)
    known = np.flatnonzero(counts.reshape(-1, HOURS).any(axis=0))
    if len(known) < LEAST_HOURS * min(HOURS, DAY / step):
        return None
    means = np.where(counts, np.bincount(cells, errors, size) / np.maximum(counts, 1), np.nan)
    profile = np.nanmedian(means.reshape(-1, HOURS)[:, known], axis=0)
    noise = NOISE_ERRORS * np.abs(errors - means[cells]).mean() / np.sqrt(np.bincount(hours)[known])
    return np.interp(np.arange(HOURS), known, np.sign(profile) * np.maximum(np.abs(profile) - noise, 0), period=HOURS)
