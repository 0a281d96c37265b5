"""The stage after `score_members`, which runs only in a state where some series has a ring."""

from functools import cache

import numpy as np

from detectors.core.points import Rows, Values
from detectors.jit import Records
from detectors.members import WINDOW
from detectors.neural import LENGTH
from detectors.stages.scoring.windows import read_windows
from detectors.state.store import SeriesState

SIGNIFICANCE = 0.05  # of the ESD test. It weighs the rounds against each other; calibration sets the threshold


def score_windows(
    state: SeriesState, rows: Rows, preprocessed: Records, expected: Records, views: Values, distances: Values
) -> None:
    windows, ready = np.empty((len(rows) if state.networks else 0, LENGTH)), np.zeros(len(rows), bool)
    stored = state.rings.refs, state.rings.rings, state.slots, state.counts, state.shared.pool.numbers
    read_windows(*stored, _critical_values(), rows, preprocessed, expected, views, distances, windows, ready)
    if state.networks:
        state.networks.score(rows, ready, windows, expected["spread"], distances)


@cache
def _critical_values() -> Values:
    """By the number of points, the Student's t beyond which the most extreme of them is an outlier."""
    from scipy.special import stdtrit

    sizes = np.arange(WINDOW + 1).clip(3)
    return stdtrit(sizes - 2, 1 - SIGNIFICANCE / (2 * sizes))
