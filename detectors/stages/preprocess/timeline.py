"""A series' place in time: its usual step, points that are late or far ahead, and clocks that were wrong."""

from detectors.core.durations import MINUTE, SECOND, WEEK
from detectors.core.points import NEVER
from detectors.core.records import Record, record, starting_at
from detectors.core.verdicts import Status
from detectors.jit import inline
from detectors.stages.preprocess.flatline import FLATLINE

JUMP_STEPS = 10  # a gap of more steps may be one wrong timestamp
JUMP_DOUBT = 8  # points after a jump during which the series may still return to its earlier time
WILD_STEPS = 100  # a point more than this, and more than a week, ahead is not judged
CLOCK_TOLERANCE = 2.0 * SECOND  # by which clocks that are right may still differ
STEP_SPAN = 32  # points over which the usual step is averaged

TIMELINE = record(
    last_time=starting_at(NEVER, "i8"),
    last_value="f8",
    step="f8",
    before_jump=starting_at(NEVER, "i8"),
    start_up="i8",  # the time that a new series takes to settle, in a family's model
    settled_at=starting_at(NEVER, "i8"),
    points="i8",
    since_jump="i4",
    rises="i4",  # since the last fall
    usual_rise="f8",
    falls="f8",  # recent ones
    resets="f8",  # recent falls to near zero
    flatline=FLATLINE,
    declared="u1",  # the producer's latest word on the type
    type="u1",
    pinned="?",  # the type comes from a rule or a model
)


@inline
def place_in_time(timeline: Record, point: Record, time: int, received: int) -> int:
    """Put the point on the series' timeline. The first point for a timestamp wins, and time only moves on.

    The exception is a series that is ahead of the time at which this point was `received`, while the point is not: its
    producer's clock was wrong and has been corrected.
    """
    usual, lead = timeline.step or float(MINUTE), float(timeline.last_time) - received
    point.rewound = time < timeline.last_time and lead > max(usual, CLOCK_TOLERANCE, 2 * abs(float(time) - received))
    if point.rewound:
        timeline.last_time = timeline.before_jump = timeline.settled_at = NEVER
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
        if timeline.start_up:
            timeline.settled_at, timeline.start_up = time + timeline.start_up, 0
    elif not timeline.step:
        timeline.step = point.gap
    elif point.gap > max(WEEK, WILD_STEPS * usual):
        return Status.FUTURE.value
    else:
        timeline.step += (min(point.gap, 2 * usual) - usual) / min(timeline.points + 1, STEP_SPAN)
    timeline.points += 1
    return Status.SCORED.value


@inline
def may_start_model(timeline: Record, time: int, trained_until: int) -> bool:
    """Whether a model takes over at this point. One wrong timestamp must not carry a series past its training range."""
    usual = timeline.step or float(MINUTE)
    within_range = NEVER < timeline.last_time < trained_until - usual
    return time > max(trained_until, timeline.last_time) and not (
        within_range and time - timeline.last_time > JUMP_STEPS * usual
    )
