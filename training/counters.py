"""Telling a cumulative counter from a gauge by its history."""

import numpy as np

from detectors.core.points import Series
from detectors.stages.preprocess.stage import COUNTER_RISES, COUNTER_STEP, RESET_SHARE, RESET_SPACING


def is_counter(series: Series, step: int) -> bool:
    """A counter never falls, but for the odd reset to near zero."""
    before, after = series.values[:-1], series.values[1:]
    rises, falls = int((after > before).sum()), after < before
    resets_only = bool(series.values.min() >= 0 and np.all(after[falls] < RESET_SHARE * before[falls]))
    return step <= COUNTER_STEP and resets_only and rises >= max(COUNTER_RISES, RESET_SPACING * int(falls.sum()))
