"""Backtests with known incidents."""

import numpy as np

from detectors.core.durations import MINUTE
from detectors.core.points import Points
from detectors.core.rules import Rules
from training.evaluation.backtest import backtest
from training.fitting import fit

START = 1_767_225_600_000
STEP = 5 * MINUTE
PER_DAY = 288
DAYS = 14
SPIKES = (9 * PER_DAY, 12 * PER_DAY + 144)  # rows; each label starts two rows early
SPIKE = 400.0


def points_of(names, values, labels=None):
    """`values` has a row for each series."""
    count, length = values.shape
    series, times = (
        np.tile(np.arange(count, dtype=np.int32), length),
        np.repeat(START + np.arange(length) * STEP, count),
    )
    return Points(list(names), series, times, values.T.ravel(), None if labels is None else labels.T.ravel())


def labelled_backtest(names):
    """Daily cycles that are fitted on their first week and have two spikes in their second."""
    rows = np.arange(DAYS * PER_DAY)
    values = (
        100 + 20 * np.sin(2 * np.pi * rows / PER_DAY) + np.random.default_rng(0).normal(size=(len(names), len(rows)))
    )
    labels = np.zeros(values.shape, bool)
    for row in SPIKES:
        values[:, row], labels[:, row - 2 : row + 1] = SPIKE, True
    return backtest(points_of(names, values, labels), lambda past: map(fit, past.by_series()), Rules(), split=0.5)
