"""The fourth stage: each member's distance from normal, signed by whether the point is high or low."""

import numpy as np
from numpy.typing import NDArray

from detectors.compiled import Numbers, Record, Records, kernel, record, step
from detectors.members import Kernel, View
from detectors.points import Rows, Values
from detectors.prefetch import AHEAD, ahead, prefetch
from detectors.profiles import blend, place
from detectors.stillness import Motion
from detectors.verdicts import Status

FARTHEST = 1e100  # spreads, so that a square stays finite
TABLE_SIDE = 24
TABLE_HEADER = 6  # for each view: where the table starts, cells per unit of the view, and distance per cell
FORECAST_HEADER = 2  # bins, and milliseconds per bin
OFFSET_MEMORY = 1000.0  # points at a five-minute step, over which a forecast's bias is learned
OFFSET_CLIP = 4.5  # mean errors: the most that one point can teach

SEAT = record(start="i8", weight="f4", kernel="u1", first="u1", second="u1", lasting="?", sudden="?")
LOOKUP = record(node="i8", across="f8", down="f8", beyond="f8", spread="f8")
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
    # A point's seats, then their headers, then its nodes in the tables: each tells where the next is, and each is
    # fetched a few points before it is needed. `lookups` holds the places in the tables meanwhile.
    lookups = np.empty((2 * AHEAD, seats.shape[1]), LOOKUP)
    for i in range(-AHEAD, len(rows) if len(rows) else -AHEAD):
        prefetch(seats, rows[ahead(rows, i, 3)])
        later, soon = rows[ahead(rows, i, 2)], i + AHEAD
        prefetch(biases, later)
        for number in range(counts[later]):
            prefetch(numbers, seats[later, number].start)
        if soon < len(rows):
            for number in range(counts[rows[soon]]):
                seat = seats[rows[soon], number]
                if seat.kernel == Kernel.TABLE:
                    first, second = views[soon, seat.first], views[soon, seat.second]
                    _locate(numbers, seat, first, second, expected[soon], lookups[soon % (2 * AHEAD), number])
                elif seat.kernel == Kernel.FORECAST:
                    prefetch(numbers, _forecast_bins(numbers, seat.start, expected[soon].wall)[0])

        if i >= 0 and admitted[i].status == Status.SCORED:
            for number in range(counts[rows[i]] + 1):
                seat, lookup = seats[rows[i], number], lookups[i % (2 * AHEAD), number]
                distance = views[i, seat.first]
                if seat.kernel == Kernel.TABLE and lookup.spread:
                    distance = np.copysign(_interpolate(numbers, lookup), distance)
                elif seat.kernel == Kernel.FORECAST and admitted[i].motion == Motion.MOVING:
                    distance = _forecast_error(numbers, seat.start, biases[rows[i]], expected[i])
                distances[i, number] = distance


@step
def _locate(numbers: Numbers, seat: Record, first: float, second: float, point: Record, lookup: Record) -> None:
    # Views are standardised online, so that a table outlives a change in the noise.
    lookup.spread, second_spread = _spread(seat.first, point), _spread(seat.second, point)
    row, lookup.across, across_beyond = _on_axis(numbers, seat.start, first, lookup.spread)
    column, lookup.down, down_beyond = _on_axis(numbers, seat.start + TABLE_HEADER // 2, second, second_spread)
    lookup.node = seat.start + TABLE_HEADER + row * TABLE_SIDE + column
    lookup.beyond = np.sqrt(across_beyond**2 + down_beyond**2)
    prefetch(numbers, lookup.node)
    prefetch(numbers, lookup.node + TABLE_SIDE)


@step
def _interpolate(numbers: Numbers, lookup: Record) -> float:
    """Between the four nearest nodes, plus the distance beyond the table's edge."""
    node, opposite = lookup.node, lookup.node + TABLE_SIDE
    near = blend(numbers[node], numbers[node + 1], lookup.down)
    far = blend(numbers[opposite], numbers[opposite + 1], lookup.down)
    return (blend(near, far, lookup.across) + lookup.beyond) * lookup.spread


@step
def _spread(view: int, point: Record) -> float:
    return point.anchor_spread if view <= View.VALUE_MEAN else 1.0 if view == View.LOCAL_SURPRISE else point.spread


@step
def _on_axis(numbers: Numbers, start: int, view: float, spread: float) -> tuple[int, float, float]:
    standardised = min(max(view / spread, -FARTHEST), FARTHEST) if spread else 0.0
    position = (standardised - numbers[start]) * numbers[start + 1]
    inside = min(position, TABLE_SIDE - 1.0) if position > 0 else 0.0
    cell = min(int(inside), TABLE_SIDE - 2)
    return cell, inside - cell, (position - inside) * numbers[start + 2]


@step
def _forecast_bins(numbers: Numbers, start: int, wall: int) -> tuple[int, int, float]:
    below, above, between = place(wall / numbers[start + 1] / numbers[start], int(numbers[start]))
    return start + FORECAST_HEADER + below, start + FORECAST_HEADER + above, between


@step
def _forecast_error(numbers: Numbers, start: int, bias: Record, point: Record) -> float:
    below, above, between = _forecast_bins(numbers, start, point.wall)
    error = point.detrended - blend(numbers[below], numbers[above], between)
    if point.fresh:
        bias.offset, bias.points = error - point.residual, 0
    error -= bias.offset
    bias.points += 1
    lesson = min(max(error, -OFFSET_CLIP * bias.error), OFFSET_CLIP * bias.error) if bias.error else error
    bias.offset += lesson / min(bias.points, OFFSET_MEMORY * point.pace)
    bias.error += (abs(lesson) - bias.error) / min(bias.points, OFFSET_MEMORY * point.pace)
    return error
