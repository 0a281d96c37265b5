"""From a window of residuals to a distance.

A window is measured in the series' running spread, so that what was fitted outlives a change in the noise. Members
that go by its shape give a distance in the residual's units, and carry on with the residual while there is no spread.
Those that go by rank measure the window by itself, so their distance has no unit.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Flags, Rows, Values
from detectors.core.records import Record, Records, record, starting_at
from detectors.core.verdicts import Status
from detectors.jit import Numbers, inline, kernel
from detectors.members import WINDOW, Kernel, View

FARTHEST = 1e30  # spreads: sums of squares stay finite up to here
FIRST_MOVE = 100.0  # spreads, which a series' first move counts for by rank
LEAST_POINTS = 16  # in a window, before its own centre and spread mean anything
LEAST_SPREAD = 0.5  # of the series' spread, so that a window of repeats is not a hair trigger
TRAILING_POINTS = 12  # in the average that `lowpass` compares with: an hour at five minutes
MOST_OUTLIERS = 6  # that the ESD test looks for: a tenth of the window

# The spread is a mean absolute deviation. These turn other measures into it, for normal noise.
SPREAD_PER_MAD = 1.1829
SPREAD_PER_IQR = 0.5915
SPREAD_PER_SIGMA = 0.7979

SIGNIFICANCE = 0.05  # of the ESD test. It weighs the rounds against each other; calibration sets the threshold
HEADER = 3  # of the fitted kernels' numbers: the window's length, the usual distance, and a count of parts

NO_RING = -1
RING = record(count="i8", residuals=("f8", WINDOW), ordered=("f8", WINDOW))
"""`ordered` holds the same residuals from least to greatest, as keeping them so costs far less than sorting."""
RING_REF = record(ring=starting_at(NO_RING, "i4"), networks="?")
"""A row's ring, and whether any network reads it."""


@kernel
def read_windows(
    refs: Records,
    rings: Records,
    slots: Records,
    counts: NDArray[np.uint8],
    numbers: Numbers,
    critical: Values,
    rows: Rows,
    preprocessed: Records,
    expected: Records,
    views: Values,
    distances: Values,
    for_networks: Values,
    ready: Flags,
) -> None:
    """Score the compiled members, and leave the windows that networks are to score in `for_networks`."""
    window, scratch = np.zeros(WINDOW), np.zeros(WINDOW)
    for i in range(len(rows)):
        row = rows[i]
        if row >= len(refs) or refs[row].ring == NO_RING or preprocessed[i].status != Status.SCORED:
            continue
        ring, residual, spread = rings[refs[row].ring], views[i, View.RESIDUAL.value], expected[i].spread
        if expected[i].fresh:  # the earlier residuals are from another level
            ring.count, ring.residuals[:] = 0, 0.0
        _push(ring, residual)
        moving = abs(residual) < FARTHEST * spread
        for place in range(WINDOW if moving else 0):
            window[place] = _in_spreads(ring.residuals[(ring.count + place) % WINDOW], spread)
        for number in range(counts[row]):
            slot = slots[row, number]
            if Kernel.ROBUST_Z <= slot.kernel <= Kernel.ESD:
                if ring.count < LEAST_POINTS:
                    distances[i, number] = 0.0
                elif moving:
                    distances[i, number] = _by_rank(slot.kernel, _ordered(ring, spread, scratch), window[-1], critical)
                else:
                    distances[i, number] = FIRST_MOVE * np.sign(residual)
            elif moving and Kernel.ESD < slot.kernel < Kernel.NETWORK:
                distances[i, number] = spread * _by_shape(slot.kernel, numbers[slot.start :], window, scratch)
        if moving and refs[row].networks:
            ready[i] = True
            for age in range(for_networks.shape[1]):
                for_networks[i, -1 - age] = window[-1 - age]


@inline
def _push(ring: Record, residual: float) -> None:
    last = place = min(ring.count, WINDOW - 1)
    if ring.count >= WINDOW:
        place = 0
        while place < last and ring.ordered[place] != ring.residuals[ring.count % WINDOW]:
            place += 1
    while place > 0 and ring.ordered[place - 1] > residual:
        ring.ordered[place], place = ring.ordered[place - 1], place - 1
    while place < last and ring.ordered[place + 1] < residual:
        ring.ordered[place], place = ring.ordered[place + 1], place + 1
    ring.ordered[place] = ring.residuals[ring.count % WINDOW] = residual
    ring.count += 1


@inline
def _in_spreads(residual: float, spread: float) -> float:
    return min(max(residual / spread, -FARTHEST), FARTHEST)


@inline
def _ordered(ring: Record, spread: float, scratch: Values) -> Values:
    ordered = scratch[: min(ring.count, WINDOW)]
    for place in range(len(ordered)):
        ordered[place] = _in_spreads(ring.ordered[place], spread)
    return ordered


@inline
def _by_rank(method: int, ordered: Values, latest: float, critical: Values) -> float:
    if method == Kernel.ROBUST_Z:
        median = _quantile(ordered, 0.5)
        return (latest - median) / max(_median_deviation(ordered, median) * SPREAD_PER_MAD, LEAST_SPREAD)
    if method == Kernel.FENCES:  # from midway between the quartiles: zero between them would teach calibration less
        low, high = _quantile(ordered, 0.25), _quantile(ordered, 0.75)
        return (latest - (low + high) / 2) / max((high - low) * SPREAD_PER_IQR, LEAST_SPREAD)
    return _studentised(ordered, latest, critical) * critical[WINDOW] / SPREAD_PER_SIGMA


@inline
def _quantile(ordered: Values, share: float) -> float:
    position = share * (len(ordered) - 1)
    below = int(position)
    return ordered[below] + (ordered[below + 1] - ordered[below]) * (position - below)


@inline
def _median_deviation(ordered: Values, median: float) -> float:
    """Walk outwards from the median, always to the nearer point, until half of the points are passed."""
    below, above, before, last = (len(ordered) - 1) // 2, (len(ordered) + 1) // 2, 0.0, 0.0
    for _ in range(len(ordered) // 2 + 1):
        if above == len(ordered) or (below >= 0 and median - ordered[below] <= ordered[above] - median):
            before, last, below = last, median - ordered[below], below - 1
        else:
            before, last, above = last, ordered[above] - median, above + 1
    return last if len(ordered) % 2 else (before + last) / 2


@inline
def _studentised(ordered: Values, latest: float, critical: Values) -> float:
    """Rosner's generalised ESD test: at least 1 in size if the test calls the latest point an outlier.

    Each round removes the point farthest from the mean. It is compared with the mean and deviation of the others,
    which makes the same decisions as Rosner's statistic, but keeps growing with the outlier.
    """
    low, high, removed, strongest = 0, len(ordered), False, 0.0
    mean, scale = _moments(ordered)[0], 1.0
    for _ in range(MOST_OUTLIERS):
        size = high - low
        if ordered[high - 1] - mean > mean - ordered[low]:
            extreme, high = ordered[high - 1], high - 1
        else:
            extreme, low = ordered[low], low + 1
        mean, sigma = _moments(ordered[low:high])
        scale = max(sigma, LEAST_SPREAD / SPREAD_PER_SIGMA) * np.sqrt(size / (size - 1)) * critical[size]
        removed = removed or extreme == latest
        if removed:  # a later round that finds an outlier makes outliers of all the points removed before
            strongest = max(strongest, abs(extreme - mean) / scale)
    return np.copysign(strongest, latest - mean) if removed else (latest - mean) / scale


@inline
def _moments(values: Values) -> tuple[float, float]:
    mean, squares = values.sum() / len(values), 0.0
    for value in values:
        squares += (value - mean) ** 2
    return mean, np.sqrt(squares / (len(values) - 1))


@inline
def _by_shape(method: int, numbers: Numbers, window: Values, scratch: Values) -> float:
    if method == Kernel.LOWPASS:
        return window[-1] - window[-1 - TRAILING_POINTS : -1].sum() / TRAILING_POINTS
    latest, usual, parts = window[WINDOW - int(numbers[0]) :], numbers[1], int(numbers[2])
    if method == Kernel.FILTER:
        return _dot(numbers, HEADER, latest)
    size = _nearest(numbers, parts, latest, scratch) if method == Kernel.NEAREST else _gaussians(numbers, parts, latest)
    return np.copysign(max(size - usual, 0.0), window[-1])


@inline
def _dot(numbers: Numbers, start: int, window: Values) -> float:
    weights, total = numbers[start:], 0.0
    for place in range(len(window)):
        total += weights[place] * window[place]
    return total


@inline
def _nearest(numbers: Numbers, examples: int, window: Values, best: Values) -> float:
    """The mean distance to the nearest examples. After the header: how many count, then the examples."""
    neighbours, stored = int(numbers[HEADER]), numbers[HEADER + 1 :]
    best[:neighbours] = np.inf
    for example in range(examples):
        known, square = stored[example * len(window) :], 0.0
        for place in range(len(window)):
            square += (window[place] - known[place]) ** 2
        if square < best[neighbours - 1]:
            for rank in range(neighbours):
                best[rank], square = min(best[rank], square), max(best[rank], square)
    total = 0.0
    for rank in range(neighbours):
        total += np.sqrt(best[rank])
    return total / neighbours


@inline
def _gaussians(numbers: Numbers, components: int, window: Values) -> float:
    """The root of -2 log density: for one component, the length of an affine map of the window.

    After the header, for each component: -2 log of its share of the peak density, then the map's rows, each with its
    constant first.
    """
    start, log_density = HEADER, -np.inf
    for _ in range(components):
        square, start = np.float64(numbers[start]), start + 1
        for _ in range(len(window)):
            square, start = square + (numbers[start] + _dot(numbers, start + 1, window)) ** 2, start + 1 + len(window)
        log_density = np.logaddexp(log_density, -square / 2)
    return np.sqrt(max(-2 * log_density, 0.0))


@cache
def critical_values() -> Values:
    """By the number of points, the Student's t beyond which the most extreme of them is an outlier."""
    from scipy.special import stdtrit

    sizes = np.arange(WINDOW + 1).clip(3)
    return stdtrit(sizes - 2, 1 - SIGNIFICANCE / (2 * sizes))
