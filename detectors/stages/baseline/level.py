"""A series' level and spread, as EWMAs of clipped errors, so that an incident barely moves them.

The spread is a mean absolute deviation. A shift that lasts is accepted as the new level.
"""

import numpy as np

from detectors.core.durations import DAY, HOUR, MINUTE
from detectors.core.records import Record, record
from detectors.jit import inline

# EWMA spans are in points at a five-minute step, and are scaled for other steps by `span_scale_of`.
LEVEL_SPAN = 180.0
ANCHOR_SPAN = 1100.0
ANCHOR_TIME = 3 * DAY  # at least, as the anchor ignores seasons and has to outlast them
SPREAD_SPAN = 360.0
SHIFT_POINTS = 220.0  # a series that stays to one side for this long has a new level
SHIFT_TIME = 24 * HOUR  # or for this long, if that is sooner
SHIFT_SPREADS = 2.7  # how far to one side it must go
RUN_SPREADS = 2.3  # and then stay
RUN_MEAN_POINTS = 45.0  # of the run, from which the new level is taken
NEAR = 0.3  # share of a shift within which a point is at its one end or the other
CLEAR_SPREADS = 8.0  # noise cannot pass for the end of a shift this large
TRIAL_SHIFTS = 3  # times as long as it took to accept a shift, during which its end is no new incident
RETURN_DOUBT = 2  # points in which the end of a shift may turn out to have been an isolated point
CLIP_SPREADS = 4.5  # errors are clipped here before they are learned
UNCLIPPED_POINTS = 20  # until then the spread is too uncertain to clip by
MIN_SPAN_SCALE = 0.25  # even a monthly series needs spans of some dozens of points

LEVEL_STATE = record(
    points="i8",
    settled="i8",  # points since the level was last unknown
    level="f8",  # without the seasons
    spread="f8",  # the mean distance from what is expected
    anchor="f8",  # the long-run level with the seasons left in
    anchor_spread="f8",
    recent="f8",  # the last few residuals
    run="i8",  # points for which those have stayed to one side
    run_level="f8",  # this and the next two are as they were when the run began
    run_anchor="f8",
    run_spread="f8",
    run_mean="f8",  # the level that the run is at
    former="f8",  # the level before the last shift
    trial="f8",  # points for which a return to it ends that shift
)


@inline
def span_scale_of(usual_step: float) -> float:
    """A span fixed in points is too short for fast series, and one fixed in time too short for slow ones."""
    return max(MIN_SPAN_SCALE, np.sqrt(5 * MINUTE / usual_step)) if usual_step else 1.0


@inline
def clip(levels: Record, error: float, spread: float) -> float:
    if not spread or levels.settled <= UNCLIPPED_POINTS:
        return error
    return min(max(error, -CLIP_SPREADS * spread), CLIP_SPREADS * spread)


@inline
def spread_rate(levels: Record, span_scale: float) -> float:
    return 1 / min(levels.points, SPREAD_SPAN * span_scale)


@inline
def advance_level(levels: Record, deseasoned: float, span_scale: float, usual_step: float) -> bool:
    """Count a point, and say whether the level starts anew at it: it was unknown, or a shift has lasted or is over."""
    shift_points = min(SHIFT_POINTS * span_scale, max(SHIFT_TIME / usual_step, UNCLIPPED_POINTS))
    shift, unrest = levels.run_mean - levels.level, levels.level + levels.recent - levels.run_mean
    lasted = levels.run > shift_points and (abs(unrest) < NEAR * abs(shift) or levels.run > 2 * shift_points)
    over = levels.trial > 0 and abs(deseasoned - levels.former) < NEAR * abs(levels.level - levels.former)
    fresh, levels.trial = lasted or over or not levels.settled, levels.trial - 1
    if not levels.settled or over:
        level = levels.former if levels.settled else deseasoned
        levels.former, levels.trial = levels.level, over * RETURN_DOUBT
        levels.level, levels.anchor = level, levels.anchor + level - levels.level
    elif lasted:
        clear = abs(levels.run_mean - levels.run_level) > CLEAR_SPREADS * levels.run_spread
        levels.former, levels.trial = levels.run_level, clear * TRIAL_SHIFTS * shift_points
        levels.level, levels.anchor = levels.run_mean, levels.run_mean + levels.run_anchor - levels.run_level
        levels.spread = levels.run_spread
    if fresh:
        levels.run, levels.recent = 0, 0.0
    levels.points += 1
    levels.settled += 1
    return fresh


@inline
def learn_levels(levels: Record, residual: float, offset: float, span_scale: float, usual_step: float) -> None:
    _follow_run(levels, residual, span_scale)
    clipped, anchor_clipped = clip(levels, residual, levels.spread), clip(levels, offset, levels.anchor_spread)
    move = clipped / min(levels.settled, LEVEL_SPAN * span_scale)
    resettling = levels.settled < min(levels.points, LEVEL_SPAN * span_scale)  # the anchor keeps its distance meanwhile
    anchor_span = max(ANCHOR_SPAN * span_scale, ANCHOR_TIME / usual_step)
    levels.level += move
    levels.anchor += move if resettling else anchor_clipped / min(levels.points, anchor_span)
    levels.spread += (abs(clipped) - levels.spread) * spread_rate(levels, span_scale)
    levels.anchor_spread += (abs(anchor_clipped) - levels.anchor_spread) * spread_rate(levels, span_scale)


@inline
def _follow_run(levels: Record, residual: float, span_scale: float) -> None:
    side, levels.recent = np.sign(levels.recent), (levels.recent + residual) / 2
    if not levels.run:
        side = np.sign(levels.recent)
        levels.run_level, levels.run_anchor, levels.run_spread = levels.level, levels.anchor, levels.spread
    if side * levels.recent > (RUN_SPREADS if levels.run else SHIFT_SPREADS) * levels.run_spread:
        levels.run += 1
        levels.run_mean += (levels.level + residual - levels.run_mean) / min(levels.run, RUN_MEAN_POINTS * span_scale)
    else:
        levels.run = 0
