"""Scoring: each member's distance from normal, signed by whether the point is high or low."""

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Rows, Values
from detectors.core.records import Records, record
from detectors.core.verdicts import Status
from detectors.jit import Numbers, kernel
from detectors.members import Kernel
from detectors.prefetch import AHEAD, ahead, prefetch, prefetch_one
from detectors.stages.preprocess.flatline import Motion
from detectors.stages.scoring.forecasts import forecast_bins, forecast_error
from detectors.stages.scoring.tables import LOOKUP, interpolate, locate

SLOT = record(start="i8", weight="f4", kernel="u1", first="u1", second="u1", lasting="?", sudden="?")
"""A member's place in a series' row: where its numbers start, the views that it reads, and what they watch for."""


@kernel
def score_members(
    slots: Records,
    counts: NDArray[np.uint8],
    numbers: Numbers,
    biases: Records,
    rows: Rows,
    preprocessed: Records,
    expected: Records,
    views: Values,
    distances: Values,
) -> None:
    # A point's slots, then their headers, then its nodes in the tables: each tells where the next is, and each is
    # fetched a few points before it is needed. `lookups` holds the places in the tables meanwhile.
    lookups = np.empty((2 * AHEAD, slots.shape[1]), LOOKUP)
    for i in range(-AHEAD, len(rows) if len(rows) else -AHEAD):
        prefetch(slots, rows[ahead(rows, i, 3)])
        later, soon = rows[ahead(rows, i, 2)], i + AHEAD
        prefetch(biases, later)
        for number in range(counts[later]):
            if slots[later, number].kernel in (Kernel.TABLE.value, Kernel.FORECAST.value):
                prefetch_one(numbers, slots[later, number].start)
        if soon < len(rows):
            for number in range(counts[rows[soon]]):
                slot = slots[rows[soon], number]
                if slot.kernel == Kernel.TABLE:
                    first, second = views[soon, slot.first], views[soon, slot.second]
                    locate(numbers, slot, first, second, expected[soon], lookups[soon % (2 * AHEAD), number])
                elif slot.kernel == Kernel.FORECAST:
                    prefetch_one(numbers, forecast_bins(numbers, slot.start, expected[soon].wall)[0])

        if i >= 0 and preprocessed[i].status == Status.SCORED:
            for number in range(counts[rows[i]] + 1):
                slot, lookup = slots[rows[i], number], lookups[i % (2 * AHEAD), number]
                distance = views[i, slot.first]
                if slot.kernel == Kernel.TABLE and lookup.spread:
                    distance = np.copysign(interpolate(numbers, lookup), distance)
                elif slot.kernel == Kernel.FORECAST and preprocessed[i].motion == Motion.MOVING:
                    distance = forecast_error(numbers, slot.start, biases[rows[i]], expected[i])
                distances[i, number] = distance
