"""Following daylight saving time for a series whose zone was not named, by trying its seasons an hour either way."""

import numpy as np

from detectors.core.calendars import YEAR
from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.records import Record, record
from detectors.jit import Numbers, inline
from detectors.stages.baseline.seasonality import Moment, read_seasons

DST_EVIDENCE = 45 * MINUTE  # of large misses that vanish an hour earlier or later, before a clock change is tried
DST_COUNTER_EVIDENCE = 12 * HOUR  # the most that other large misses count against it
DST_FADE = 0.05  # what a point that fits takes from the evidence, or noise would add up to a clock change
SPRING, AUTUMN = (65, 101), (243, 315)  # days of the year in which zones change their clocks, and a few after
DST_TRIAL = 36 * HOUR  # for which both clocks are allowed

DST = record(
    offset="i8",  # added to the wall clock
    candidate="i8",  # another offset, on trial
    trial_end="i8",
    lead="f8",  # of the candidate over the offset in use
    explained="f8",  # time of large misses that the candidate explains, less that of the others
)


@inline
def track_dst(
    dst: Record, baseline: Record, numbers: Numbers, moment: Moment, swing: float, tolerance: float, gap: float
) -> int:
    """The offset at which to read the seasons for a point that is `swing` from its level.

    When the seasons seem to come an hour early or late, either clock is allowed for a while and the better one is kept.
    """
    time, miss = moment[0], np.inf
    if dst.lead and time >= dst.trial_end:
        dst.offset, dst.lead = dst.candidate if dst.lead > 0 else dst.offset, 0.0
    on_trial = time < dst.trial_end
    if not on_trial and not _clocks_may_change(time):
        return dst.offset
    for offset in (dst.offset, dst.offset - HOUR, dst.offset + HOUR):
        if offset != dst.offset and (abs(offset) > HOUR or (on_trial and offset != dst.candidate)):
            continue
        error = abs(swing - read_seasons(baseline, numbers, moment, offset))
        if offset == dst.offset:
            miss = error
            if miss <= tolerance and not on_trial:
                dst.explained -= min(max(dst.explained, -gap), DST_FADE * gap)
                return offset
        elif on_trial:
            dst.lead += miss - error
            return offset if error < miss else dst.offset
        elif error < miss / 2:
            dst.candidate, dst.explained = offset, dst.explained + gap
            if dst.explained > max(DST_EVIDENCE, gap):
                dst.trial_end, dst.explained = time + DST_TRIAL, 0.0
            return dst.offset
        elif error < tolerance:
            return dst.offset
    dst.explained = max(dst.explained - gap, -DST_COUNTER_EVIDENCE)
    return dst.offset


@inline
def _clocks_may_change(time: int) -> bool:
    day = time % YEAR / DAY
    return SPRING[0] <= day <= SPRING[1] or AUTUMN[0] <= day <= AUTUMN[1]
