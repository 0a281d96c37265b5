"""The third stage: views of how a point differs from what was expected.

Several models of one number are one opinion, so members differ first of all in the views that they read.
"""

import numpy as np

from detectors.compiled import Record, Records, kernel, record, step, wipe
from detectors.durations import DAY
from detectors.members import View
from detectors.points import Rows, Values
from detectors.prefetch import ahead, prefetch
from detectors.verdicts import Status

# Memories, in points.
FORECAST_MEMORY = 2.0
MEAN_MEMORY = 5.0
DRIFT_MEMORY = 14.0
VALUE_MEMORY = 10.0
LOCAL_MEMORY = 80.0
NOISE_MEMORY = 360.0  # at a five-minute step

GATE = 2.7  # a mean counts only up to this many times the point itself, so that it ends when the incident does
LOCAL_FLOOR = 1.0  # share of the long-run noise that is added to the recent, so that a lull is not a hair trigger
GAP_STEPS = 30.0  # after a longer gap, the last points say nothing about the next
FLAT_SPREADS = 4.5  # a series that stays this close to one level is flat
FLAT_TRAVEL = 4.0  # it is stuck once its seasons have moved this many times as far
FLAT_POINTS = 8
STUCK_POINTS = 6  # repeats that any series may make
STUCK_RATIO = 8.0  # beyond those, as a multiple of the series' longest earlier run
RUN_MEMORY = 20_000.0  # changes of value over which the longest run fades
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
    value="f8",
    repeats="i8",
    longest_run="f8",
    flat_points="i8",
    flat_level="f8",
    flat_reach="f8",
    season_low="f8",
    season_high="f8",
    positives="i8",
    least="f8",
)


@kernel
def observe(pasts: Records, rows: Rows, admitted: Records, expected: Records, views: Values) -> None:
    for i in range(len(rows)):
        prefetch(pasts, rows[ahead(rows, i)])
        if admitted[i].restart:
            wipe(pasts, rows[i])
        if admitted[i].status == Status.SCORED:
            past, point = pasts[rows[i]], expected[i]
            if point.fresh:
                past.residual = past.forecast = past.mean = past.drift = past.value_mean = 0.0
            if admitted[i].gap > GAP_STEPS * admitted[i].step:
                past.residual = past.forecast = point.residual
            past.points += 1
            residual = point.residual / point.noisiness
            past.value_mean += (point.offset - past.value_mean) / VALUE_MEMORY
            past.mean += (residual - past.mean) / MEAN_MEMORY
            past.drift += (residual - past.drift) / DRIFT_MEMORY
            views[i, View.VALUE.value] = point.offset
            views[i, View.VALUE_MEAN.value] = _gated(past.value_mean, point.offset)
            views[i, View.RESIDUAL.value] = residual
            views[i, View.RESIDUAL_MEAN.value] = past.mean
            views[i, View.DRIFT.value] = _gated(past.drift, residual)
            step_, surprise, local_surprise = _surprises(past, point)
            views[i, View.STEP.value] = step_
            views[i, View.SURPRISE.value] = surprise
            views[i, View.LOCAL_SURPRISE.value] = local_surprise
            views[i, View.STUCK.value] = max(_frozen(past, admitted[i]), _flat(past, point, admitted[i].step))
            views[i, View.ZERO.value] = _zero(past, admitted[i].value, point.trend + point.seasonal)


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
    return change, surprise, surprise / usual if usual and past.points > 5 else 0.0


@step
def _frozen(past: Record, point: Record) -> float:
    """The very same value, for much longer than ever before."""
    if point.value != past.value or past.points == 1:
        past.longest_run = max(past.longest_run * (1 - 1 / RUN_MEMORY), past.repeats)
        past.value, past.repeats = point.value, 0
        return 0.0
    past.repeats += 1
    allowed = STUCK_POINTS + STUCK_RATIO * past.longest_run
    # A run must be short beside the series' past to be strange, and one that lasts a day is the new normal.
    strange = allowed <= past.repeats <= max(4 * allowed, DAY / point.step) and past.points > 4 * past.repeats
    return 2 - allowed / past.repeats if strange else 0.0


@step
def _flat(past: Record, point: Record, usual_step: float) -> float:
    """Nothing but noise, while the seasons say that the series should be moving."""
    if not past.flat_points or abs(point.detrended - past.flat_level) > past.flat_reach:
        past.flat_points, past.flat_reach = 0, FLAT_SPREADS * point.spread
        past.season_low = past.season_high = point.seasonal
    past.flat_points += 1
    past.flat_level += (point.detrended - past.flat_level) / past.flat_points
    past.season_low, past.season_high = min(past.season_low, point.seasonal), max(past.season_high, point.seasonal)
    travel, allowed = past.season_high - past.season_low, FLAT_TRAVEL * past.flat_reach * point.unit
    strange = travel > allowed > 0 and FLAT_POINTS <= past.flat_points <= DAY / usual_step
    return 2 - allowed / travel if strange else 0.0


@step
def _zero(past: Record, value: float, expected: float) -> float:
    news = value == 0 and past.positives >= ZERO_POINTS and past.least >= ZERO_SHARE * abs(expected)
    past.least = min(past.least, value) if past.positives else value
    past.positives = past.positives + 1 if value > 0 else 0
    return -np.float64(news)
