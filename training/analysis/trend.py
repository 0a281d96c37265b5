"""Whether a series grows or shrinks steadily, and how fast."""

import warnings

import numpy as np
from scipy.stats import theilslopes
from statsmodels.tsa.stattools import adfuller

from detectors.core.points import Times, Values
from training.analysis.resample import Grid

CELLS = 96  # enough to see a trend, and few enough to compare every pair
SIGNIFICANCE = 0.05
PARTS = 3  # the slope must hold in each part, so that one level shift is not taken for growth


def fit_slope(times: Times, values: Values, step: int) -> float:
    """The change per millisecond, or 0 if the series is stationary or a random walk."""
    grid = Grid.of(times, values, step, CELLS)
    if len(grid) < 4 * PARTS or np.ptp(grid.values) == 0 or _is_stationary(grid.values):
        return 0.0
    slope = float(theilslopes(grid.values).slope)
    parts = np.array([theilslopes(part).slope for part in np.array_split(grid.values, PARTS)])
    scatter = np.median(np.abs(np.diff(grid.values) - slope)) * np.sqrt(len(grid))  # how far a random walk would get
    steady = abs(slope) * len(grid) > 3 * scatter and np.all((parts / slope > 0.3) & (parts / slope < 3))
    return slope / grid.step if steady else 0.0


def _is_stationary(values: Values) -> bool:
    """The augmented Dickey-Fuller test."""
    with warnings.catch_warnings(action="ignore"):  # a perfect line makes its regression singular
        return bool(adfuller((values - values.mean()) / values.std(), maxlag=2, autolag=None)[1] < SIGNIFICANCE)
