"""The third stage: views of how a point differs from what was expected.

Several models of one number are one opinion, so members differ first of all in the views that they read.
"""

import numpy as np

from detectors.core.points import Rows, Values
from detectors.core.verdicts import Status
from detectors.jit import Record, Records, kernel, record, step, step_and_function, wipe
from detectors.members import View
from detectors.prefetch import ahead, prefetch
from detectors.stages.preprocess.flatline import STUCK_TIME, Motion

# Memories, in points.
FORECAST_MEMORY = 2.0  # of what a surprise is measured from
MEAN_MEMORY = 5.0
DRIFT_MEMORY = 14.0
VALUE_MEMORY = 8.0
LOCAL_MEMORY = 80.0  # of the recent surprises
NOISE_MEMORY = 360.0  # at a five-minute step
NOISE_POINTS = 5  # before which the noise is too uncertain to divide by

GATE = 2.7  # a mean counts only up to this many times the point itself, so that it ends when the incident does
LOCAL_FLOOR = 0.6  # share of the long-run noise that is added to the recent, so that a lull is not a hair trigger
GAP_STEPS = 30.0  # after a longer gap, the last points say nothing about the next
FLAT_SPREADS = 4.5  # a series that stays this close to one level is flat
FLAT_TRAVEL = 4.0  # it is stuck once its seasons have moved this many times as far
SEASONAL_SPREADS = 2.0  # only a series whose seasons make up most of its movement can be flat
FLAT_POINTS = 8  # at least, so that one sharp edge is not enough
ZERO_POINTS = 500  # points that must all be above zero before a zero is news
ZERO_SHARE = 0.15  # and the least of them must be this share of the expected value, or zero is just a small count

RECENT_PAST = record(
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


@kernel
def observe(pasts: Records, rows: Rows, admitted: Records, expected: Records, views: Values) -> None:
    for i in range(len(rows)):
        prefetch(pasts, rows[ahead(rows, i)])
        if admitted[i].restart:
            wipe(pasts, rows[i])
        if admitted[i].motion != Motion.MOVING:
            views[i, View.STUCK.value] = admitted[i].motion == Motion.STUCK
            pasts[rows[i]].resumes = True
        elif admitted[i].status == Status.SCORED:
            past, point = pasts[rows[i]], expected[i]
            if point.fresh:
                past.residual = past.forecast = past.mean = past.drift = past.value_mean = 0.0
            if past.resumes or admitted[i].gap > GAP_STEPS * admitted[i].step:
                past.residual, past.forecast, past.resumes = point.residual, point.residual, False
            past.points += 1
            residual = point.residual / point.noisiness
            past.value_mean += (point.offset - past.value_mean) / VALUE_MEMORY
            past.mean += (residual - past.mean) / MEAN_MEMORY
            past.drift += (residual - past.drift) / DRIFT_MEMORY
            views[i, View.VALUE.value] = point.offset
            views[i, View.VALUE_MEAN.value] = _gated(past.value_mean, point.offset)
            views[i, View.RESIDUAL.value] = residual
            views[i, View.RESIDUAL_MEAN.value] = _gated(past.mean, residual)
            views[i, View.DRIFT.value] = _gated(past.drift, residual)
            change, surprise, local_surprise = _surprises(past, point)
            views[i, View.STEP.value] = change
            views[i, View.SURPRISE.value] = surprise
            views[i, View.LOCAL_SURPRISE.value] = local_surprise
            views[i, View.STUCK.value] = _flat(past, point, admitted[i].step)
            views[i, View.ZERO.value] = _zero(past, admitted[i].value, point.trend + point.seasonal)


@step_and_function
def spread_of(view: int, point: Record) -> float:
    """What a view is divided by to be standardised. `point` is an `EXPECTED` record, or a record array of them."""
    return point.anchor_spread if view <= View.VALUE_MEAN else 1.0 if view == View.LOCAL_SURPRISE else point.spread


@step
def _gated(mean: float, latest: float) -> float:
    return min(max(mean, min(0.0, GATE * latest)), max(0.0, GATE * latest))


@step
def _surprises(past: Record, point: Record) -> tuple[float, float, float]:
    change, surprise = point.residual - past.residual, point.residual - past.forecast
    usual = past.local_noise + LOCAL_FLOOR * past.noise
    past.residual = point.residual
    past.forecast += surprise / FORECAST_MEMORY
    past.local_noise += (abs(surprise) - past.local_noise) / min(past.points, LOCAL_MEMORY)
    past.noise += (abs(change) - past.noise) / min(past.points, NOISE_MEMORY * point.pace)
    return change, surprise, surprise / usual if usual and past.points > NOISE_POINTS else 0.0


@step
def _flat(past: Record, point: Record, usual_step: float) -> float:
    """Nothing but noise, while the seasons say that the series should be moving."""
    if not past.flat_points or abs(point.detrended - past.flat_level) > past.flat_reach:
        past.flat_points, past.flat_reach = 0, max(FLAT_SPREADS * point.spread, point.resolution / point.unit)
        past.flat_reach *= point.anchor_spread > SEASONAL_SPREADS * point.spread
        past.season_low = past.season_high = point.seasonal
    past.flat_points += 1
    past.flat_level += (point.detrended - past.flat_level) / past.flat_points
    past.season_low, past.season_high = min(past.season_low, point.seasonal), max(past.season_high, point.seasonal)
    travel, allowed = past.season_high - past.season_low, FLAT_TRAVEL * past.flat_reach * point.unit
    strange = travel > allowed > 0 and FLAT_POINTS <= past.flat_points <= STUCK_TIME / usual_step
    return np.float64(strange)


@step
def _zero(past: Record, value: float, expected: float) -> float:
    news = value == 0 and past.positives >= ZERO_POINTS and past.least >= ZERO_SHARE * abs(expected)
    past.least = min(past.least, value) if past.positives else value
    past.positives = past.positives + 1 if value > 0 else 0
    return -np.float64(news)
