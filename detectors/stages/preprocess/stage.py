"""The first stage: which points count, and a counter's rate."""

from enum import IntEnum

import numpy as np

from detectors.core.durations import HOUR, MINUTE, SECOND, WEEK
from detectors.core.points import NEVER, Flags, Rows, Times, Values
from detectors.core.verdicts import Status
from detectors.jit import Record, Records, kernel, record, step
from detectors.prefetch import ahead, prefetch
from detectors.stages.preprocess.flatline import STILLNESS, motion_of

LARGEST = 1e150  # values are clipped here, so that their squares stay finite
JUMP_STEPS = 10  # a gap of more steps may be one wrong timestamp
JUMP_DOUBT = 8  # points after a jump during which the series may still return to its earlier time
WILD_STEPS = 100  # a point more than this, and more than a week, ahead is not judged
STEP_MEMORY = 32  # points over which the usual step is averaged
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
    stillness=STILLNESS,
    type="u1",
    pinned="?",  # the type comes from a rule or a model
)
RAW_WINDOW = record(times=("i8", RECENT), values=("f8", RECENT), count="i8")
ADMITTED = record(value="f8", gap="f8", step="f8", sparsity="f8", status="u1", motion="u1", restart="?")


@kernel
def admit(timelines: Records, rows: Rows, times: Times, values: Values, counters: Flags, admitted: Records) -> None:
    for i in range(len(rows)):
        prefetch(timelines, rows[ahead(rows, i)])
        line, point = timelines[rows[i]], admitted[i]
        point.value, point.restart = values[i], False
        point.status = _place(line, point, times[i]) if np.isfinite(values[i]) else Status.MISSING.value
        if point.status == Status.SCORED:
            _measure(line, point, min(max(values[i], -LARGEST), LARGEST), counters[i])
        if point.status == Status.SCORED:
            point.motion = motion_of(line.stillness, point.value, line.points, line.step)
        point.step, point.sparsity = line.step, line.stillness.sparsity


@kernel
def remember(windows: Records, rows: Rows, times: Times, values: Values, admitted: Records) -> None:
    for i in range(len(rows)):
        if admitted[i].status <= Status.WARMING:
            window = windows[rows[i]]
            window.times[window.count % RECENT], window.values[window.count % RECENT] = times[i], values[i]
            window.count += 1


@step
def _place(line: Record, point: Record, time: int) -> int:
    """Put the point on the series' timeline. The first point for a timestamp wins, and time only moves on."""
    usual = line.step or float(MINUTE)
    if time == line.last_time:
        return Status.REPEATED.value
    if time < line.last_time:
        returned = line.since_jump < JUMP_DOUBT and line.before_jump < time < line.last_time - JUMP_STEPS * usual
        if not returned:
            return Status.LATE.value
        line.last_time, line.since_jump = line.before_jump, JUMP_DOUBT
    first, point.gap = line.last_time == NEVER, time - line.last_time
    if point.gap > JUMP_STEPS * usual and line.since_jump >= JUMP_DOUBT:
        line.before_jump, line.since_jump = line.last_time, 0
    else:
        line.since_jump = min(line.since_jump + 1, JUMP_DOUBT)
    line.last_time = time
    if first:
        point.gap = 0
    elif not line.step:
        line.step = point.gap
    elif point.gap > max(WEEK, WILD_STEPS * usual):
        return Status.FUTURE.value
    else:
        line.step += (min(point.gap, 2 * usual) - usual) / min(line.points + 1, STEP_MEMORY)
    line.points += 1
    return Status.SCORED.value


@step
def _measure(line: Record, point: Record, value: float, declared_counter: bool) -> None:
    was_counter = line.type in (Type.COUNTER.value, Type.LIKELY_COUNTER.value)
    if not line.pinned:
        line.type = Type.COUNTER.value if declared_counter else _guess(line, value)
    is_counter = line.type in (Type.COUNTER.value, Type.LIKELY_COUNTER.value)
    point.value, point.restart = value, is_counter != was_counter
    fell = value < line.last_value
    reset = fell and (line.type == Type.COUNTER or _is_reset(line, value))
    if is_counter and point.gap and not reset:
        point.value = (value - line.last_value) / point.gap * SECOND
    elif is_counter:  # the first point, or a reset: there is no rate
        point.value, point.status = np.nan, Status.WARMING.value
    line.last_value = value


@step
def _guess(line: Record, value: float) -> int:
    if line.type >= Type.GAUGE or line.points == 1:
        return line.type
    if value < line.last_value:
        reset = _is_reset(line, value) and line.rises >= RESET_SPACING
        line.rises = 0
        return line.type if reset else Type.GAUGE.value
    line.rises = min(line.rises + (value > line.last_value), RESET_SPACING)
    counting = line.rises >= COUNTER_RISES and value > 0 and line.step <= COUNTER_STEP
    return Type.LIKELY_COUNTER.value if counting else line.type


@step
def _is_reset(line: Record, value: float) -> bool:
    return 0 <= value < RESET_SHARE * line.last_value
