"""The compiled loop: evidence in time order goes into the pools, which are weighed at the end of each second.

Nothing here depends on the order of the series within a second, nor on their rows.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import HOUR, SECOND
from detectors.core.points import NEVER, Rows
from detectors.core.records import Record, Records, new_records, record, starting_at
from detectors.core.verdicts import Remark
from detectors.groups.strength.bar import BAR, set_bar
from detectors.groups.strength.pools import Level, weigh_pool
from detectors.groups.strength.presence import Presence, follow_absence, hear, is_newly_silent
from detectors.groups.strength.series import PARTS, SIGNALS, UNIT, WATCH, Part
from detectors.groups.strength.signals import (
    forget_trouble,
    learn_precedents,
    read_muted,
    read_point,
    read_relation,
    trust,
)
from detectors.jit import inline, kernel, reset
from detectors.prefetch import ahead, prefetch

LONGEST_JOB = HOUR  # beyond the last sign of it in its cohort

PLACE = record(
    key="u8",
    group="i4",
    cohort="i4",
    is_relation="?",  # it stands for the distance of its group's relation, and is no series of the fleet
    watch=WATCH,
)
"""What follows from a series' name."""
FLEET = record(
    bar=BAR,
    clock=starting_at(NEVER, "i8"),  # the latest time of any point
    first_time=starting_at(NEVER, "i8"),
    next_sweep=starting_at(NEVER, "i8"),
    series="i8",  # that are active, as of the last sweep
    groups="i8",
    any_stopped="?",  # and yet to be called silent or retired
    any_silent="?",
    any_problem="?",
    swept="?",  # at the end of the last second
)
SETTINGS = record(budget="f8", silent_after="i8", expiry="i8")
_NEW_SIGNALS = new_records(SIGNALS)


@kernel
def weigh(
    evidence: Records,
    rows: Rows,
    start: int,
    places: Records,
    signals: Records,
    pools: Records,
    fleets: Records,
    settings: Records,
) -> int:
    """Go on from `start` to the end of the next second that may change a problem, and return where that is, or -1."""
    fleet, parts, touched, count = fleets[0], np.zeros(PARTS), np.empty(len(pools), np.int32), 0
    for i in range(start, len(rows)):
        prefetch(signals, rows[ahead(rows, i)])
        prefetch(places, rows[ahead(rows, i)])
        point, place, series = evidence[i], places[rows[i]], signals[rows[i]]
        if point.time + series.learned.step < series.time and fleet.clock <= series.time + series.learned.step:
            _set_clock_back(signals, pools, fleet, point.time)
        fleet.clock = max(fleet.clock, point.time)
        fleet.first_time = point.time if fleet.first_time == NEVER else fleet.first_time
        hear(series, point.time, fleet.clock)
        was_muted, series.muted = series.muted, point.remarks & Remark.MUTED.value > 0
        if series.muted:
            read_muted(series, point, parts)
        elif place.is_relation:
            read_relation(series, point, parts)
        else:
            read_point(series, place.watch, point, parts)
        group, cohort = pools[place.group], pools[place.cohort]
        group.last_point = group.last_point if place.is_relation else max(group.last_point, point.time)
        if cohort.is_cohort and 0 <= point.time - cohort.job_at <= LONGEST_JOB:
            parts[Part.FAR.value] = 0.0  # a series that is late with its cohort's job is not far off alone
        paged_at = max(group.paged_at, cohort.paged_at) if series.lasting else group.paged_at
        learn_precedents(series, place.is_relation, group.level >= Level.STIRRING, paged_at)
        if not (was_muted and series.muted):  # a pool that is weighed with nothing in it forgets its precedents
            count = _contribute(series, place, parts, point.time, pools, touched, count)
        if i + 1 < len(rows) and evidence[i + 1].time // SECOND == point.time // SECOND:
            continue
        fleet.swept = fleet.clock >= fleet.next_sweep
        if fleet.swept:
            count = _sweep(places, signals, pools, fleet, settings[0], parts, touched, count)
        rose, count = _weigh_touched(pools, touched[:count], fleet), 0
        if rose or (fleet.swept and (fleet.any_problem or fleet.any_stopped or fleet.any_silent)):
            return i + 1
    return -1


@kernel
def calm(rows: Rows, signals: Records) -> None:
    for row in rows:
        forget_trouble(signals[row])


@kernel
def withdraw(rows: Rows, places: Records, signals: Records, pools: Records, fleets: Records) -> None:
    """Bring the pools up to date with series whose presence has been changed from outside."""
    fleet, parts, touched, count = fleets[0], np.zeros(PARTS), np.empty(len(pools), np.int32), 0
    for row in rows:
        _absent_parts(signals[row], places[row], fleet.clock, parts)
        count = _contribute(signals[row], places[row], parts, fleet.clock, pools, touched, count)
    _weigh_touched(pools, touched[:count], fleet)


@inline
def _set_clock_back(signals: Records, pools: Records, fleet: Record, time: int) -> None:
    """The series that the clock followed has gone back in time, so its producer's clock was wrong."""
    fleet.clock = fleet.next_sweep = time
    for series in signals:
        series.heard, series.overdue_at = min(series.heard, time), min(series.overdue_at, time)
    for pool in pools:
        pool.troubled, pool.joined, pool.last_point = (
            min(pool.troubled, time),
            min(pool.joined, time),
            min(pool.last_point, time),
        )
        episodes, bursts, pool.paged_at = pool.learned.episodes, pool.learned.bursts, min(pool.paged_at, time)
        episodes.last, bursts.last = min(episodes.last, time), min(bursts.last, time)


@inline
def _contribute(
    series: Record, place: Record, parts: NDArray[np.float64], time: int, pools: Records, touched: Rows, count: int
) -> int:
    """Put these parts in place of the series' last. Return the new count of touched pools."""
    group, cohort = pools[place.group], pools[place.cohort]
    for part in range(PARTS):
        change = (int(parts[part] * UNIT) if parts[part] > 0 else 0) - series.parts[part]
        series.parts[part] += change
        group.sums[part] += change
        cohort.sums[part] += 0 if place.is_relation else change
    for number in (place.group, place.group if place.is_relation else place.cohort):
        pool = pools[number]
        pool.time = max(pool.time, time) if pool.touched else time
        if not pool.touched:
            pool.touched, touched[count], count = True, number, count + 1
    return count


@inline
def _weigh_touched(pools: Records, touched: Rows, fleet: Record) -> bool:
    """Say whether any has risen to a notice or a page."""
    rose = False
    for number in touched:
        pool = pools[number]
        before, pool.touched = pool.level, False
        fleet.bar.peak = max(fleet.bar.peak, weigh_pool(pool, fleet.bar))
        rose |= pool.level > max(before, Level.STIRRING.value)
    return rose


@inline
def _sweep(
    places: Records,
    signals: Records,
    pools: Records,
    fleet: Record,
    settings: Record,
    parts: NDArray[np.float64],
    touched: Rows,
    count: int,
) -> int:
    """Look for series that have stopped, and set the bar. That is done twice in a usual step of the fleet."""
    fleet.any_stopped = fleet.any_silent = False
    for row in range(len(signals)):
        series, place = signals[row], places[row]
        if series.presence == Presence.ABSENT or fleet.clock - series.heard <= series.learned.step:
            continue
        steps = settings.silent_after if place.watch.silent_after < 0 else place.watch.silent_after
        follow_absence(series, fleet.clock, steps, place.watch.duration, settings.expiry)
        fleet.any_stopped |= series.presence == Presence.STOPPED
        fleet.any_silent |= series.presence in (Presence.SILENT.value, Presence.EXCUSED.value)
        counted = series.parts[Part.ACTIVE.value] or series.involvement
        if counted and series.presence != Presence.SENDING and not is_newly_silent(series, fleet.clock):
            _absent_parts(series, place, fleet.clock, parts)
            count = _contribute(series, place, parts, fleet.clock, pools, touched, count)
        if series.presence == Presence.ABSENT:
            reset(signals, row, _NEW_SIGNALS)
    active = log_steps = fleet.groups = 0
    for pool in pools:
        if not pool.is_cohort and pool.sums[Part.ACTIVE.value]:
            active, log_steps = active + pool.sums[Part.ACTIVE.value], log_steps + pool.sums[Part.LOG_STEP.value]
            fleet.groups += 1
    fleet.series = active // UNIT
    set_bar(fleet.bar, fleet.clock, fleet.groups, fleet.series, settings.budget)
    fleet.next_sweep = fleet.clock + int(np.exp(log_steps / max(active, 1)) / 2)
    return count


@inline
def _absent_parts(series: Record, place: Record, clock: int, parts: NDArray[np.float64]) -> None:
    parts[:] = series.involvement = series.lasting = 0.0
    if place.is_relation:  # its series may be muted, and well by the time that they are back
        series.far_points = 0.0
    if is_newly_silent(series, clock):
        watch, series.involvement, series.lasting, series.since = place.watch, 1.0, 1.0, series.time
        parts[Part.NEVER_PAGE.value if watch.never_page else Part.NEWLY_SILENT.value] = 1.0
        parts[Part.ALWAYS_PAGE.value], parts[Part.INVOLVED.value] = watch.always_page, 1.0
        parts[Part.TRUSTED.value] = trust(series.learned)
