"""What one series adds to its pools at each point: how sudden, how lasting and how far off it is."""

import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import DAY, MINUTE
from detectors.core.points import NEVER
from detectors.core.records import Record
from detectors.core.verdicts import Kind, Remark
from detectors.groups.evidence import UNTRAINED
from detectors.groups.strength.precedent import (
    BLOCK,
    close_block,
    fading,
    growth_allowed,
    is_block_over,
    memory,
    observe,
)
from detectors.groups.strength.probation import Credit, credit_of
from detectors.groups.strength.series import BLIP, Part
from detectors.jit import inline

TINY = 1e-30
WARM_UP = BLOCK  # scored points before a series gives evidence
SETTLED = 40  # and before one point no longer moves its range and spread freely
STEP_SPAN, SPREAD_SPAN, LOCAL_SPAN = 32.0, 500.0, 5.0  # points
RANGE_DAYS, RANGE_GROWTH = 15.0, 0.1  # the range's memory, and the share by which one point may widen it
SIZE_DAYS, LASTING_DAYS = 3.0, 7.0  # the precedents' memories
OFF_SPREADS = 3.0  # the least residual of a point that alarms
MOST_RATIO = 4.0  # of a score or a novelty: one wild value is no more evidence than that

VISIBLE = 0.1  # of the series' range, which is added to the precedent of a residual
NOVELTY_POWER = 4  # of the norm over a pool's series, in which the few most novel count most
MOST_JUMP, WILD = 2.0, 1000.0  # ranges: the most that a jump counts, and that it moves a mean

LEAN_SPAN, LEAN_SPREADS, LEAST_LEAN = 8.0, 2.0, 0.3
LEANING, MOST_LEANING = 0.9, 2.0  # the share of its precedent from which a lean counts, and the most that it counts
ALARMING, MOST_ALARMING = 0.6, 1.5  # the same for a score that two points in a row reach

FAR_SCORE, FAR_FADING = 0.7, 0.7
FAR_POINTS, FAR_SPAN = 7.25, 12.0  # at a five-minute step: how long a series must be off alone, and is averaged for
FAR_PRECEDENTS, FAR_RANGE = 5.5, 0.07  # and how far, against its precedent and against its range
FAR_POWER, MOST_FAR = 4, 6.0
RELATION_POINTS, RELATION_PRECEDENTS = 9.0, 2.5  # the same for a relation
DRIFT_SPAN, BREAK_SPAN = 12.0, 50.0  # points in which a relation's slow drift becomes usual, and a break does

YOUTH = 0.6  # how much less a series is trusted for each e-fold that it is younger than a day
NEWCOMER_AGE, NEWCOMER_PRECEDENTS = 3 * DAY, 3.0  # of an untrained series; and how far off it must be till then
INVOLVED = 0.5
RETURN_WITHIN = DAY  # after a new normal, during which going back to the old one is no trouble


@inline
def read_point(series: Record, watch: Record, point: Record, parts: NDArray[np.float64]) -> None:
    """Fill in the point's parts, and learn from it."""
    learned, value, last_alarm = series.learned, point.value, series.alarm
    _follow_step(series, point.time)
    parts[:] = 0.0
    residual, score = _as_watched(series, watch, point)
    credit = Credit.FULL.value if np.isnan(point.residual) else credit_of(series, point)
    series.time, series.value, series.usual_gap = point.time, value, point.usual_gap
    series.residual, series.score, series.kind, series.rate = residual, score, point.kind, point.rate
    # A score stays high for a while after a spike, although the series is back.
    usual = max(OFF_SPREADS * learned.spread, NEWCOMER_PRECEDENTS * learned.size.level * _is_newcomer(series))
    is_off = abs(residual) >= usual or point.kind == Kind.STUCK
    series.alarm, series.involvement, series.lasting = score * is_off, 0.0, 0.0
    if not np.isnan(point.residual):
        if np.isnan(series.local_mean):
            series.local_mean = value
        if not learned.points:
            learned.low = learned.high = value
        parts[Part.ACTIVE.value], parts[Part.LOG_STEP.value] = 1.0, np.log(max(learned.step, 1.0))
        _accumulate(series)
        if learned.points >= WARM_UP and not watch.never_page and credit != Credit.NONE:
            _weigh(series, last_alarm, parts)
        if credit == Credit.WITH_COHORT:
            parts[Part.BORN_ALARMING.value] = parts[Part.ALARMING.value]
            parts[Part.NOVELTY.value : Part.INVOLVED.value] = 0.0
        _learn(series, abs(point.residual))
    breach = value > watch.above or value < watch.below or point.remarks & Remark.INSISTED.value > 0
    if score >= 1 and (watch.never_page or watch.always_page or breach):
        parts[Part.NEVER_PAGE.value if watch.never_page else Part.ALWAYS_PAGE.value] = 1.0
        series.involvement = max(series.involvement, 1.0)
    _note_onset(series)


@inline
def read_relation(series: Record, point: Record, parts: NDArray[np.float64]) -> None:
    """As `read_point`, for a relation's distance, which counts as one series that is far off."""
    learned = series.learned
    _follow_step(series, point.time)
    parts[:] = 0.0
    usual = 0.0 if np.isnan(series.local_mean) else series.local_mean
    series.time, series.score = point.time, max(point.value - max(usual, 0.0), 0.0)
    series.alarm = series.score
    span = BREAK_SPAN if series.score >= FAR_SCORE else DRIFT_SPAN
    series.local_mean = usual + (min(point.value, usual + 1) - usual) * _pace(learned) / span
    _count_far_points(series)
    far = min(series.far_points / max(RELATION_POINTS, RELATION_PRECEDENTS * learned.distance.level), MOST_FAR)
    series.involvement = series.lasting = far
    parts[Part.FAR.value], parts[Part.INVOLVED.value] = far**FAR_POWER, far**2
    parts[Part.TRUSTED.value] = far**2 * trust(learned)
    learned.points += 1
    series.block_points += 1
    observe(learned.distance, series.far_points)
    _note_onset(series)


@inline
def read_muted(series: Record, point: Record, parts: NDArray[np.float64]) -> None:
    _follow_step(series, point.time)
    series.time, series.usual_gap, parts[:] = point.time, point.usual_gap, 0.0
    forget_trouble(series)


@inline
def forget_trouble(series: Record) -> None:
    """So that only what is still wrong counts when a mute ends, and so that what was muted sets no precedent."""
    learned = series.learned
    series.alarm = series.score = series.lean = series.last_lean = series.distance = series.far_points = 0.0
    series.involvement = series.lasting = series.local_residual = 0.0
    learned.size.block = learned.lean.block = learned.distance.block = 0.0
    series.local_mean, series.since, series.sizes[:] = np.nan, NEVER, 0.0


@inline
def _note_onset(series: Record) -> None:
    if series.involvement < INVOLVED and series.far_points < 1:
        series.since = NEVER
    elif series.since == NEVER:
        series.since = series.time


@inline
def _follow_step(series: Record, time: int) -> None:
    learned = series.learned
    if learned.began == NEVER:
        learned.began = time
    if series.time != NEVER and time > series.time:
        gap = time - series.time
        learned.step += (min(gap, 2 * learned.step) - learned.step) / min(learned.points + 2, STEP_SPAN)
        learned.step = learned.step or gap


@inline
def _as_watched(series: Record, watch: Record, point: Record) -> tuple[float, float]:
    """The residual and the score. Both are 0 for what rules or feedback pass over, or a return to the old normal."""
    residual, expected = np.float64(point.residual), point.value - point.residual
    if np.isnan(residual):
        return 0.0, point.score
    if point.remarks & Remark.EXCUSED.value:
        return 0.0, 0.0
    returning = point.time <= series.displaced + RETURN_WITHIN
    if returning and abs(point.value - series.former) < abs(expected - series.former) / 2:
        return 0.0, 0.0
    slight = abs(residual) < max(watch.least_absolute, watch.least_relative * abs(expected))
    unwatched = not (watch.up if residual > 0 else watch.down)
    return (0.0, 0.0) if point.score < 1 and (slight or unwatched or watch.duration > 0) else (residual, point.score)


@inline
def _accumulate(series: Record) -> None:
    """Each mean takes the least of the latest points, so that a blip leaves no trace."""
    learned, size = series.learned, abs(series.residual)
    lean = np.copysign(np.log1p(min(size / (learned.spread + TINY), 100.0) / LEAN_SPREADS), series.residual)
    kept = np.copysign(min(abs(lean), abs(series.last_lean)), lean) if lean * series.last_lean > 0 else 0.0
    series.lean, series.last_lean = series.lean + (kept - series.lean) / LEAN_SPAN, lean
    least = size
    for earlier in range(BLIP):
        least = min(least, series.sizes[earlier])
    series.sizes[learned.points % BLIP] = size
    series.distance += (least - series.distance) * _pace(learned) / FAR_SPAN
    _count_far_points(series)


@inline
def _pace(learned: Record) -> float:
    """What a point counts for, against one of five minutes: between counting points and counting time."""
    return min(np.sqrt(learned.step / (5 * MINUTE)), 3.0)


@inline
def _count_far_points(series: Record) -> None:
    far = series.alarm >= FAR_SCORE
    series.far_points = series.far_points + _pace(series.learned) if far else series.far_points * FAR_FADING


@inline
def _weigh(series: Record, last_alarm: float, parts: NDArray[np.float64]) -> None:
    learned, score = series.learned, min(series.score, MOST_RATIO)
    extent = learned.high - learned.low + TINY
    novelty = min(abs(series.residual) / (learned.size.level + VISIBLE * extent), MOST_RATIO)
    surprise = min(abs(series.residual - series.local_residual) / extent, MOST_JUMP) if series.residual else 0.0
    jump = min(abs(series.value - series.local_mean) / extent, MOST_JUMP) if series.residual else 0.0
    leaning = min(max(abs(series.lean) / max(learned.lean.level, LEAST_LEAN) - LEANING, 0.0), MOST_LEANING)
    leaning *= not _is_newcomer(series)
    alarming = min(max(min(series.alarm, last_alarm) - ALARMING, 0.0) / (1 - ALARMING), MOST_ALARMING)
    usual = max(FAR_PRECEDENTS * learned.distance.level, FAR_RANGE * extent)
    far = min(series.far_points / FAR_POINTS, series.distance / usual, MOST_FAR)
    series.lasting = max(leaning, alarming, far)
    series.involvement = max(series.lasting, np.sqrt(score * novelty), jump)
    parts[Part.NOVELTY.value] = novelty**NOVELTY_POWER
    parts[Part.JUMP.value], parts[Part.SURPRISE.value] = jump, surprise
    parts[Part.LEANING.value], parts[Part.ALARMING.value], parts[Part.FAR.value] = leaning, alarming, far**FAR_POWER
    parts[Part.INVOLVED.value] = series.involvement**2
    parts[Part.TRUSTED.value] = series.involvement**2 * trust(learned)


@inline
def _is_newcomer(series: Record) -> bool:
    """It has yet to learn its daily round, and lags behind that together with its kind."""
    return series.usual_gap == UNTRAINED and series.learned.points * series.learned.step < NEWCOMER_AGE


@inline
def trust(learned: Record) -> float:
    """1 for a series that has been seen for a day. In a younger one, much that is normal has not happened yet."""
    age = max(learned.points * learned.step, 1.0)
    return 1.0 if age >= DAY else 1 / (1 + YOUTH * np.log(DAY / age))


@inline
def _learn(series: Record, size: float) -> None:
    learned, value = series.learned, series.value
    learned.points += 1
    series.block_points += 1
    observe(learned.size, size)
    observe(learned.lean, abs(series.lean))
    observe(learned.distance, series.distance)
    settled, extent = learned.points > SETTLED, learned.high - learned.low
    reach = WILD * extent if settled and extent > TINY else np.inf
    series.local_mean += min(max(value - series.local_mean, -reach), reach) / LOCAL_SPAN
    series.local_residual += min(max(series.residual - series.local_residual, -reach), reach) / LOCAL_SPAN
    most = MOST_RATIO * learned.spread if settled and learned.spread > 0 else np.inf
    learned.spread += (min(size, most) - learned.spread) / min(learned.points, SPREAD_SPAN)
    widening = max(RANGE_GROWTH, SETTLED / learned.points) * extent if settled and extent > TINY else np.inf
    narrowing = extent / min(memory(max(learned.step, 1.0), RANGE_DAYS), 4.0 * learned.points + 20) / 2
    learned.high = min(value, learned.high + widening) if value > learned.high else learned.high - narrowing
    learned.low = max(value, learned.low - widening) if value < learned.low else learned.low + narrowing


@inline
def learn_precedents(series: Record, is_relation: bool, stirring: bool, paged_at: int) -> None:
    """Close the series' block if it is over. The last two tell how its pools stand."""
    learned, points = series.learned, float(series.block_points)
    if not is_block_over(points, stirring and learned.points > WARM_UP):
        return
    step, extent = max(learned.step, 1.0), learned.high - learned.low
    growth = growth_allowed(learned.points, paged_at >= series.time - points * step, stirring)
    kept = fading(points, learned.points, step, LASTING_DAYS)
    close_block(learned.size, fading(points, learned.points, step, SIZE_DAYS), growth, extent / 50)
    close_block(learned.lean, kept, growth, LEAST_LEAN / 3)
    close_block(learned.distance, kept, growth, 1.0 if is_relation else extent / 200)
    series.block_points = 0
