"""The fourth stage: each member's distance from normal, signed by whether the point is high or low."""

import numpy as np
from numpy.typing import NDArray

from detectors.compiled import Record, Records, kernel, record, step
from detectors.members import Kernel, View
from detectors.points import Rows, Values
from detectors.verdicts import Status

Numbers = NDArray[np.float32]
TABLE_SIDE = 24
TABLE_HEADER = 6  # for each view: where the table starts, cells per unit of the view, and distance per cell
FORECAST_HEADER = 2  # bins, and milliseconds per bin
OFFSET_MEMORY = 1000.0  # points at a five-minute step, over which a forecast's bias is learned
OFFSET_CLIP = 4.5  # mean errors: the most that one point can teach

SEAT = record(start="i8", weight="f4", kernel="u1", first="u1", second="u1", lasting="?", sudden="?")
BIAS = record(offset="f8", error="f8", points="i8")


@kernel
def score_members(
    seats: Records,
    counts: NDArray[np.uint8],
    numbers: Numbers,
    biases: Records,
    rows: Rows,
    admitted: Records,
    expected: Records,
    views: Values,
    distances: Values,
) -> None:
    for i in range(len(rows)):
        if admitted[i].status == Status.SCORED:
            row = rows[i]
            for number in range(counts[row] + 1):
                seat = seats[row, number]
                distance = views[i, seat.first]
                if seat.kernel == Kernel.TABLE:
                    # Standardised online, so that the table outlives a change in the noise.
                    spread = expected[i].anchor_spread if seat.first <= View.VALUE_MEAN else expected[i].spread
                    if spread:
                        size = _table(numbers, seat.start, distance / spread, views[i, seat.second] / spread)
                        distance = np.copysign(size * spread, distance)
                elif seat.kernel == Kernel.FORECAST:
                    distance = _forecast_error(numbers, seat.start, biases[row], expected[i])
                distances[i, number] = distance


@step
def _table(numbers: Numbers, start: int, first: float, second: float) -> float:
    """Interpolate between the four nearest nodes, and add the distance beyond the table's edge."""
    across, across_rest, across_beyond = _on_axis(numbers, start, first)
    down, down_rest, down_beyond = _on_axis(numbers, start + TABLE_HEADER // 2, second)
    node = start + TABLE_HEADER + across * TABLE_SIDE + down
    near = numbers[node] + (numbers[node + 1] - numbers[node]) * down_rest
    far = numbers[node + TABLE_SIDE] + (numbers[node + TABLE_SIDE + 1] - numbers[node + TABLE_SIDE]) * down_rest
    return near + (far - near) * across_rest + np.sqrt(across_beyond**2 + down_beyond**2)


@step
def _on_axis(numbers: Numbers, start: int, view: float) -> tuple[int, float, float]:
    position = (view - numbers[start]) * numbers[start + 1]
    inside = min(position, TABLE_SIDE - 1.0) if position > 0 else 0.0
    cell = min(int(inside), TABLE_SIDE - 2)
    return cell, inside - cell, (position - inside) * numbers[start + 2]


@step
def _forecast_error(numbers: Numbers, start: int, bias: Record, point: Record) -> float:
    bins = int(numbers[start])
    cycles = point.wall / numbers[start + 1] / bins
    position = (cycles - np.floor(cycles)) * bins
    below = min(int(position), bins - 1)
    first, second = numbers[start + FORECAST_HEADER + below], numbers[start + FORECAST_HEADER + (below + 1) % bins]
    error = point.detrended - first - (second - first) * (position - below)
    if point.fresh:
        bias.offset, bias.points = error - point.residual, 0
    error -= bias.offset
    bias.points += 1
    lesson = min(max(error, -OFFSET_CLIP * bias.error), OFFSET_CLIP * bias.error) if bias.error else error
    bias.offset += lesson / min(bias.points, OFFSET_MEMORY * point.pace)
    bias.error += (abs(lesson) - bias.error) / min(bias.points, OFFSET_MEMORY * point.pace)
    return error
