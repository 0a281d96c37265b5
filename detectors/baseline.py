"""The second stage: what a point was expected to be.

The stored trend and seasons are read by time. On top of them the series keeps learning its level, the strength of
its seasons, and a correction and a spread for each hour of the day. Each learns from a clipped residual, so that an
incident barely moves it.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.clocks import Clock
from detectors.compiled import Record, Records, kernel, record, step, wipe
from detectors.durations import DAY, HOUR, MINUTE
from detectors.model import MAX_SEASONS
from detectors.points import Rows, Times
from detectors.verdicts import Status

# Memories are in points at a five-minute step. They scale with the square root of the rate: see `_pace`.
LEVEL_MEMORY = 500.0
ANCHOR_MEMORY = 1100.0  # the level that ignores seasons has to outlast a day
SPREAD_MEMORY = 360.0
GAIN_MEMORY = 70.0  # and at least two days, so that it sees whole cycles
SHIFT_POINTS = 130.0  # a series that stays to one side for this long has a new level
SHIFT_SPREADS = 2.7  # how far to one side it must stay
CLIP_SPREADS = 4.5  # the most that one point can teach
UNCLIPPED_POINTS = 20  # until then the spread is too uncertain to clip by
CORRECTION_RATE = 0.12  # share of an hour's error that is learned in a day
HOURLY_SPREAD_RATE = 0.2  # the same for an hour's spread
HOURLY_SPREAD_FLOOR = 0.15  # share of the overall spread, so that a quiet hour is not a hair trigger
ROUNDING = 1e-12  # share of a value: smaller differences come from arithmetic
PROFILE_ROUNDING = 1e-5  # units: the same for profiles, which are float32
LEAST_MOVE = 0.005  # share of its value by which a constant series must move
SLIP_EVIDENCE = 45 * MINUTE  # of large misses that vanish an hour earlier or later, before a clock change is tried
SLIP_TRIAL = 36 * HOUR  # for which both clocks are allowed
HOURS = 24

BASELINE = record(
    centre="f8",
    unit="f8",
    origin="i8",
    slope="f8",
    optimism="f8",
    fitted_until="i8",
    power="f8",  # the mean square of the seasons
    period=("f8", MAX_SEASONS),
    start=("i8", MAX_SEASONS),
    bins=("i4", MAX_SEASONS),
    clock=("u1", MAX_SEASONS),
    seasons="u1",
)
ADAPTATION = record(
    points="i8",
    settled="i8",  # points since the level was last unknown
    level="f8",
    anchor="f8",
    spread="f8",
    anchor_spread="f8",
    extra_gain="f8",
    plain_error="f8",  # without the hourly correction
    corrected_error="f8",
    recent="f8",  # the last few residuals
    shift="f8",  # the mean residual of the current run to one side
    run="i8",
    run_spread="f8",  # the spread when that run began
    slip="i8",  # what is added to the wall clock after a clock change in a zone that was not named
    rival="i8",  # another slip, on trial
    trial_end="i8",
    lead="f8",  # of the rival over the slip in use
    explained="f8",  # time for which the rival explained every large miss
    resolution="f8",
    last_value="f8",
    correction=("f8", HOURS),
    extra_spread=("f4", HOURS),
)
EXPECTED = record(
    trend="f8",  # with the level; this and the next two are in the series' own units
    seasonal="f8",
    unit="f8",  # of the fields below
    residual="f8",
    offset="f8",  # from the anchor
    detrended="f8",
    spread="f8",  # the usual size of the residual
    anchor_spread="f8",  # and of the offset
    noisiness="f8",  # of this hour, against the whole day
    pace="f8",
    resolution="f8",  # the smallest change that the series has made, in its own units
    wall="i8",
    fresh="?",  # the level has just been set anew
)


@kernel
def expect(
    baselines: Records,
    numbers: NDArray[np.float32],
    adaptations: Records,
    rows: Rows,
    times: Times,
    wall: Times,
    calendar: Times,
    admitted: Records,
    expected: Records,
) -> None:
    for i in range(len(rows)):
        if admitted[i].restart:
            wipe(adaptations, rows[i])
        if admitted[i].status != Status.SCORED:
            continue
        baseline, learned, point = baselines[rows[i]], adaptations[rows[i]], expected[i]
        value = (admitted[i].value - baseline.centre) / baseline.unit
        trend = baseline.slope * (times[i] - baseline.origin)
        point.wall = wall[i] + learned.slip
        season = _read_seasons(baseline, numbers, times[i], point.wall, calendar[i])
        miss = value - trend - learned.level - (1 + learned.extra_gain) * season
        if times[i] < learned.trial_end or learned.lead or abs(miss) > CLIP_SPREADS * learned.spread:
            season = _try_clock_change(
                baseline, numbers, learned, point, times[i], calendar[i], season, miss, admitted[i].step
            )
        hour, next_hour, between = _place(point.wall / DAY, HOURS)
        correction = _blend(learned.correction[hour], learned.correction[next_hour], between)
        seasonal = (1 + learned.extra_gain) * season + _trust(learned) * correction

        point.unit, point.detrended, point.pace = baseline.unit, value - trend, _pace(admitted[i].step)
        point.fresh = not learned.settled or learned.run > SHIFT_POINTS * point.pace
        if point.fresh:
            _set_level(learned, point.detrended, seasonal)
        learned.points += 1
        learned.settled += 1
        grain = _grain(baseline, learned, admitted[i].value)
        point.trend = baseline.centre + (trend + learned.level) * baseline.unit
        point.seasonal = seasonal * baseline.unit
        point.residual = _beyond(point.detrended - seasonal - learned.level, grain)
        if times[i] <= baseline.fitted_until:  # or calibration would expect too little of new points
            point.residual *= baseline.optimism
        point.offset = _beyond(point.detrended - learned.anchor, grain)
        change = abs(admitted[i].value - learned.last_value) if learned.points > 1 else 0.0
        point.resolution, learned.last_value = learned.resolution, admitted[i].value
        learned.resolution = min(change, learned.resolution or change) or learned.resolution
        point.spread, point.anchor_spread = learned.spread, learned.anchor_spread
        extra = _blend(learned.extra_spread[hour], learned.extra_spread[next_hour], between)
        point.noisiness = 1 + extra / (1 + HOURLY_SPREAD_FLOOR)

        if admitted[i].step <= DAY / 4:
            _learn_hours(learned, point, correction, admitted[i].step, hour, next_hour, between)
        if baseline.power:
            cycles = max(GAIN_MEMORY * point.pace, 2 * DAY / admitted[i].step, 4 * UNCLIPPED_POINTS)
            learned.extra_gain += _clip(point.residual, learned.spread, learned) * season / baseline.power / cycles
        _learn_levels(learned, point)


@step
def _read_seasons(baseline: Record, numbers: NDArray[np.float32], time: int, wall: int, calendar: int) -> float:
    total = 0.0
    for season in range(baseline.seasons):
        clock, start = baseline.clock[season], baseline.start[season]
        shown = time if clock == Clock.ABSOLUTE else wall if clock == Clock.WALL else calendar
        below, above, between = _place(shown / baseline.period[season], baseline.bins[season])
        total += _blend(numbers[start + below], numbers[start + above], between)
    return total


@step
def _try_clock_change(
    baseline: Record,
    numbers: NDArray[np.float32],
    learned: Record,
    point: Record,
    time: int,
    calendar: int,
    season: float,
    miss: float,
    usual_step: float,
) -> float:
    """Notice that the seasons come an hour early or late, allow either clock for a while, and keep the better."""
    if not baseline.seasons or usual_step > HOUR:
        return season
    on_trial = time < learned.trial_end
    if learned.lead and not on_trial:
        learned.slip, learned.lead = learned.rival if learned.lead > 0 else learned.slip, 0.0
    for rival in (-HOUR, 0, HOUR):
        if rival == learned.rival if on_trial else abs(rival - learned.slip) == HOUR:
            wall = point.wall - learned.slip + rival
            other = _read_seasons(baseline, numbers, time, wall, calendar)
            other_miss = miss - (1 + learned.extra_gain) * (other - season)
            if on_trial:
                learned.lead += abs(miss) - abs(other_miss)
                point.wall = wall if abs(other_miss) < abs(miss) else point.wall
                return other if abs(other_miss) < abs(miss) else season
            if abs(other_miss) < abs(miss) / 2:
                learned.rival, learned.explained = rival, learned.explained + usual_step
                if learned.explained > max(SLIP_EVIDENCE, usual_step):
                    learned.trial_end, learned.explained = time + SLIP_TRIAL, 0.0
                return season
    learned.explained /= 2
    return season


@step
def _place(cycles: float, bins: int) -> tuple[int, int, float]:
    """The two bins around a position in a cycle, and how far it is from the first to the second."""
    position = (cycles - np.floor(cycles)) * bins
    below = min(int(position), bins - 1)
    return below, below + 1 if below + 1 < bins else 0, position - below


@step
def _blend(first: float, second: float, between: float) -> float:
    return first + (second - first) * between


@step
def _pace(usual_step: float) -> float:
    """A memory fixed in points is too short for fast series, and one fixed in time too short for slow ones."""
    return max(0.25, np.sqrt(5 * MINUTE / usual_step)) if usual_step else 1.0


@step
def _trust(learned: Record) -> float:
    """The hourly correction counts in full once it removes a tenth of the error, and not at all if it adds to it."""
    if not learned.plain_error:
        return 0.0
    return min(1.0, max(0.0, 0.4 + 8 * (1 - learned.corrected_error / learned.plain_error)))


@step
def _grain(baseline: Record, learned: Record, value: float) -> float:
    """The smallest difference that means something."""
    constant = not learned.anchor_spread and learned.points > UNCLIPPED_POINTS
    return abs(value) / baseline.unit * (LEAST_MOVE if constant else ROUNDING) + PROFILE_ROUNDING * np.sqrt(
        baseline.power
    )


@step
def _beyond(difference: float, grain: float) -> float:
    return difference if abs(difference) > grain else 0.0


@step
def _clip(difference: float, spread: float, learned: Record) -> float:
    if not spread or learned.settled <= UNCLIPPED_POINTS:
        return difference
    return min(max(difference, -CLIP_SPREADS * spread), CLIP_SPREADS * spread)


@step
def _set_level(learned: Record, detrended: float, seasonal: float) -> None:
    if learned.settled:
        learned.level += learned.shift
        learned.anchor += learned.shift
    else:
        learned.level, learned.anchor = detrended - seasonal, detrended - seasonal
    learned.run, learned.recent = 0, 0.0


@step
def _learn_levels(learned: Record, point: Record) -> None:
    residual, offset = (
        _clip(point.residual, learned.spread, learned),
        _clip(point.offset, learned.anchor_spread, learned),
    )
    learned.level += residual / min(learned.settled, LEVEL_MEMORY * point.pace)
    learned.anchor += offset / min(learned.points, ANCHOR_MEMORY * point.pace)
    rate = 1 / min(learned.points, SPREAD_MEMORY * point.pace)
    learned.spread += (abs(residual) - learned.spread) * rate
    learned.anchor_spread += (abs(offset) - learned.anchor_spread) * rate

    learned.recent += (point.residual - learned.recent) / 2
    learned.run_spread = learned.run_spread if learned.run else learned.spread
    if abs(learned.recent) > SHIFT_SPREADS * learned.run_spread and (
        not learned.run or learned.recent * learned.shift > 0
    ):
        learned.run += 1
        learned.shift += (point.residual - learned.shift) / min(learned.run, SHIFT_POINTS * point.pace / 3)
        learned.shift = point.residual if learned.run == 1 else learned.shift
    else:
        learned.run = 0


@step
def _learn_hours(
    learned: Record, point: Record, correction: float, usual_step: float, hour: int, next_hour: int, between: float
) -> None:
    plain = point.residual + _trust(learned) * correction
    rate = 1 / min(learned.points, SPREAD_MEMORY * point.pace)
    learned.plain_error += (abs(_clip(plain, 2 * learned.spread, learned)) - learned.plain_error) * rate
    learned.corrected_error += (
        abs(_clip(plain - correction, 2 * learned.spread, learned)) - learned.corrected_error
    ) * rate

    share = min(1.0, usual_step / HOUR)  # of the day's lesson for this hour
    days = learned.points * usual_step / DAY
    lesson = _clip(plain - correction, learned.spread, learned) * share * max(CORRECTION_RATE, 1 / (days + 2.5))
    learned.correction[hour] += lesson * (1 - between)
    learned.correction[next_hour] += lesson * between
    if learned.spread:
        extra = min(abs(point.residual) / learned.spread, CLIP_SPREADS * point.noisiness) - 1
        rate = HOURLY_SPREAD_RATE * share
        learned.extra_spread[hour] += (extra - learned.extra_spread[hour]) * rate * (1 - between)
        learned.extra_spread[next_hour] += (extra - learned.extra_spread[next_hour]) * rate * between
