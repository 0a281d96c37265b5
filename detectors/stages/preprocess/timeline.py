"""A series' place in time: its usual step, and which points are repeated, late or implausibly far ahead."""

from detectors.core.durations import MINUTE, WEEK
from detectors.core.points import NEVER
from detectors.core.records import Record, record, starting_at
from detectors.core.verdicts import Status
from detectors.jit import inline
from detectors.stages.preprocess.flatline import FLATLINE

JUMP_STEPS = 10  # a gap of more steps may be one wrong timestamp
JUMP_DOUBT = 8  # points after a jump during which the series may still return to its earlier time
WILD_STEPS = 100  # a point more than this, and more than a week, ahead is not judged
STEP_SPAN = 32  # points over which the usual step is averaged

TIMELINE = record(
    last_time=starting_at(NEVER, "i8"),
    last_value="f8",
    step="f8",
    before_jump=starting_at(NEVER, "i8"),
    points="i8",
    since_jump="i4",
    rises="i4",  # since the last fall
    flatline=FLATLINE,
    type="u1",
    pinned="?",  # the type comes from a rule or a model
)


@inline
def place_in_time(timeline: Record, point: Record, time: int) -> int:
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
