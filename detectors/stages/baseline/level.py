"""A series' level and spread, as EWMAs of clipped errors, so that an incident barely moves them.

The spread is a mean absolute deviation. A run of points to one side is measured from the level at its start, which does
not follow it. If the run lasts, it is accepted as the new level. If it ends, what was learned from it is taken back.
"""

import numpy as np

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.records import Record, record, starting_at
from detectors.jit import inline

# EWMA spans are in points at a five-minute step, and are scaled for other steps by `span_scale_of`.
LEVEL_SPAN = 180.0
ANCHOR_SPAN = 1100.0
ANCHOR_TIME = 3 * DAY  # at least, as the anchor ignores seasons and has to outlast them
SPREAD_SPAN = 360.0
SHIFT_POINTS = 190.0  # a series that stays to one side for this long has a new level
SHIFT_TIME = 24 * HOUR  # or for this long, if that is sooner
SHIFT_SPREADS = 2.7  # how far to one side it must go
RUN_SPREADS = 2.3  # and then stay
RUN_MEAN_POINTS = 45.0  # of the run, from which the new level is taken
RUN_REST = 0.1  # share of a run's size: a series that is back within this has ended it, however quiet it is
LASTING_POINTS = 12  # to one side, after which a spike or a dip is a shift
SETTLING_TIME = 2 * DAY  # after a shift is accepted, in which the seasons are learned faster
NEAR = 0.3  # share of a shift within which a point is at its one end or the other
CLEAR_SPREADS = 8.0  # noise cannot pass for the end of a shift this large
NOISE_CHANGE = 3.0  # times: calibration follows a smaller rise of the noise by itself
TRIAL_SHIFTS = 3  # times as long as it took to accept a shift, during which its end is no new incident
RETURN_DOUBT = 2  # points in which the end of a shift may turn out to have been an isolated point
CLIP_SPREADS = 4.5  # errors are clipped here before they are learned
UNCLIPPED_POINTS = 20  # until then the spread is too uncertain to clip by
YOUNG_POINTS = 100  # a run that starts sooner is as likely to be usual as what came before it
YOUNG_TIME, ROUND_PART = 2 * DAY, 2 * HOUR  # and so is one that starts within the first and lasts for the second
MIN_SPAN_SCALE = 0.25  # even a monthly series needs spans of some dozens of points

LEVEL_STATE = record(
    points="i8",
    settled="i8",  # points since the level was last unknown
    level="f8",  # without the seasons
    spread="f8",  # the mean distance from what is expected
    anchor="f8",  # the long-run level with the seasons left in
    anchor_spread="f8",
    recent="f8",  # the last few departures from the reference
    run="i8",  # points for which those have stayed to one side
    run_level="f8",  # this and the next three are as they were when the run began
    run_anchor="f8",
    run_spread="f8",
    run_anchor_spread="f8",
    run_size="f8",  # its mean departure
    run_unrest="f8",  # its mean distance from its own level
    run_mean="f8",  # the level that the run is at
    former="f8",  # the level before the last shift
    trial="f8",  # points for which a return to it ends that shift
    settling="f8",  # milliseconds left
    noise_scale=starting_at(1.0, "f8"),  # by which shifts have multiplied the noise. The spreads leave it out
    former_scale=starting_at(1.0, "f8"),
)


@inline
def span_scale_of(usual_step: float) -> float:
    """A span fixed in points is too short for fast series, and one fixed in time too short for slow ones."""
    return max(MIN_SPAN_SCALE, np.sqrt(5 * MINUTE / usual_step)) if usual_step else 1.0


@inline
def shift_points_of(span_scale: float, usual_step: float) -> float:
    return min(SHIFT_POINTS * span_scale, max(SHIFT_TIME / usual_step, UNCLIPPED_POINTS))


@inline
def clip(levels: Record, error: float, spread: float) -> float:
    if not spread or levels.settled <= UNCLIPPED_POINTS:
        return error
    return min(max(error, -CLIP_SPREADS * spread), CLIP_SPREADS * spread)


@inline
def spread_rate(levels: Record, span_scale: float) -> float:
    return 1 / min(levels.points, SPREAD_SPAN * span_scale)


@inline
def advance_level(levels: Record, deseasoned: float, zero: float, span_scale: float, usual_step: float) -> bool:
    """Count a point, and say whether the level starts anew at it: it was unknown, or a shift has lasted or is over.

    `zero` is the level at which the series' value is 0.
    """
    shift_points = shift_points_of(span_scale, usual_step)
    shift, unrest = levels.run_mean - levels.run_level, deseasoned - levels.run_mean
    # A day on which the seasons fail is far from any one level, and is given the time to end.
    steady = max(abs(unrest), 2 * (levels.run_unrest - levels.run_spread)) < NEAR * abs(shift)
    lasted = levels.run > shift_points and (steady or levels.run > 2 * shift_points)
    over = levels.trial > 0 and abs(deseasoned - levels.former) < NEAR * abs(levels.level - levels.former)
    fresh, levels.trial = lasted or over or not levels.settled, levels.trial - 1
    if not levels.settled or over:
        level = levels.former if levels.settled else deseasoned
        levels.former, levels.trial = levels.level, over * RETURN_DOUBT
        levels.level, levels.anchor = level, levels.anchor + level - levels.level
        if over:
            levels.noise_scale, levels.former_scale = levels.former_scale, levels.noise_scale
    elif lasted:
        levels.former, levels.trial = levels.run_level, _is_clear(levels) * TRIAL_SHIFTS * shift_points
        levels.level, levels.anchor = levels.run_mean, levels.run_mean + levels.run_anchor - levels.run_level
        levels.former_scale, levels.noise_scale = levels.noise_scale, _noise_scale_after(levels, zero)
        unrest = levels.run_unrest * levels.former_scale / levels.noise_scale
        levels.spread, levels.settling = max(levels.run_spread, unrest), SETTLING_TIME
    levels.settling = max(0.0, levels.settling - usual_step)
    if fresh:
        levels.run, levels.recent = 0, 0.0
    levels.points += 1
    levels.settled += 1
    return fresh


@inline
def follow_run(levels: Record, point: Record, deseasoned: float, usual_step: float) -> bool:
    """Say whether a clear run has ended at this point, in which case all that it taught is taken back."""
    side, levels.recent = np.sign(levels.recent), (levels.recent + point.departure) / 2
    if not levels.run:
        side, levels.run_size, levels.run_unrest = np.sign(levels.recent), 0.0, 0.0
        levels.run_level, levels.run_anchor = levels.level, levels.anchor
        levels.run_spread, levels.run_anchor_spread = levels.spread, levels.anchor_spread
    least = (RUN_SPREADS if levels.run else SHIFT_SPREADS) * levels.run_spread
    if side * levels.recent > max(least, RUN_REST * abs(levels.run_size)):
        levels.run += 1
        span = min(levels.run, RUN_MEAN_POINTS * point.span_scale)
        levels.run_mean += (deseasoned - levels.run_mean) / span
        levels.run_size += (point.departure - levels.run_size) / span
        levels.run_unrest += (abs(deseasoned - levels.run_mean) / point.level_scale - levels.run_unrest) / span
        return False
    undone = levels.run >= LASTING_POINTS and _is_clear(levels) and not may_be_usual(levels, usual_step)
    if undone:
        levels.level, levels.anchor = levels.run_level, levels.run_anchor
        levels.spread, levels.anchor_spread = levels.run_spread, levels.run_anchor_spread
    if levels.run:
        levels.run, levels.recent = 0, 0.0
    return undone


@inline
def may_be_usual(levels: Record, usual_step: float) -> bool:
    """Whether the series is too young to tell this run from its daily round."""
    age = levels.points - levels.run
    return age <= YOUNG_POINTS or (age * usual_step < YOUNG_TIME and levels.run * usual_step > ROUND_PART)


@inline
def learn_levels(levels: Record, point: Record, usual_step: float) -> None:
    clipped, anchor_clipped = (
        clip(levels, point.residual, levels.spread),
        clip(levels, point.offset, levels.anchor_spread),
    )
    level_span, rate = LEVEL_SPAN * point.span_scale, spread_rate(levels, point.span_scale)
    move = clipped * point.level_scale / min(levels.settled, level_span)
    resettling = levels.settled < min(levels.points, level_span)  # the anchor keeps its distance meanwhile
    anchor_span = max(ANCHOR_SPAN * point.span_scale, ANCHOR_TIME / usual_step)
    levels.level += move
    levels.anchor += move if resettling else anchor_clipped * point.anchor_scale / min(levels.points, anchor_span)
    levels.spread += (abs(clipped) - levels.spread) * rate
    levels.anchor_spread += (abs(anchor_clipped) - levels.anchor_spread) * rate


@inline
def _noise_scale_after(levels: Record, zero: float) -> float:
    """The noise is taken to have changed with a shift as far as both the run's noise and its level say so."""
    if not levels.run_spread or min(levels.run_level, levels.run_mean) <= zero:
        return levels.noise_scale
    noise, rise = levels.run_unrest / levels.run_spread, (levels.run_mean - zero) / (levels.run_level - zero)
    change = min(noise, rise) if min(noise, rise) > NOISE_CHANGE else min(1.0, max(noise, rise))
    return max(1.0, levels.noise_scale * change)


@inline
def _is_clear(levels: Record) -> bool:
    return abs(levels.run_size) > CLEAR_SPREADS * levels.run_spread
