"""How a series' noise depends on its expected value and on the weekday."""

import numpy as np

from detectors.core.calendars import weekday_of
from detectors.core.durations import DAY
from detectors.core.points import Times, Values

PROPORTIONS = (0.0, 0.25, 0.5, 0.9)
KEPT_SHARE = 0.995  # of the residuals are taken at their size, and the largest as the last of those
LEAST_GAIN = 0.003  # in log likelihood per point, for seasons to multiply
LEAST_EVIDENCE = 6.0  # and in all
WEEKDAY_RATIO = 1.3  # by which a weekday must be noisier or quieter
WEEKDAY_ERRORS = 3.5  # and by this many standard errors, given how much a weekday differs from week to week
MOST_WEEKDAY_RATIO = 8.0


def fit_proportion(residuals: Values, shares: Values) -> float:
    """The share of the noise that grows with the expected value, given as `shares` of the mean. Noise is Laplacian."""

    def cost(proportion: float) -> float:
        scales = scale_of(proportion, shares)
        sizes = np.abs(residuals) / scales
        return float(np.log(np.minimum(sizes, np.quantile(sizes, KEPT_SHARE)).mean()) + np.log(scales).mean())

    if not np.quantile(np.abs(residuals), 0.5):
        return 0.0
    gains = cost(0.0) - np.array([cost(proportion) for proportion in PROPORTIONS])
    return PROPORTIONS[gains.argmax()] if gains.max() > max(LEAST_GAIN, LEAST_EVIDENCE / len(shares)) else 0.0


def scale_of(proportion: float, shares: Values) -> Values:
    return 1 + proportion * (np.maximum(shares, 0) - 1)


def fit_weekday_spreads(wall: Times, residuals: Values) -> tuple[float, ...]:
    """Each weekday's spread against the week's. It is 1 unless the difference comes back week after week."""
    days, starts = np.unique(wall // DAY, return_index=True)
    by_day = np.split(np.abs(residuals), starts[1:])
    sizes = np.array([np.minimum(day, np.quantile(day, 0.9)).mean() for day in by_day])
    known = (sizes > 0) & (np.array([len(day) for day in by_day]) >= len(residuals) / len(days) / 2)
    weekdays, logs = weekday_of(days * DAY)[known], np.log(sizes[known])
    weeks = np.bincount(weekdays, minlength=7)
    if weeks.min() < 2:
        return (1.0,) * 7
    means = np.bincount(weekdays, logs) / weeks
    errors = np.sqrt(np.square(logs - means[weekdays]).sum() / (len(logs) - 7) / weeks)
    ratios = means - np.median(means)
    clear = np.abs(ratios) > np.maximum(np.log(WEEKDAY_RATIO), WEEKDAY_ERRORS * errors)
    return tuple(np.exp(ratios * clear).clip(1 / MOST_WEEKDAY_RATIO, MOST_WEEKDAY_RATIO).tolist())
