"""Slow leaks, which the level would follow unnoticed.

A leg is a stretch of days in which each day's level moves the same way. A leak is a leg that goes steadily, and much
further than the series' earlier legs did. A series that has always grown has no earlier leg, and so no leak.
"""

from detectors.core.durations import DAY
from detectors.core.records import Record, record
from detectors.jit import inline

LEAST_POINTS = 7  # in a period, which is otherwise a day: a daily series is followed by the week
LEAST_PAST = 5  # periods in earlier legs
LARGEST_SHARE = 0.4  # of a leak that one period may make, or it is a step
LEG_RATIO = 3.0  # times the longest earlier leg
LEG_FADE = 0.98  # of that leg, with each later one
LEAK_SPREADS = 5.0  # and at least this far

LEAK = record(
    period_end="i8",
    total="f8",  # of the period's levels
    points="i8",
    last_mean="f8",
    travel="f8",  # of this leg
    largest_move="f8",
    longest_leg="f8",
    periods="i4",  # since the level was last set anew
    leg_periods="i4",
    past_periods="i4",
    told="?",
)


@inline
def track_leak(leak: Record, time: int, level: float, spread: float, usual_step: float, fresh: bool) -> float:
    """How far the series has leaked, at the one point at which that becomes clear, and otherwise 0."""
    period, leaked = int(max(DAY, (LEAST_POINTS - 0.5) * usual_step)), 0.0
    if fresh:
        leak.periods, leak.leg_periods, leak.travel, leak.largest_move = 0, 0, 0.0, 0.0
    if fresh or time >= leak.period_end:
        whole = not fresh and leak.points * usual_step > period / 2
        leaked = _close_period(leak, leak.total / leak.points, spread) if whole else 0.0
        leak.period_end, leak.total, leak.points = time + period, 0.0, 0
    leak.total += level
    leak.points += 1
    return leaked


@inline
def _close_period(leak: Record, mean: float, spread: float) -> float:
    move, leak.last_mean, leak.periods = mean - leak.last_mean, mean, leak.periods + 1
    if leak.periods == 1:
        return 0.0
    if move * leak.travel <= 0:
        leak.longest_leg = max(leak.longest_leg * LEG_FADE, abs(leak.travel))
        leak.past_periods += leak.leg_periods
        leak.leg_periods, leak.travel, leak.largest_move, leak.told = 0, 0.0, 0.0, False
    leak.leg_periods += 1
    leak.travel += move
    leak.largest_move = max(leak.largest_move, abs(move))
    least = max(LEG_RATIO * leak.longest_leg, LEAK_SPREADS * spread, leak.largest_move / LARGEST_SHARE)
    news = abs(leak.travel) > least and leak.past_periods >= LEAST_PAST and not leak.told
    leak.told = leak.told or news
    return leak.travel if news else 0.0
