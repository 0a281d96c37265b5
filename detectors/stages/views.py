"""Stage 3: views, the features of a point that members read. Each says how it differs from what was expected.

Models of one feature give correlated scores, so members differ first of all in the views that they read.
"""

import numpy as np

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
LOCAL_SPAN = 80.0  # of the recent surprises
NOISE_SPAN = 360.0  # at a five-minute step
NOISE_POINTS = 5  # before which the noise is too uncertain to divide by

GATE = 2.7  # a mean counts only up to this many times the point itself, so that it ends when the incident does
LOCAL_FLOOR = 0.6  # share of the long-run noise that is added to the recent, so that a lull is not a hair trigger
GAP_STEPS = 30.0  # after a longer gap, the last points say nothing about the next
FLAT_SPREADS = 4.5  # a series that stays this close to one level is flat
FLAT_TRAVEL = 4.0  # it is stuck once its seasons have moved this many times as far
SEASONAL_SPREADS = 2.0  # only a series whose seasons make up most of its movement can be flat
FLAT_POINTS = 8  # at least, so that one sharp edge is not enough
ZERO_POINTS = 500  # points that must all be above zero before a zero is anomalous
ZERO_SHARE = 0.15  # and the least of them must be this share of the expected value, or zero is just a small count

VIEW_STATE = record(
    points="i8",
    residual="f8",
    forecast="f8",
    mean="f8",
    drift="f8",
    value_mean="f8",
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
            state, point = view_states[rows[i]], expected[i]
            if point.fresh:
                state.residual = state.forecast = state.mean = state.drift = state.value_mean = 0.0
            if state.resumes or preprocessed[i].gap > GAP_STEPS * preprocessed[i].step:
                state.residual, state.forecast, state.resumes = point.residual, point.residual, False
            state.points += 1
            residual = point.residual / point.noisiness
            state.value_mean += (point.offset - state.value_mean) / VALUE_SPAN
            state.mean += (residual - state.mean) / MEAN_SPAN
            state.drift += (residual - state.drift) / DRIFT_SPAN
            views[i, View.VALUE.value] = point.offset
            views[i, View.VALUE_MEAN.value] = _gated(state.value_mean, point.offset)
            views[i, View.RESIDUAL.value] = residual
            views[i, View.RESIDUAL_MEAN.value] = _gated(state.mean, residual)
            views[i, View.DRIFT.value] = _gated(state.drift, residual)
            change, surprise, local_surprise = _surprises(state, point)
            views[i, View.STEP.value] = change
            views[i, View.SURPRISE.value] = surprise
            views[i, View.LOCAL_SURPRISE.value] = local_surprise
            views[i, View.STUCK.value] = _flat(state, point, preprocessed[i].step)
            views[i, View.ZERO.value] = _zero(state, preprocessed[i].value, point.trend + point.seasonal)


@inline_and_callable
def spread_of(view: int, point: Record) -> float:
    """What a view is divided by to be standardised. `point` is an `EXPECTED` record, or a record array of them."""
    return point.anchor_spread if view <= View.VALUE_MEAN else 1.0 if view == View.LOCAL_SURPRISE else point.spread


@inline
def _gated(mean: float, latest: float) -> float:
    return min(max(mean, min(0.0, GATE * latest)), max(0.0, GATE * latest))


@inline
def _surprises(state: Record, point: Record) -> tuple[float, float, float]:
    change, surprise = point.residual - state.residual, point.residual - state.forecast
    usual = state.local_noise + LOCAL_FLOOR * state.noise
    state.residual = point.residual
    state.forecast += surprise / FORECAST_SPAN
    state.local_noise += (abs(surprise) - state.local_noise) / min(state.points, LOCAL_SPAN)
    state.noise += (abs(change) - state.noise) / min(state.points, NOISE_SPAN * point.span_scale)
    return change, surprise, surprise / usual if usual and state.points > NOISE_POINTS else 0.0


@inline
def _flat(state: Record, point: Record, usual_step: float) -> float:
    """Nothing but noise, while the seasons say that the series should be moving."""
    if not state.flat_points or abs(point.detrended - state.flat_level) > state.flat_reach:
        state.flat_points, state.flat_reach = 0, max(FLAT_SPREADS * point.spread, point.resolution / point.unit)
        state.flat_reach *= point.anchor_spread > SEASONAL_SPREADS * point.spread
        state.season_low = state.season_high = point.seasonal
    state.flat_points += 1
    state.flat_level += (point.detrended - state.flat_level) / state.flat_points
    state.season_low, state.season_high = min(state.season_low, point.seasonal), max(state.season_high, point.seasonal)
    travel, allowed = state.season_high - state.season_low, FLAT_TRAVEL * state.flat_reach * point.unit
    strange = travel > allowed > 0 and FLAT_POINTS <= state.flat_points <= STUCK_TIME / usual_step
    return np.float64(strange)


@inline
def _zero(state: Record, value: float, expected: float) -> float:
    news = value == 0 and state.positives >= ZERO_POINTS and state.least >= ZERO_SHARE * abs(expected)
    state.least = min(state.least, value) if state.positives else value
    state.positives = state.positives + 1 if value > 0 else 0
    return -np.float64(news)
