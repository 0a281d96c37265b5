"""Forecasting the baseline: the stored trend and seasons, plus what the series has learned since its training.

It keeps learning its level, the amplitude of its seasons and an hour-of-day profile, so that it follows drift.
"""

import numpy as np

from detectors.core.durations import DAY, HOUR
from detectors.core.points import Rows, Times
from detectors.core.records import Record, Records, new_records, record
from detectors.core.verdicts import Status
from detectors.jit import Numbers, inline, kernel, reset
from detectors.prefetch import ahead, prefetch
from detectors.stages.baseline.dst import DST, track_dst
from detectors.stages.baseline.hour_of_day import HOUR_PROFILE, SLOWEST_STEP, learn_hour, read_hour
from detectors.stages.baseline.level import (
    LEVEL_STATE,
    UNCLIPPED_POINTS,
    advance_level,
    clip,
    learn_levels,
    span_scale_of,
)
from detectors.stages.baseline.seasonality import Moment, find_bins, read_seasons
from detectors.stages.preprocess.flatline import Motion

GAIN_POINTS = 80.0  # the seasons' strength is learned over this many points
GAIN_TIME = 2 * DAY  # and at least this long, so that it sees whole cycles
DST_SPREADS = 2.7  # a larger miss may be a clock change
SHORT_RUN = 30.0  # points: a longer run to one side is a shift, and says nothing about the hour
SEVERITY_RATE = 0.6  # the latest residual's share in the severity
ROUNDING = 1e-14  # share of a value: smaller differences come from arithmetic
PROFILE_ROUNDING = 1e-5  # share of the seasons: the same for profiles, which are float32
LEAST_MOVE = 0.005  # share of its value by which a constant series must move

BASELINE_STATE = record(
    levels=LEVEL_STATE,
    dst=DST,
    extra_gain="f8",
    run_gain="f8",
    severity="f8",
    resolution="f8",
    last_value="f8",
    hours=HOUR_PROFILE,
)
_NEW_STATE = new_records(BASELINE_STATE)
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
    span_scale="f8",
    wall="i8",
    run="i8",  # points for which the series has stayed to one side
    fresh="?",  # the level has just been set anew
)


@kernel
def forecast_baseline(
    baselines: Records,
    numbers: Numbers,
    baseline_states: Records,
    rows: Rows,
    times: Times,
    wall: Times,
    calendar: Times,
    preprocessed: Records,
    expected: Records,
) -> None:
    for i in range(len(rows)):
        prefetch(baselines, rows[ahead(rows, i, 2)])
        soon = ahead(rows, i)
        prefetch(baseline_states, rows[soon])
        for each in range(baselines[rows[soon]].seasons):
            prefetch(numbers, find_bins(baselines[rows[soon]], each, (times[soon], wall[soon], calendar[soon]), 0)[0])

        if preprocessed[i].restart:
            reset(baseline_states, rows[i], _NEW_STATE)
        if preprocessed[i].rewound:  # the trend and the seasons were read at the wrong times
            baseline_states[rows[i]].levels.settled = baseline_states[rows[i]].dst.trial_end = 0
        if preprocessed[i].status == Status.SCORED:
            baseline, state, moment = baselines[rows[i]], baseline_states[rows[i]], (times[i], wall[i], calendar[i])
            season = _predict(baseline, numbers, state, moment, preprocessed[i], expected[i])
            if preprocessed[i].motion == Motion.MOVING:
                _learn(baseline, state, season, preprocessed[i], expected[i])


@inline
def _predict(baseline: Record, numbers: Numbers, state: Record, moment: Moment, sample: Record, point: Record) -> float:
    """Fill in the point, and return what the stored seasons say of it."""
    levels, gain, trend = state.levels, 1 + state.extra_gain, baseline.slope * (moment[0] - baseline.origin)
    point.unit, point.span_scale, point.resolution = baseline.unit, span_scale_of(sample.step), state.resolution
    point.detrended = (sample.value - baseline.centre) / baseline.unit - trend
    offset = 0
    if baseline.power and sample.step <= HOUR:
        swing, tolerance = (point.detrended - levels.level) / gain, DST_SPREADS * levels.spread / abs(gain)
        offset = track_dst(state.dst, baseline, numbers, moment, swing, tolerance, sample.step)
    point.wall, season = moment[1] + offset, read_seasons(baseline, numbers, moment, offset)
    correction, point.noisiness = read_hour(state.hours, point.wall)
    seasonal = gain * season + correction

    point.fresh = advance_level(levels, point.detrended - seasonal, point.span_scale, sample.step)
    point.trend, point.seasonal = baseline.centre + (trend + levels.level) * baseline.unit, seasonal * baseline.unit
    point.spread, point.anchor_spread = levels.spread, levels.anchor_spread
    point.run = levels.run if sample.motion == Motion.MOVING else 0
    grain = _grain(baseline, levels, sample.value)
    point.offset = _beyond(point.detrended - levels.anchor, grain)
    point.residual = _beyond(point.detrended - seasonal - levels.level, grain)
    if moment[0] <= baseline.fitted_until:  # or calibration would expect too little of new points
        point.residual *= baseline.holdout_ratio
    if baseline.extreme and sample.motion == Motion.MOVING:
        state.severity += (abs(point.residual) / baseline.extreme - state.severity) * SEVERITY_RATE
        point.severity = state.severity
    return season


@inline
def _learn(baseline: Record, state: Record, season: float, sample: Record, point: Record) -> None:
    levels = state.levels
    if sample.step <= SLOWEST_STEP and levels.run < SHORT_RUN * point.span_scale:
        learn_hour(state.hours, levels, point, sample.step)
    if point.fresh:  # undo the gain that was learned during the shift
        state.extra_gain = state.run_gain
    elif not levels.run:
        state.run_gain = state.extra_gain
    if baseline.power:
        span = max(GAIN_POINTS, GAIN_TIME / sample.step)
        state.extra_gain += clip(levels, point.residual, levels.spread) * season / baseline.power / span
    learn_levels(levels, point.residual, point.offset, point.span_scale, sample.step)
    change, state.last_value = abs(sample.value - state.last_value), sample.value
    if change and levels.points > 1:
        state.resolution = min(change, state.resolution or change)


@inline
def _grain(baseline: Record, levels: Record, value: float) -> float:
    """The smallest difference that means something."""
    constant = not levels.anchor_spread and levels.points > UNCLIPPED_POINTS
    of_value = abs(value) / baseline.unit * (LEAST_MOVE if constant else ROUNDING)
    return of_value + PROFILE_ROUNDING * np.sqrt(baseline.power)


@inline
def _beyond(difference: float, grain: float) -> float:
    return difference if abs(difference) > grain else 0.0
