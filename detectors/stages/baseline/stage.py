"""Forecasting the baseline: the stored trend and seasons, plus what the series has learned since its training.

It keeps learning its level, the amplitude of its seasons, an hour-of-day profile and an envelope of recent days. Where
training found that seasons multiply, they and the noise grow with the level.
"""

import numpy as np

from detectors.core.calendars import weekday_of
from detectors.core.durations import DAY, HOUR
from detectors.core.points import Flags, Rows, Times
from detectors.core.records import Record, Records, new_records, record, starting_at
from detectors.core.verdicts import Status
from detectors.jit import Numbers, inline, kernel, reset
from detectors.prefetch import ahead, prefetch, prefetch_one
from detectors.stages.baseline.dst import DST, track_dst
from detectors.stages.baseline.envelope import (
    ENVELOPE,
    HOURLY_EXTREMES,
    advance_envelope,
    damping_of,
    edge_of,
    is_familiar,
    learn_envelope,
    widening_of,
)
from detectors.stages.baseline.holiday import HOLIDAY, HOLIDAY_NOISE, holiday_change, learn_share, share_today
from detectors.stages.baseline.hour_of_day import HOUR_PROFILE, SLOWEST_STEP, learn_hour, read_hour
from detectors.stages.baseline.leak import LEAK, track_leak
from detectors.stages.baseline.level import (
    LASTING_POINTS,
    LEVEL_STATE,
    UNCLIPPED_POINTS,
    advance_level,
    clip,
    follow_run,
    learn_levels,
    may_be_usual,
    shift_points_of,
    span_scale_of,
)
from detectors.stages.baseline.seasonality import Moment, find_bins, read_seasons
from detectors.stages.preprocess.flatline import Motion

GAIN_POINTS = 80.0  # the seasons' strength is learned over this many points
GAIN_TIME = 2 * DAY  # and at least this long, so that it sees whole cycles
DST_SPREADS = 2.7  # a larger miss may be a clock change
SETTLING_HASTE = 4.0  # times as fast, just after a shift
SHIFTING = 0.8  # share of the points that make a shift
LEAST_GROWTH = 0.01  # of seasons that multiply, so that they can still be learned
SEVERITY_RATE = 0.6  # the latest residual's share in the severity
MOST_SEVERITY = 30.0  # so that one wild value is soon forgotten
SMALL_COUNT = 3.0  # a young series that is mostly zero has yet to show that it never counts this far
SMALL_COUNT_POINTS = 1000  # after which it has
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
    lowest=starting_at(np.inf, "f8"),
    leak=LEAK,
    envelope=ENVELOPE,
    hours=HOUR_PROFILE,
    holiday=HOLIDAY,
)
_NEW_STATE, _NEW_EXTREMES = new_records(BASELINE_STATE), new_records(HOURLY_EXTREMES)
EXPECTED = record(
    # In the series' own units:
    trend="f8",  # with the level
    seasonal="f8",
    resolution="f8",  # the smallest change that means something
    lowest="f8",  # of the values so far, with this one
    unit="f8",  # the model's unit, times `scale`
    # In the model's unit:
    detrended="f8",
    holiday_change="f8",  # to the seasons, if the day is a whole holiday
    holiday_share="f8",  # of that change, which today has
    # In `unit`:
    residual="f8",
    spread="f8",  # the residual's usual size
    departure="f8",  # from the reference, which does not follow a run, over `noisiness`
    precedent="f8",  # the largest residual on this side around this hour of a recent day
    # In the model's unit, times `anchor_scale`:
    offset="f8",  # from the anchor
    anchor_spread="f8",
    # With no unit:
    growth="f8",  # of seasons that multiply, since training
    scale="f8",  # of the noise at this level and on this weekday
    level_scale="f8",  # of the noise at this level
    anchor_scale="f8",  # and at the anchor
    hour_noise="f8",  # of this hour, against the whole day
    widening=("f8", 2),  # of the band by the envelope, above and below
    noisiness="f8",  # what the residual is divided by, for the hour and the envelope together
    edge="f8",  # what a sudden change is divided by, at an hour at which most days have one
    severity="f8",  # the last few residuals, against what was extreme in training
    span_scale="f8",
    wall="i8",
    run="i8",  # points for which the series has stayed to one side
    holiday="?",
    fresh="?",  # the level has just been set anew
    shifting="?",  # the run will soon be accepted as the level
    settling="?",  # a shift was accepted lately
    leak="i1",  # the direction of a leak that has just become clear
)


@kernel
def forecast_baseline(
    baselines: Records,
    numbers: Numbers,
    baseline_states: Records,
    hourly_extremes: Records,
    rows: Rows,
    times: Times,
    wall: Times,
    calendar: Times,
    holidays: Flags,
    preprocessed: Records,
    expected: Records,
) -> None:
    for i in range(len(rows)):
        prefetch(baselines, rows[ahead(rows, i, 2)])
        soon = ahead(rows, i)
        prefetch(baseline_states, rows[soon])
        if (wall[soon] - int(preprocessed[soon].gap)) // HOUR != wall[soon] // HOUR:
            prefetch(hourly_extremes, rows[soon])
        for each in range(baselines[rows[soon]].seasons):
            prefetch_one(
                numbers, find_bins(baselines[rows[soon]], each, (times[soon], wall[soon], calendar[soon]), 0)[0]
            )

        if preprocessed[i].restart:
            reset(baseline_states, rows[i], _NEW_STATE)
            reset(hourly_extremes, rows[i], _NEW_EXTREMES)
        if preprocessed[i].rewound:  # the trend and the seasons were read at the wrong times
            baseline_states[rows[i]].levels.settled = baseline_states[rows[i]].dst.trial_end = 0
        if preprocessed[i].status == Status.SCORED:
            baseline, state, moment = baselines[rows[i]], baseline_states[rows[i]], (times[i], wall[i], calendar[i])
            sample, point = preprocessed[i], expected[i]
            point.holiday = holidays[i]
            trend, season = (
                baseline.slope * (times[i] - baseline.origin),
                _read(baseline, numbers, state, moment, sample, point),
            )
            deseasoned = _predict(baseline, state, trend, season, sample, point)
            _measure(baseline, state, hourly_extremes[rows[i]], times[i], sample, point)
            if sample.motion == Motion.MOVING and point.holiday:
                _learn_holiday(state, deseasoned, sample, point)
            elif sample.motion == Motion.MOVING:
                _watch_for_leak(baseline, state, times[i], trend, sample, point)
                _learn(baseline, state, season, deseasoned, sample, point)


@inline
def _read(baseline: Record, numbers: Numbers, state: Record, moment: Moment, sample: Record, point: Record) -> float:
    """Place the point on its clock, and return what the stored seasons say of it."""
    levels, trend, offset = state.levels, baseline.slope * (moment[0] - baseline.origin), 0
    point.detrended = (sample.value - baseline.centre) / baseline.unit - trend
    gain = (1 + state.extra_gain) * _growth(baseline, trend + levels.level)
    if point.holiday:
        offset = state.dst.offset
    elif baseline.power and sample.step <= HOUR:
        swing, tolerance = (point.detrended - levels.level) / gain, DST_SPREADS * levels.spread / abs(gain)
        offset = track_dst(state.dst, baseline, numbers, moment, swing, tolerance, sample.step)
    point.wall, point.span_scale = moment[1] + offset, span_scale_of(sample.step)
    season = read_seasons(baseline, numbers, moment, offset)
    if point.holiday:
        point.holiday_change = holiday_change(baseline, numbers, moment, offset, season)
        shown = (point.detrended - levels.level) / gain - season
        point.holiday_share = share_today(state.holiday, point.wall // DAY, point.holiday_change, shown, levels.spread)
    return season + point.holiday_share * point.holiday_change


@inline
def _predict(baseline: Record, state: Record, trend: float, season: float, sample: Record, point: Record) -> float:
    """Give the point its expected value, residual and departure. Return the level that would explain it."""
    levels, (correction, point.hour_noise) = state.levels, read_hour(state.hours, point.wall)
    shape = (1 + state.extra_gain) * season + correction
    if levels.run:
        _forecast(baseline, state, trend, levels.run_level, (1 + state.run_gain) * season + correction, point)
        point.departure = point.residual
    _forecast(baseline, state, trend, levels.level, shape, point)
    deseasoned = levels.level + point.residual * point.level_scale
    zero = -baseline.centre / baseline.unit - trend
    point.fresh = advance_level(levels, deseasoned, zero, point.span_scale, sample.step)
    if point.fresh:  # undo the gain that was learned during the shift
        state.extra_gain = state.run_gain
        _forecast(baseline, state, trend, levels.level, (1 + state.extra_gain) * season + correction, point)
    grain = _grain(baseline, levels, sample.value)
    point.anchor_scale = levels.noise_scale * (1 + baseline.proportion * (_growth(baseline, trend + levels.anchor) - 1))
    point.anchor_scale *= max(1.0, point.scale / point.level_scale)  # a quiet weekday's seasons are no smaller
    point.offset = _beyond(point.detrended - levels.anchor, grain) / point.anchor_scale
    point.residual = _beyond(point.residual, grain)
    point.departure = _beyond(point.departure, grain) if levels.run else point.residual
    return deseasoned


@inline
def _forecast(baseline: Record, state: Record, trend: float, level: float, shape: float, point: Record) -> None:
    """What is expected at this level. A series that has never been below zero is not expected to be."""
    point.growth = _growth(baseline, trend + level)
    point.trend, seasonal = baseline.centre + (trend + level) * baseline.unit, point.growth * shape
    point.seasonal = seasonal * baseline.unit
    if point.trend + point.seasonal < 0 <= state.lowest < np.inf and point.trend >= 0:
        point.seasonal, seasonal = -point.trend, -point.trend / baseline.unit
    point.level_scale = state.levels.noise_scale * (1 + baseline.proportion * (point.growth - 1))
    spread = baseline.weekday_spreads[weekday_of(point.wall)]
    if point.holiday:
        spread = HOLIDAY_NOISE * (
            spread + point.holiday_share * (baseline.weekday_spreads[baseline.quiet_day] - spread)
        )
    point.scale = spread * point.level_scale
    point.unit, point.residual = baseline.unit * point.scale, (point.detrended - seasonal - level) / point.scale


@inline
def _growth(baseline: Record, level: float) -> float:
    return max(LEAST_GROWTH, (baseline.centre + level * baseline.unit) / baseline.mean) if baseline.proportion else 1.0


@inline
def _measure(baseline: Record, state: Record, extremes: Record, time: int, sample: Record, point: Record) -> None:
    """What the residual is to be held against."""
    levels, envelope, moving = state.levels, state.envelope, sample.motion == Motion.MOVING
    if time <= baseline.fitted_until:  # or calibration would expect too little of new points
        point.residual *= baseline.holdout_ratio
    point.spread, point.anchor_spread = levels.spread, levels.anchor_spread
    point.run, point.settling = levels.run * moving, levels.settling > 0
    point.shifting = point.run > SHIFTING * shift_points_of(point.span_scale, sample.step)
    point.lowest = state.lowest = min(state.lowest, sample.value)
    point.resolution = state.resolution
    if abs(point.trend) < sample.quantum:
        point.resolution = max(
            state.resolution, SMALL_COUNT * sample.quantum * (1 - levels.points / SMALL_COUNT_POINTS)
        )

    side = int(point.residual < 0)
    if sample.step <= SLOWEST_STEP:
        advance_envelope(envelope, extremes, point.wall, point.hour_noise, levels.spread)
    for each in range(2):
        point.widening[each] = widening_of(envelope, each, point.hour_noise, levels.spread)
    point.noisiness = point.hour_noise * damping_of(envelope, point.residual, point.widening[side])
    point.precedent, point.edge = envelope.precedent[side], edge_of(envelope, point.hour_noise)
    point.departure /= point.noisiness
    if baseline.extreme and moving:
        state.severity += (min(abs(point.residual) / baseline.extreme, MOST_SEVERITY) - state.severity) * SEVERITY_RATE
        point.severity = state.severity


@inline
def _watch_for_leak(baseline: Record, state: Record, time: int, trend: float, sample: Record, point: Record) -> None:
    levels = state.levels
    level = trend + levels.level + clip(levels, point.residual, levels.spread) * point.level_scale
    leaked = track_leak(state.leak, time, level, levels.spread * point.level_scale, sample.step, point.fresh)
    if leaked:  # the event is to show where the series was before
        point.leak, point.trend = np.sign(leaked), point.trend - leaked * baseline.unit


@inline
def _learn(baseline: Record, state: Record, season: float, deseasoned: float, sample: Record, point: Record) -> None:
    levels = state.levels
    learn_envelope(state.envelope, point.residual)
    shifted = levels.run >= LASTING_POINTS * point.span_scale and not is_familiar(state.envelope, point.residual)
    if sample.step <= SLOWEST_STEP and (not shifted or may_be_usual(levels, sample.step)):
        learn_hour(state.hours, levels, point, sample.step)
    if not levels.run:
        state.run_gain = state.extra_gain
    if follow_run(levels, point, deseasoned, sample.step):
        state.extra_gain = state.run_gain
    else:
        if baseline.power:
            span = max(GAIN_POINTS, GAIN_TIME / sample.step) / (SETTLING_HASTE if levels.settling else 1.0)
            state.extra_gain += clip(levels, point.residual, levels.spread) * season / baseline.power / span
        learn_levels(levels, point, sample.step)
    change, state.last_value = abs(sample.value - state.last_value), sample.value
    if change and levels.points > 1:
        state.resolution = min(change, state.resolution or change)


@inline
def _learn_holiday(state: Record, deseasoned: float, sample: Record, point: Record) -> None:
    """Nothing that outlasts the day. A run is followed, but not for so long that it becomes the level."""
    levels = state.levels
    follow_run(levels, point, deseasoned, sample.step)
    levels.run = min(levels.run, LASTING_POINTS)
    if levels.spread:
        change = point.holiday_change * point.growth / point.scale
        learn_share(state.holiday, change / levels.spread, clip(levels, point.residual, levels.spread) / levels.spread)


@inline
def _grain(baseline: Record, levels: Record, value: float) -> float:
    """The smallest difference that means something."""
    constant = not levels.anchor_spread and levels.points > UNCLIPPED_POINTS
    of_value = abs(value) / baseline.unit * (LEAST_MOVE if constant else ROUNDING)
    return of_value + PROFILE_ROUNDING * np.sqrt(baseline.power)


@inline
def _beyond(difference: float, grain: float) -> float:
    return difference if abs(difference) > grain else 0.0
