"""Stage 3: views, the features of a point that members read. Each says how it differs from what was expected.

Models of one feature give correlated scores, so members differ first of all in the views that they read.
"""

import numpy as np

from detectors.core.durations import WEEK
from detectors.core.points import Rows, Values
from detectors.core.records import Record, Records, new_records, record
from detectors.core.verdicts import Status
from detectors.jit import inline, inline_and_callable, kernel, reset
from detectors.members import View
from detectors.prefetch import ahead, prefetch
from detectors.stages.preprocess.flatline import STUCK_TIME, Motion

# Spans, in points.
FORECAST_SPAN = 2.0  # of what a surprise is measured from
MEAN_SPAN = 5.0
DRIFT_SPAN = 14.0
VALUE_SPAN = 8.0
SHORTFALL_SPAN = 6.0
LOCAL_SPAN = 80.0  # of the recent surprises
NOISE_SPAN = 360.0  # at a five-minute step
NOISE_POINTS = 5  # before which the noise is too uncertain to divide by

GATE = 2.7  # a mean counts only up to this many times the point itself, so that it ends when the incident does
ECHO_SPREADS = 1.0  # of what the gate holds back may be noise
ECHO_FADE = 0.3  # of the rest is forgotten at each point, or noise just after an incident would open another
WILD = 10.0  # times the largest residual so far: the most that is remembered of a point, so that a wild value passes
PEAK_FADE = 0.9995  # of that largest residual, with each point
EDGE_SPREADS = 4.0  # a season that moves further in one step has an edge
EDGE_SHARE = 0.15  # of which this much may be wrong
SWING_SPREADS = 2.5  # of the anchor: a season that goes further is a job, which the value's views are to allow for
SWING_DAMPING = 2.0  # at most, as a job may last
SHORTFALL_FLOOR = 0.02  # share of the level that is added to a value, so that a quiet night has no large ratios
SHORTFALL_SPREADS = 3.0  # a nearer value counts less: on a spiky series the mean is many times the usual value
LOCAL_FLOOR = 0.6  # share of the long-run noise that is added to the recent, so that a lull is not a hair trigger
GAP_STEPS = 30.0  # after a longer gap, the last points say nothing about the next
FLAT_SPREADS = 4.5  # a series that stays this close to one level is flat
FLAT_TRAVEL = 4.0  # it is stuck once its seasons have moved this many times as far
SEASONAL_SPREADS = 2.0  # only a series whose seasons make up most of its movement can be flat
FLAT_POINTS = 8  # at least, so that one sharp edge is not enough
ZERO_POINTS = 500  # points that must all be above zero before a zero is anomalous
ZERO_TIME = 4 * WEEK  # or as many as there are in this time, on a slow series
LEAST_ZERO_POINTS = 24
ZERO_SHARE = 0.15  # and the least of them must be this share of the level, or zero is just a small count

VIEW_STATE = record(
    points="i8",
    residual="f8",
    forecast="f8",
    mean="f8",
    drift="f8",
    value_mean="f8",
    shortfall="f8",
    seasonal="f8",
    peak="f8",  # of the residuals
    local_noise="f8",
    noise="f8",
    flat_points="i8",
    flat_level="f8",
    flat_reach="f8",
    season_low="f8",
    season_high="f8",
    positives="i8",
    least="f8",
    resumes="?",  # the last point was idle
)
_NEW_STATE = new_records(VIEW_STATE)


@kernel
def compute_views(view_states: Records, rows: Rows, preprocessed: Records, expected: Records, views: Values) -> None:
    for i in range(len(rows)):
        prefetch(view_states, rows[ahead(rows, i)])
        if preprocessed[i].restart:
            reset(view_states, rows[i], _NEW_STATE)
        if preprocessed[i].motion != Motion.MOVING:
            views[i, View.STUCK.value] = preprocessed[i].motion == Motion.STUCK
            view_states[rows[i]].resumes = True
        elif preprocessed[i].status == Status.SCORED:
            state, point, sample = view_states[rows[i]], expected[i], preprocessed[i]
            residual, offset = point.residual / point.noisiness, point.offset / value_damping(point)
            plain = residual * point.hour_noise  # a change from point to point depends little on the hour's errors
            if point.fresh:
                state.mean = state.drift = state.value_mean = state.shortfall = 0.0
            if point.fresh or state.resumes or sample.gap > GAP_STEPS * sample.step:
                state.residual, state.forecast, state.resumes = plain, plain, False
            _allow_for_edge(state, plain, point)
            state.points += 1
            kept = _share_kept(state, abs(point.residual))
            views[i, View.VALUE.value], views[i, View.RESIDUAL.value] = offset, residual
            _take_means(state, point, _log_ratio(sample.value, point), kept, views[i])
            change, surprise, local_surprise = _surprises(state, plain, kept, point.span_scale)
            edge = max(1.0, point.edge * min(1.0, point.hour_noise / point.noisiness))  # less what the envelope took
            views[i, View.STEP.value] = change / edge
            views[i, View.SURPRISE.value] = surprise / edge
            views[i, View.LOCAL_SURPRISE.value] = local_surprise / edge
            views[i, View.STUCK.value] = _flat(state, point, sample.step)
            views[i, View.ZERO.value] = _zero(state, sample, point.trend + max(0.0, point.seasonal))
            views[i, View.LEAK.value] = point.leak


@inline
def value_damping(point: Record) -> float:
    """What a distance that ignores the seasons is divided by, where they or the envelope foresaw a job."""
    swing, usual = point.seasonal * point.scale / point.unit, SWING_SPREADS * point.anchor_spread * point.anchor_scale
    foreseen = abs(swing) / usual if abs(swing) > usual > 0 and swing * point.offset > 0 else 1.0
    familiar = point.noisiness / point.hour_noise if point.residual * point.offset > 0 else 1.0
    return max(foreseen * min(foreseen, SWING_DAMPING), familiar)


@inline_and_callable
def spread_of(view: int, point: Record) -> float:
    """What a view is divided by to be standardised. `point` is an `EXPECTED` record, or a record array of them."""
    return point.anchor_spread if view <= View.VALUE_MEAN else 1.0 if view == View.LOCAL_SURPRISE else point.spread


@inline
def _allow_for_edge(state: Record, residual: float, point: Record) -> None:
    """Where the seasons jump, the jump's size is not known exactly, so that much of a change is no surprise."""
    jump, state.seasonal = abs(point.seasonal - state.seasonal) / point.unit, point.seasonal
    if jump > EDGE_SPREADS * point.spread and state.points:
        allowed = EDGE_SHARE * jump
        state.residual += min(max(residual - state.residual, -allowed), allowed)
        state.forecast += min(max(residual - state.forecast, -allowed), allowed)


@inline
def _share_kept(state: Record, size: float) -> float:
    kept = WILD * state.peak / size if size > WILD * state.peak > 0 and state.points > NOISE_POINTS else 1.0
    state.peak = max(state.peak * PEAK_FADE, kept * size)
    return kept


@inline
def _take_means(state: Record, point: Record, log_ratio: float, kept: float, views: Values) -> None:
    offset, residual = views[View.VALUE.value], views[View.RESIDUAL.value]
    views[View.VALUE_MEAN.value], state.value_mean = _mean(
        state.value_mean, offset, VALUE_SPAN, kept, point.anchor_spread
    )
    views[View.RESIDUAL_MEAN.value], state.mean = _mean(state.mean, residual, MEAN_SPAN, kept, point.spread)
    views[View.DRIFT.value], state.drift = _mean(state.drift, residual, DRIFT_SPAN, kept, point.spread)
    shortfall, state.shortfall = _mean(state.shortfall, log_ratio, SHORTFALL_SPAN, 1.0, np.inf)
    views[View.SHORTFALL.value] = min(0.0, shortfall)


@inline
def _mean(mean: float, latest: float, span: float, kept: float, spread: float) -> tuple[float, float]:
    """The gated mean for this point, and the mean to remember."""
    gated = min(max(mean + (latest - mean) / span, min(0.0, GATE * latest)), max(0.0, GATE * latest))
    echo = max(0.0, abs(mean) - GATE * abs(latest) - ECHO_SPREADS * spread)
    return gated, mean + (kept * latest - mean) / span - np.sign(mean) * echo * ECHO_FADE


@inline
def _log_ratio(value: float, point: Record) -> float:
    """Of the value to what was expected. It is 0 for a series that has been below zero."""
    expected, floor = point.trend + point.seasonal, SHORTFALL_FLOOR * point.trend + point.resolution
    if point.lowest < 0 or point.trend <= 0 or expected < 0 or not point.residual:
        return 0.0
    clear = min(1.0, abs(point.residual) / (SHORTFALL_SPREADS * point.spread)) ** 2
    return clear * np.log1p((value - expected) / (expected + floor)) * point.hour_noise / point.noisiness


@inline
def _surprises(state: Record, residual: float, kept: float, span_scale: float) -> tuple[float, float, float]:
    change, surprise = residual - state.residual, residual - state.forecast
    usual = state.local_noise + LOCAL_FLOOR * state.noise
    state.residual = kept * residual
    state.forecast += kept * surprise / FORECAST_SPAN
    state.local_noise += (kept * abs(surprise) - state.local_noise) / min(state.points, LOCAL_SPAN)
    state.noise += (kept * abs(change) - state.noise) / min(state.points, NOISE_SPAN * span_scale)
    return change, surprise, surprise / usual if usual and state.points > NOISE_POINTS else 0.0


@inline
def _flat(state: Record, point: Record, usual_step: float) -> float:
    """Nothing but noise, while the seasons say that the series should be moving."""
    if not state.flat_points or abs(point.detrended - state.flat_level) > state.flat_reach:
        state.flat_points = 0
        state.flat_reach = max(FLAT_SPREADS * point.spread, point.resolution / point.unit) * point.scale
        state.flat_reach *= point.anchor_spread > SEASONAL_SPREADS * point.spread
        state.season_low = state.season_high = point.seasonal
    state.flat_points += 1
    state.flat_level += (point.detrended - state.flat_level) / state.flat_points
    state.season_low, state.season_high = min(state.season_low, point.seasonal), max(state.season_high, point.seasonal)
    travel, allowed = state.season_high - state.season_low, FLAT_TRAVEL * state.flat_reach * point.unit / point.scale
    strange = travel > allowed > 0 and FLAT_POINTS <= state.flat_points <= STUCK_TIME / usual_step
    return np.float64(strange)


@inline
def _zero(state: Record, sample: Record, expected: float) -> float:
    value = sample.value
    known = value == 0 and state.positives >= min(ZERO_POINTS, max(LEAST_ZERO_POINTS, ZERO_TIME / sample.step))
    news = known and state.least >= ZERO_SHARE * abs(expected)
    state.least = min(state.least, value) if state.positives else value
    state.positives = state.positives + 1 if value > 0 else 0
    return -np.float64(news)
