"""The second stage: what a point was expected to be, and the views of how it differs."""

import numpy as np
from numpy.typing import NDArray

from detectors.clocks import Clock
from detectors.compiled import Record, Records, kernel, record, step
from detectors.members import View
from detectors.model import MAX_SEASONS
from detectors.points import Rows, Times
from detectors.verdicts import Status

BASELINE = record(
    centre="f8",
    unit="f8",
    origin="i8",
    slope="f8",
    period=("f8", MAX_SEASONS),
    start=("i8", MAX_SEASONS),
    bins=("i4", MAX_SEASONS),
    clock=("u1", MAX_SEASONS),
    seasons="u1",
)
MEMORY = record(
    points="i8", level="f8", anchor="f8", spread="f8", last="f8", short="f8", mean="f8", long="f8", rough="f8"
)
OBSERVED = record(views=("f8", len(View)), value="f8", expected="f8", unit="f8", trend="f8", seasonal="f8")


@kernel
def observe(
    baselines: Records,
    numbers: NDArray[np.float32],
    memories: Records,
    rows: Rows,
    times: Times,
    wall: Times,
    calendar: Times,
    admitted: Records,
    observed: Records,
) -> None:
    for i in range(len(rows)):
        baseline, memory, point = baselines[rows[i]], memories[rows[i]], observed[i]
        if admitted[i].restart:
            memory.points = 0
        if admitted[i].status != Status.SCORED:
            continue
        seasonal = _seasonal(baseline, numbers, times[i], wall[i], calendar[i])
        trend = baseline.slope * (times[i] - baseline.origin)
        point.value = (admitted[i].value - baseline.centre) / baseline.unit
        rest = point.value - seasonal - trend
        if memory.points == 0:
            memory.level, memory.anchor = rest, point.value - trend
            memory.spread = memory.last = memory.short = memory.mean = memory.long = memory.rough = 0.0
        memory.points += 1
        residual = rest - memory.level
        point.unit = baseline.unit
        point.trend, point.seasonal = baseline.centre + (trend + memory.level) * baseline.unit, seasonal * baseline.unit
        point.expected = point.trend + point.seasonal
        views = point.views
        views[View.VALUE.value] = point.value - trend - memory.anchor
        views[View.RESIDUAL.value] = residual
        views[View.STEP.value] = residual - memory.last
        views[View.SURPRISE.value] = residual - memory.short
        memory.short += (residual - memory.short) / 3
        memory.mean += (residual - memory.mean) / 10
        memory.long += (residual - memory.long) / 40
        memory.rough += (abs(residual - memory.last) - memory.rough) / 10
        views[View.SHORT_MEAN.value], views[View.MEAN.value] = memory.short, memory.mean
        views[View.LONG_MEAN.value], views[View.VOLATILITY.value] = memory.long, memory.rough
        views[View.STILLNESS.value] = 0
        memory.last = residual
        memory.level += residual / min(memory.points, 300)
        memory.anchor += views[View.VALUE.value] / min(memory.points, 2000)


@step
def _seasonal(baseline: Record, numbers: NDArray[np.float32], time: int, wall: int, calendar: int) -> float:
    total = 0.0
    for season in range(baseline.seasons):
        clock, bins = baseline.clock[season], baseline.bins[season]
        cycles = (time if clock == Clock.ABSOLUTE else wall if clock == Clock.WALL else calendar) / baseline.period[
            season
        ]
        position = (cycles - np.floor(cycles)) * bins
        below = min(int(position), bins - 1)
        first = numbers[baseline.start[season] + below]
        second = numbers[baseline.start[season] + (below + 1 if below + 1 < bins else 0)]
        total += first + (second - first) * (position - below)
    return total
