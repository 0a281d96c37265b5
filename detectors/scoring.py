"""The third stage: each member's distance from normal, signed by whether the point is high or low."""

import numpy as np
from numpy.typing import NDArray

from detectors.compiled import Record, Records, kernel, record, step
from detectors.members import Kernel
from detectors.points import Rows, Values
from detectors.verdicts import Status

SEAT = record(start="i8", weight="f4", kernel="u1", first="u1", second="u1")


@kernel
def score_members(
    seats: Records,
    counts: NDArray[np.uint8],
    numbers: NDArray[np.float32],
    rows: Rows,
    admitted: Records,
    observed: Records,
    distances: Values,
) -> None:
    for i in range(len(rows)):
        if admitted[i].status == Status.SCORED:
            for number in range(counts[rows[i]]):
                distances[i, number] = _distance(seats[rows[i], number], numbers, observed[i])


@step
def _distance(seat: Record, numbers: NDArray[np.float32], point: Record) -> float:
    return point.views[seat.first] if seat.kernel == Kernel.VIEW else 0.0
