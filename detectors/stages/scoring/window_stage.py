"""The stage after `score_members`, which runs only in a fleet where some series has a ring."""

from functools import cache

import numpy as np

from detectors.core.points import Rows, Values
from detectors.jit import Records
from detectors.members import WINDOW
from detectors.neural import LENGTH
from detectors.stages.scoring.windows import read_windows
from detectors.state.store import Fleet

SIGNIFICANCE = 0.05  # of the ESD test. It weighs the rounds against each other; calibration sets the bar


def score_windows(
    fleet: Fleet, rows: Rows, admitted: Records, expected: Records, views: Values, distances: Values
) -> None:
    windows, ready = np.empty((len(rows) if fleet.networks else 0, LENGTH)), np.zeros(len(rows), bool)
    stored = fleet.rings.slots, fleet.rings.rings, fleet.seats, fleet.counts, fleet.stock.pool.numbers
    read_windows(*stored, _critical_values(), rows, admitted, expected, views, distances, windows, ready)
    if fleet.networks:
        fleet.networks.score(rows, ready, windows, expected["spread"], distances)


@cache
def _critical_values() -> Values:
    """By the number of points, the Student's t beyond which the most extreme of them is an outlier."""
    from scipy.special import stdtrit

    sizes = np.arange(WINDOW + 1).clip(3)
    return stdtrit(sizes - 2, 1 - SIGNIFICANCE / (2 * sizes))
