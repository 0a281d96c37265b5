"""The second stage: what a point was expected to be.

The stored trend and seasons are read by time. On top of them the series keeps learning its level, the strength of
its seasons and its daily round, so that it follows drift between trainings.
"""

import numpy as np

from detectors.core.durations import DAY, HOUR
from detectors.core.points import Rows, Times
from detectors.core.verdicts import Status
from detectors.jit import Numbers, Record, Records, kernel, record, step, wipe
from detectors.prefetch import ahead, prefetch
from detectors.stages.baseline.hour_of_day import ROUND, SLOWEST_STEP, learn_hour, read_hour
from detectors.stages.baseline.level import LEVELS, UNCLIPPED_POINTS, arrive, clip, learn_levels, pace_of
from detectors.stages.baseline.seasonality import SLIP, Moment, find_bins, follow_clock, read_seasons
from detectors.stages.preprocess.flatline import Motion

GAIN_POINTS = 80.0  # the seasons' strength is learned over this many points
GAIN_TIME = 2 * DAY  # and at least this long, so that it sees whole cycles
SLIP_SPREADS = 2.7  # a larger miss may be a clock change
SHORT_RUN = 30.0  # points: a longer run to one side is a shift, and says nothing about the hour
SEVERITY_RATE = 0.6  # the latest residual's share in the severity
ROUNDING = 1e-14  # share of a value: smaller differences come from arithmetic
PROFILE_ROUNDING = 1e-5  # share of the seasons: the same for profiles, which are float32
LEAST_MOVE = 0.005  # share of its value by which a constant series must move

ADAPTATION = record(
    levels=LEVELS,
    slip=SLIP,
    extra_gain="f8",
    run_gain="f8",
    severity="f8",
    resolution="f8",
    last_value="f8",
    hours=ROUND,
)
EXPECTED = record(
    # In the series' own units:
    trend="f8",  # with the level
    seasonal="f8",
    resolution="f8",  # the smallest change that the series has made
    unit="f8",
    # In multiples of that unit:
    detrended="f8",
    residual="f8",
    spread="f8",  # the residual's usual size
    offset="f8",  # from the anchor
    anchor_spread="f8",
    # With no unit:
    severity="f8",  # the last few residuals, against what was extreme in training
    noisiness="f8",  # of this hour, against the whole day
    pace="f8",
    wall="i8",
    run="i8",  # points for which the series has stayed to one side
    fresh="?",  # the level has just been set anew
)


@kernel
def expect(
    baselines: Records,
    numbers: Numbers,
    adaptations: Records,
    rows: Rows,
    times: Times,
    wall: Times,
    calendar: Times,
    admitted: Records,
    expected: Records,
) -> None:
    for i in range(len(rows)):
        prefetch(baselines, rows[ahead(rows, i, 2)])
        soon = ahead(rows, i)
        prefetch(adaptations, rows[soon])
        for each in range(baselines[rows[soon]].seasons):
            prefetch(numbers, find_bins(baselines[rows[soon]], each, (times[soon], wall[soon], calendar[soon]), 0)[0])

        if admitted[i].restart:
            wipe(adaptations, rows[i])
        if admitted[i].status == Status.SCORED:
            baseline, learned, moment = baselines[rows[i]], adaptations[rows[i]], (times[i], wall[i], calendar[i])
            season = _predict(baseline, numbers, learned, moment, admitted[i], expected[i])
            if admitted[i].motion == Motion.MOVING:
                _learn(baseline, learned, season, admitted[i], expected[i])


@step
def _predict(
    baseline: Record, numbers: Numbers, learned: Record, moment: Moment, taken: Record, point: Record
) -> float:
    """Fill in the point, and return what the stored seasons say of it."""
    levels, gain, trend = learned.levels, 1 + learned.extra_gain, baseline.slope * (moment[0] - baseline.origin)
    point.unit, point.pace, point.resolution = baseline.unit, pace_of(taken.step), learned.resolution
    point.detrended = (taken.value - baseline.centre) / baseline.unit - trend
    offset = 0
    if baseline.power and taken.step <= HOUR:
        swing, tolerance = (point.detrended - levels.level) / gain, SLIP_SPREADS * levels.spread / abs(gain)
        offset = follow_clock(learned.slip, baseline, numbers, moment, swing, tolerance, taken.step)
    point.wall, season = moment[1] + offset, read_seasons(baseline, numbers, moment, offset)
    correction, point.noisiness = read_hour(learned.hours, point.wall)
    seasonal = gain * season + correction

    point.fresh = arrive(levels, point.detrended - seasonal, point.pace, taken.step)
    point.trend, point.seasonal = baseline.centre + (trend + levels.level) * baseline.unit, seasonal * baseline.unit
    point.spread, point.anchor_spread = levels.spread, levels.anchor_spread
    point.run = levels.run if taken.motion == Motion.MOVING else 0
    grain = _grain(baseline, levels, taken.value)
    point.offset = _beyond(point.detrended - levels.anchor, grain)
    point.residual = _beyond(point.detrended - seasonal - levels.level, grain)
    if moment[0] <= baseline.fitted_until:  # or calibration would expect too little of new points
        point.residual *= baseline.optimism
    if baseline.extreme and taken.motion == Motion.MOVING:
        learned.severity += (abs(point.residual) / baseline.extreme - learned.severity) * SEVERITY_RATE
        point.severity = learned.severity
    return season


@step
def _learn(baseline: Record, learned: Record, season: float, taken: Record, point: Record) -> None:
    levels = learned.levels
    if taken.step <= SLOWEST_STEP and levels.run < SHORT_RUN * point.pace:
        learn_hour(learned.hours, levels, point, taken.step)
    if point.fresh:  # what a shift seemed to teach about the seasons was the shift
        learned.extra_gain = learned.run_gain
    elif not levels.run:
        learned.run_gain = learned.extra_gain
    if baseline.power:
        memory = max(GAIN_POINTS, GAIN_TIME / taken.step)
        learned.extra_gain += clip(levels, point.residual, levels.spread) * season / baseline.power / memory
    learn_levels(levels, point.residual, point.offset, point.pace, taken.step)
    change, learned.last_value = abs(taken.value - learned.last_value), taken.value
    if change and levels.points > 1:
        learned.resolution = min(change, learned.resolution or change)


@step
def _grain(baseline: Record, levels: Record, value: float) -> float:
    """The smallest difference that means something."""
    constant = not levels.anchor_spread and levels.points > UNCLIPPED_POINTS
    of_value = abs(value) / baseline.unit * (LEAST_MOVE if constant else ROUNDING)
    return of_value + PROFILE_ROUNDING * np.sqrt(baseline.power)


@step
def _beyond(difference: float, grain: float) -> float:
    return difference if abs(difference) > grain else 0.0
