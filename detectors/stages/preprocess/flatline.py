"""Flatlines: a series that repeats one value, or runs along a straight line, is no longer being measured.

A frozen agent does the first, and a store that interpolates over a gap does the second. Nothing is learned from either.
"""

from enum import IntEnum

from detectors.core.durations import DAY
from detectors.core.records import Record, record
from detectors.jit import inline

FREE_POINTS = 6  # that any series may spend on a line
RUN_RATIO = 8.0  # beyond those, as a multiple of the series' longest earlier run
RUN_SPAN = 20_000  # runs over which the longest one fades
PAST_RATIO = 4  # a run is a flatline only if the series' past is this many times as long
STRAIGHT = 1e-3  # changes within this share of each other are the same
SPARSITY_SPAN = 500  # points, over which the share that repeat the last value is taken
STUCK_TIME = DAY  # after which a flatline is no longer flagged

FLATLINE = record(value="f8", change="f8", run="i8", longest="f8", sparsity="f8", idle="?")


class Motion(IntEnum):
    MOVING = 0
    IDLE = 1
    STUCK = 2  # idle at one value, and not for long yet


@inline
def motion_of(state: Record, value: float, points: int, usual_step: float) -> int:
    change, last_change = value - state.value, state.change
    state.value, state.change = value, change
    if not state.idle:
        state.sparsity += ((change == 0) - state.sparsity) / min(points, SPARSITY_SPAN)
    if abs(change - last_change) > STRAIGHT * abs(change):
        # A strange run counts only in part, so that it takes a few of them to become usual.
        run = min(state.run, 2 * state.longest + FREE_POINTS) if state.idle else state.run
        state.longest, state.run, state.idle = max(state.longest * (1 - 1 / RUN_SPAN), run), 0, False
        return Motion.MOVING.value
    state.run += 1
    allowed = FREE_POINTS + RUN_RATIO * state.longest
    state.idle = state.idle or allowed <= state.run < points / PAST_RATIO
    if not state.idle:
        return Motion.MOVING.value
    news = not change and state.run <= max(PAST_RATIO * allowed, STUCK_TIME / usual_step)
    return Motion.STUCK.value if news else Motion.IDLE.value
