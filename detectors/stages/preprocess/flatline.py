"""Noticing that a series has stopped being measured: it repeats one value, or runs along a ruled line.

A frozen agent does the first, and a store that fills a gap does the second. Nothing is learned from such points.
"""

from enum import IntEnum

from detectors.core.durations import DAY
from detectors.jit import Record, record, step

FREE_POINTS = 6  # that any series may spend on a line
RUN_RATIO = 8.0  # beyond those, as a multiple of the series' longest earlier run
RUN_MEMORY = 20_000  # runs over which the longest one fades
PAST_RATIO = 4  # a run is strange only after a past this many times as long
STRAIGHT = 1e-3  # changes within this share of each other are the same
SPARSITY_MEMORY = 500  # points, over which the share that repeat the last value is taken
STUCK_TIME = DAY  # after which being stuck is no longer news

STILLNESS = record(value="f8", change="f8", run="i8", longest="f8", sparsity="f8", idle="?")


class Motion(IntEnum):
    MOVING = 0
    IDLE = 1
    STUCK = 2  # idle at one value, and not for long yet


@step
def motion_of(still: Record, value: float, points: int, usual_step: float) -> int:
    change, last_change = value - still.value, still.change
    still.value, still.change = value, change
    if not still.idle:
        still.sparsity += ((change == 0) - still.sparsity) / min(points, SPARSITY_MEMORY)
    if abs(change - last_change) > STRAIGHT * abs(change):
        # A strange run counts only in part, so that it takes a few of them to become usual.
        run = min(still.run, 2 * still.longest + FREE_POINTS) if still.idle else still.run
        still.longest, still.run, still.idle = max(still.longest * (1 - 1 / RUN_MEMORY), run), 0, False
        return Motion.MOVING.value
    still.run += 1
    allowed = FREE_POINTS + RUN_RATIO * still.longest
    still.idle = still.idle or allowed <= still.run < points / PAST_RATIO
    if not still.idle:
        return Motion.MOVING.value
    news = not change and still.run <= max(PAST_RATIO * allowed, STUCK_TIME / usual_step)
    return Motion.STUCK.value if news else Motion.IDLE.value
