"""Whether a series is still sending, by the fleet's clock: the time of the latest point of any series.

The rules are those of `silent` incidents. Here they read the points' own times alone, so a backtest finds the same.
"""

from enum import IntEnum

from detectors.core.durations import MINUTE
from detectors.core.points import NEVER
from detectors.core.records import Record
from detectors.jit import inline
from detectors.no_data import CONFIRMING_SHARE, EXPIRY_STEPS, MAX_FLUSH, PAUSES_ALLOWED, note_pause

STALE_STEPS = 3  # after which a series' last point is no evidence any more
LEAST_SILENCE = MINUTE  # as producers deliver in batches
NEWLY_SILENT_STEPS = 8


class Presence(IntEnum):
    ABSENT = 0  # it has not been heard, or has expired
    SENDING = 1
    STALE = 2
    STOPPED = 3  # it is silent, unless it turns out to have been replaced
    SILENT = 4
    RETIRED = 5
    EXCUSED = 6  # it is silent, but muted, or no longer than in an episode that was called false


@inline
def hear(series: Record, time: int, clock: int) -> None:
    """Learn how the series is delivered. Longer pauses than a producer's batches are known only from its model."""
    if series.presence in (Presence.ABSENT.value, Presence.RETIRED.value):
        series.learned.usual_pause = max(series.learned.usual_pause, min(clock - time, MAX_FLUSH))
    else:
        note_pause(series.learned, min(clock - series.heard, MAX_FLUSH))
    series.heard, series.overdue_at, series.presence = clock, NEVER, Presence.SENDING.value


@inline
def allowance(series: Record, steps: int, least: int) -> float:
    """The milliseconds for which a series may be quiet."""
    pause = max(series.learned.usual_pause, series.usual_gap)
    return max(steps * series.learned.step, PAUSES_ALLOWED * pause, least, LEAST_SILENCE)


@inline
def is_newly_silent(series: Record, clock: int) -> bool:
    lasts = max(NEWLY_SILENT_STEPS * series.learned.step, LEAST_SILENCE)
    return series.presence == Presence.SILENT and clock - series.overdue_at <= lasts


@inline
def follow_absence(series: Record, clock: int, steps: int, least: int, expiry: int) -> None:
    """Move a series on that has not been heard. Only a trained one is waited for, and none if `steps` is 0."""
    quiet, step = clock - series.heard, series.learned.step
    if series.presence not in (Presence.SENDING.value, Presence.EXCUSED.value) and quiet > max(
        expiry, EXPIRY_STEPS * step
    ):
        series.presence = Presence.ABSENT.value
    elif series.presence == Presence.SENDING and quiet > STALE_STEPS * step:
        series.presence = Presence.STALE.value
    if series.presence not in (Presence.SENDING.value, Presence.STALE.value) or series.usual_gap < 0:
        return
    allowed = allowance(series, steps, least)
    if not (steps and step) or quiet <= allowed * (1 - CONFIRMING_SHARE):
        return
    if series.overdue_at == NEVER:
        series.overdue_at = clock
    elif clock - series.overdue_at >= allowed * CONFIRMING_SHARE:
        series.presence, series.overdue_at = Presence.STOPPED.value, clock
