"""Reordering: a point waits until every input partition's watermark has passed it, and points leave in time order.

The next step of a regular series has no earlier point to wait for, and leaves at once.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import NEVER, Flags, Rows, Times
from detectors.core.records import (
    Record,
    Records,
    StoredArray,
    grown,
    joined,
    new_records,
    raw,
    record,
    records_of,
    starting_at,
)
from detectors.jit import inline, kernel
from stream_app.detect.sources import Horizon
from stream_app.monitoring import metrics
from stream_app.wire.blocks import Columns

REGULAR_GAPS = 8  # like gaps in a row after which a series is taken to be regular
JITTER = 0.25  # of a step, by which like gaps may differ
MISS_COST = 2  # of the like gaps that a series has to its credit, for each longer one
# In a backlog, partitions are read at very different speeds. A series whose step has shrunk would seem regular for long
# on the fastest one, so there even a next step waits for this many milliseconds of the others.
BACKLOG_HOLD = 100
SWEEPS = 5  # of all that is held, while the watermark moves by `hold`; a point waits up to one of them longer

_FOREVER = -NEVER
HELD = record(
    row="i4",
    time="i8",
    value="f8",
    declared="u1",
    produced="i8",
    stamp="i8",  # it is due once the watermark has passed this
    next_step_stamp=starting_at(_FOREVER, "i8"),  # or has reached this, if it is its series' next step
)
CADENCE = record(
    last=starting_at(NEVER, "i8"),  # the time of the last point that left
    step="f8",
    like_gaps="i4",
    earliest_held=starting_at(_FOREVER, "i8"),
    latest_due=starting_at(NEVER, "i8"),  # only during a sweep
)


class ReorderBuffer:
    def __init__(self, limit: int, hold: int, held: StoredArray | None, cadences: StoredArray | None) -> None:
        self._limit, self._hold, self.pace = limit, hold, max(hold // SWEEPS, 1)
        self._parts = [held.load(HELD, "held points").copy() if held else new_records(HELD, 0)]
        self._size = len(points := self._parts[0])
        self._cadences = cadences.load(CADENCE, "cadences").copy() if cadences else new_records(CADENCE, 0)
        self._cadences = grown(self._cadences, int(points["row"].max(initial=-1)) + 1)
        np.minimum.at(self._cadences["earliest_held"], points["row"], points["time"])
        self._wake = NEVER  # below this watermark, a sweep would let nothing go

    def stored(self) -> tuple[StoredArray, StoredArray]:
        return StoredArray.of(self._contents()), StoredArray.of(self._cadences)

    def __len__(self) -> int:
        return self._size

    def holds(self, rows: Rows) -> Flags:
        self._cadences = grown(self._cadences, int(rows.max(initial=-1)) + 1)
        return self._cadences["earliest_held"][rows] != _FOREVER

    def forget(self, rows: Rows) -> None:
        raw(self._cadences)[rows[rows < len(self._cadences)]] = raw(new_records(CADENCE))

    def exchange(self, points: Columns, stamps: Times, clock: int, before: Horizon, horizon: Horizon) -> list[Columns]:
        """Take in points that ingest read at `clock`, and give those that may leave. They came with a new horizon."""
        leaving: list[Columns] = []
        filled = False
        if len(points):
            self._cadences = grown(self._cadences, int(points.series.max()) + 1)
            next_step = np.where(points.produced > clock - self._hold, NEVER, stamps + (BACKLOG_HOLD - self._hold))
            filled = self._sift(records_of(HELD, [*points.arrays(), stamps, next_step]), horizon, False, leaving)
        moved = before.watermark // self.pace != horizon.watermark // self.pace and horizon.watermark >= self._wake
        if self._size and (moved or before[1:] != horizon[1:] or filled or self._size > self._limit):
            self._sift(self._contents(), horizon, True, leaving)
        if self._size > self._limit:
            # Down to half, so that this is not paid for every block.
            held, excess = self._contents(), self._size - self._limit // 2
            held["stamp"][np.argsort(held["stamp"], kind="stable")[:excess]] = NEVER - 1
            self._sift(held, horizon._replace(retrying=False), True, leaving)
            metrics.EARLY_RELEASES.inc(excess)
        return leaving

    def _contents(self) -> Records:
        return joined(self._parts)

    def _sift(self, points: Records, horizon: Horizon, sweep: bool, leaving: list[Columns]) -> bool:
        """A `sweep` is of all that is held. Say whether a point has left that others were waiting for."""
        if sweep:
            self._parts, self._size, self._wake = [], 0, _FOREVER
            _find_due(points, self._cadences, horizon.watermark, horizon.retrying)
        order, leaves = np.argsort(points["time"], kind="stable"), np.empty(len(points), bool)
        filled, wake = _choose(points, order, self._cadences, horizon.watermark, horizon.live, leaves)
        self._wake = min(self._wake, wake)
        left, staying = (raw(points).take(order[which]).view(HELD) for which in (leaves, ~leaves))
        if sweep or len(staying):
            self._parts.append(staying)
            self._size += len(staying)
        if len(left):
            leaving.append(Columns(left["row"], left["time"], left["value"], left["declared"], left["produced"]))
        return filled


@kernel
def _find_due(points: Records, cadences: Records, watermark: int, retrying: bool) -> None:
    """While producers are retrying, a regular series waits longer for the points that it is known to lack."""
    for point in points:
        cadence = cadences[point.row]
        cadence.earliest_held = _FOREVER
        after_gap = cadence.like_gaps >= REGULAR_GAPS and point.time > cadence.last + (1 + JITTER) * cadence.step
        if point.stamp < watermark and not (retrying and after_gap):
            cadence.latest_due = max(cadence.latest_due, point.time)


@kernel
def _choose(
    points: Records, order: NDArray[np.intp], cadences: Records, watermark: int, live: bool, leaves: Flags
) -> tuple[bool, int]:
    """A point that is due takes its series' earlier points along: they would be late if they stayed."""
    filled, wake = False, _FOREVER
    for place in range(len(order)):
        point = points[order[place]]
        cadence = cadences[point.row]
        next_step = (
            cadence.like_gaps >= REGULAR_GAPS
            and _is_like(point.time - cadence.last, cadence.step)
            and point.time < cadence.earliest_held
        )
        in_turn = next_step and (live or point.next_step_stamp <= watermark)
        leaves[place] = in_turn or point.time <= cadence.latest_due or point.time == cadence.last
        if not leaves[place]:
            cadence.earliest_held = min(cadence.earliest_held, point.time)
            wake = min(wake, point.stamp, point.next_step_stamp if next_step else _FOREVER)
        elif point.time != cadence.last:
            filled |= cadence.earliest_held != _FOREVER
            _learn(cadence, point.time)
        if point.time >= cadence.latest_due:
            cadence.latest_due = NEVER
    return filled, wake


@inline
def _is_like(gap: int, step: float) -> bool:
    return abs(gap - step) <= JITTER * step


@inline
def _learn(cadence: Record, time: int) -> None:
    gap, cadence.last = time - cadence.last, time
    if _is_like(gap, cadence.step):
        cadence.step += (gap - cadence.step) / REGULAR_GAPS
        cadence.like_gaps = min(cadence.like_gaps + 1, 2 * REGULAR_GAPS)
    elif gap > cadence.step and cadence.like_gaps >= REGULAR_GAPS + MISS_COST:
        cadence.like_gaps -= MISS_COST
    else:
        cadence.step, cadence.like_gaps = gap, 0
