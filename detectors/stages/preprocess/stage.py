"""The first stage: which points count, and a counter's rate."""

from enum import IntEnum

import numpy as np

from detectors.core.durations import HOUR, MINUTE, SECOND, WEEK
from detectors.core.points import NEVER, Flags, Rows, Times, Values
from detectors.core.verdicts import Status
from detectors.jit import Record, Records, inline, kernel, record
from detectors.prefetch import ahead, prefetch
from detectors.stages.preprocess.flatline import FLATLINE, motion_of

LARGEST = 1e150  # values are clipped here, so that their squares stay finite
JUMP_STEPS = 10  # a gap of more steps may be one wrong timestamp
JUMP_DOUBT = 8  # points after a jump during which the series may still return to its earlier time
WILD_STEPS = 100  # a point more than this, and more than a week, ahead is not judged
STEP_SPAN = 32  # points over which the usual step is averaged
COUNTER_RISES = 12  # rises with never a fall, after which a series is taken for a counter
RESET_SHARE = 0.5  # a counter that restarts falls below this share of its last value
RESET_SPACING = 16  # points: a series that falls more often is a gauge
COUNTER_STEP = HOUR  # a series slower than this that only rises is growing, not counting
RECENT = 32  # raw points kept per series, which bring a new model up to date


class Type(IntEnum):
    UNDECIDED = 0  # scored as a gauge
    LIKELY_COUNTER = 1
    GAUGE = 2
    COUNTER = 3


TIMELINE = record(
    last_time="i8",
    last_value="f8",
    step="f8",
    before_jump="i8",
    points="i8",
    since_jump="i4",
    rises="i4",  # since the last fall
    flatline=FLATLINE,
    type="u1",
    pinned="?",  # the type comes from a rule or a model
)
RECENT_POINTS = record(times=("i8", RECENT), values=("f8", RECENT), count="i8")
PREPROCESSED = record(value="f8", gap="f8", step="f8", sparsity="f8", status="u1", motion="u1", restart="?")


@kernel
def preprocess(
    timelines: Records, rows: Rows, times: Times, values: Values, counters: Flags, preprocessed: Records
) -> None:
    for i in range(len(rows)):
        prefetch(timelines, rows[ahead(rows, i)])
        timeline, point = timelines[rows[i]], preprocessed[i]
        point.value, point.restart = values[i], False
        point.status = _place(timeline, point, times[i]) if np.isfinite(values[i]) else Status.MISSING.value
        if point.status == Status.SCORED:
            _measure(timeline, point, min(max(values[i], -LARGEST), LARGEST), counters[i])
        if point.status == Status.SCORED:
            point.motion = motion_of(timeline.flatline, point.value, timeline.points, timeline.step)
        point.step, point.sparsity = timeline.step, timeline.flatline.sparsity


@kernel
def record_recent(recents: Records, rows: Rows, times: Times, values: Values, preprocessed: Records) -> None:
    for i in range(len(rows)):
        if preprocessed[i].status <= Status.WARMING:
            recent = recents[rows[i]]
            recent.times[recent.count % RECENT], recent.values[recent.count % RECENT] = times[i], values[i]
            recent.count += 1


@inline
def _place(timeline: Record, point: Record, time: int) -> int:
    """Put the point on the series' timeline. The first point for a timestamp wins, and time only moves on."""
    usual = timeline.step or float(MINUTE)
    if time == timeline.last_time:
        return Status.REPEATED.value
    if time < timeline.last_time:
        returned = (
            timeline.since_jump < JUMP_DOUBT and timeline.before_jump < time < timeline.last_time - JUMP_STEPS * usual
        )
        if not returned:
            return Status.LATE.value
        timeline.last_time, timeline.since_jump = timeline.before_jump, JUMP_DOUBT
    first, point.gap = timeline.last_time == NEVER, time - timeline.last_time
    if point.gap > JUMP_STEPS * usual and timeline.since_jump >= JUMP_DOUBT:
        timeline.before_jump, timeline.since_jump = timeline.last_time, 0
    else:
        timeline.since_jump = min(timeline.since_jump + 1, JUMP_DOUBT)
    timeline.last_time = time
    if first:
        point.gap = 0
    elif not timeline.step:
        timeline.step = point.gap
    elif point.gap > max(WEEK, WILD_STEPS * usual):
        return Status.FUTURE.value
    else:
        timeline.step += (min(point.gap, 2 * usual) - usual) / min(timeline.points + 1, STEP_SPAN)
    timeline.points += 1
    return Status.SCORED.value


@inline
def _measure(timeline: Record, point: Record, value: float, declared_counter: bool) -> None:
    was_counter = timeline.type in (Type.COUNTER.value, Type.LIKELY_COUNTER.value)
    if not timeline.pinned:
        timeline.type = Type.COUNTER.value if declared_counter else _guess(timeline, value)
    is_counter = timeline.type in (Type.COUNTER.value, Type.LIKELY_COUNTER.value)
    point.value, point.restart = value, is_counter != was_counter
    fell = value < timeline.last_value
    reset = fell and (timeline.type == Type.COUNTER or _is_reset(timeline, value))
    if is_counter and point.gap and not reset:
        point.value = (value - timeline.last_value) / point.gap * SECOND
    elif is_counter:  # the first point, or a reset: there is no rate
        point.value, point.status = np.nan, Status.WARMING.value
    timeline.last_value = value


@inline
def _guess(timeline: Record, value: float) -> int:
    if timeline.type >= Type.GAUGE or timeline.points == 1:
        return timeline.type
    if value < timeline.last_value:
        reset = _is_reset(timeline, value) and timeline.rises >= RESET_SPACING
        timeline.rises = 0
        return timeline.type if reset else Type.GAUGE.value
    timeline.rises = min(timeline.rises + (value > timeline.last_value), RESET_SPACING)
    counting = timeline.rises >= COUNTER_RISES and value > 0 and timeline.step <= COUNTER_STEP
    return Type.LIKELY_COUNTER.value if counting else timeline.type


@inline
def _is_reset(timeline: Record, value: float) -> bool:
    return 0 <= value < RESET_SHARE * timeline.last_value
