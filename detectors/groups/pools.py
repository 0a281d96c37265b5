"""A pool's strength of evidence, from the sums of its series' parts. At the fleet's bar, it pages.

Trouble shows in one of five ways, and the strongest counts:

- a burst: series jump further at once than they lately have. One point is enough only in a fleet of a group or two;
- several series alarm for two points in a row;
- several series lean to one side, each too little to alarm;
- one series is far off for long;
- series have fallen silent.
"""

from enum import IntEnum

import numpy as np

from detectors.core.durations import DAY, MINUTE
from detectors.core.points import NEVER, Values
from detectors.core.records import Record, Records, record, starting_at
from detectors.groups.precedent import (
    LONGEST_BLOCK,
    PRECEDENT,
    close_block,
    fading,
    growth_allowed,
    is_block_over,
    observe,
)
from detectors.groups.signals import FAR_POWER, MOST_ALARMING, MOST_LEANING, PARTS, SUDDEN_POWER, UNIT, Part
from detectors.jit import inline, kernel

NOTICE, STIRRING = 0.85, 0.65  # shares of the bar: where a problem opens, and above which it is not over
CALM_STEPS, LEAST_CALM = 8, 10 * MINUTE  # after which it is

BURST_BAR, SUDDEN_SHARE = 1.0, 0.7  # the rest of a burst's weight is its jump
LEAST_SUDDEN, LEAST_JUMP = 1.6, 0.1  # added to their precedents
BURST_GAIN = 0.035  # for each e-fold beyond 1
LEANING_BAR, ALARMING_BAR = 1.66, 2.4
COHORT_BAR = 1.2  # in place of the last, as the series of different groups seldom alarm together by chance
LEAST_COUNT = 2.0  # series, added to the precedent of those that lean or alarm
SILENCE, SILENT_SERIES = 3.0, 3  # the strength once so many series, or half of a group, have fallen silent
BURST_DAYS, LEANING_DAYS = 1.5, 7.0  # the precedents' memories
HABIT_PAGES, HABIT_DAYS, HABIT_JITTER = 4, 7, 30 * MINUTE


class Level(IntEnum):
    CALM = 0
    STIRRING = 1
    NOTICE = 2
    PAGE = 3


_TIME = starting_at(NEVER, "i8")
LEARNED = record(
    age="f8",  # in steps
    sudden=PRECEDENT,
    jump=PRECEDENT,
    leaning=PRECEDENT,
    alarming=PRECEDENT,
    pages=(_TIME, HABIT_PAGES),  # when the latest ones began
)
POOL = record(
    learned=LEARNED,
    sums=("i8", PARTS),
    is_cohort="?",
    touched="?",  # since it was last weighed
    level="u1",
    habitual="?",  # its latest page came at the same time of day as an earlier one
    strength="f4",
    block_peak="f4",  # of the strength that the fleet's bar is calibrated on
    time=_TIME,  # of its latest point
    block_began=_TIME,
    paged_at=_TIME,
    problem="i8",  # the number of the open problem that a group is in, or 0
    joined=_TIME,  # when it came into that
    troubled=_TIME,  # when it last gave that evidence
)


@inline
def total(pool: Record, part: Part) -> float:
    return pool.sums[part.value] / UNIT


@inline
def usual_step(pool: Record) -> float:
    """The geometric mean of the series' steps."""
    return np.exp(pool.sums[Part.LOG_STEP.value] / max(pool.sums[Part.ACTIVE.value], UNIT))


@inline
def calm_time(pool: Record) -> float:
    return max(CALM_STEPS * usual_step(pool), LEAST_CALM)


@kernel
def calm_times(pools: Records) -> Values:
    return np.array([calm_time(pool) for pool in pools])


@inline
def weigh_pool(pool: Record, bar: float) -> float:
    """Set the pool's strength and level. If that closes a block, return its peak."""
    learned = pool.learned
    sudden, jump = total(pool, Part.SUDDEN) ** (1 / SUDDEN_POWER), np.sqrt(total(pool, Part.JUMP))
    # Less what one series can give, as these two ask for breadth.
    leaning = max(total(pool, Part.LEANING) - MOST_LEANING, 0.0)
    alarming = max(total(pool, Part.ALARMING) - MOST_ALARMING, 0.0)
    lasting = max(
        leaning / (learned.leaning.level + LEAST_COUNT) / LEANING_BAR,
        alarming / (learned.alarming.level + LEAST_COUNT) / (COHORT_BAR if pool.is_cohort else ALARMING_BAR),
        0.0 if pool.is_cohort else total(pool, Part.FAR) ** (1 / FAR_POWER),
    )
    involved, silence = total(pool, Part.INVOLVED), _silence(pool, bar)
    trust = total(pool, Part.TRUSTED) / involved if involved else 1.0
    pool.strength = max(lasting, silence, 0.0 if pool.is_cohort else _burst(learned, sudden, jump))
    pool.block_peak = max(pool.block_peak, trust * max(lasting, silence))
    _set_level(pool, pool.strength / bar, trust)

    observe(learned.sudden, sudden)
    observe(learned.jump, jump)
    observe(learned.leaning, leaning)
    observe(learned.alarming, alarming)
    return _learn_precedents(pool)


@inline
def _burst(learned: Record, sudden: float, jump: float) -> float:
    sudden, jump = sudden / (learned.sudden.level + LEAST_SUDDEN), jump / (learned.jump.level + LEAST_JUMP)
    burst = sudden**SUDDEN_SHARE * jump ** (1 - SUDDEN_SHARE) / BURST_BAR
    return burst if burst <= 1 else 1 + BURST_GAIN * np.log(burst)


@inline
def _silence(pool: Record, bar: float) -> float:
    silent = total(pool, Part.NEWLY_SILENT)
    if silent >= SILENT_SERIES:
        return SILENCE * max(1.0, np.log10(silent) / 2) if pool.is_cohort else SILENCE
    if pool.is_cohort or not silent:
        return 0.0
    return SILENCE if silent >= total(pool, Part.ACTIVE) else (NOTICE + 1) / 2 * bar


@inline
def _set_level(pool: Record, share: float, trust: float) -> None:
    """`share` is of the bar."""
    if share * trust >= 1 or (pool.sums[Part.ALWAYS_PAGE.value] and not pool.is_cohort):
        pool.level = Level.PAGE.value
        if pool.time - pool.paged_at > calm_time(pool):
            _note_page(pool)
        pool.paged_at = pool.time
    elif share >= NOTICE or (pool.sums[Part.NEVER_PAGE.value] and not pool.is_cohort):
        pool.level = Level.NOTICE.value
    else:
        pool.level = Level.STIRRING.value if share >= STIRRING else Level.CALM.value


@inline
def _note_page(pool: Record) -> None:
    """What pages at one time of day on two days is taken for a job, and becomes a precedent in full."""
    pages, oldest, pool.habitual = pool.learned.pages, 0, False
    for number in range(HABIT_PAGES):
        days = np.rint((pool.time - pages[number]) / DAY)
        pool.habitual |= 1 <= days <= HABIT_DAYS and abs(pool.time - pages[number] - days * DAY) <= HABIT_JITTER
        oldest = number if pages[number] < pages[oldest] else oldest
    pages[oldest] = pool.time


@inline
def _learn_precedents(pool: Record) -> float:
    if pool.block_began == NEVER or pool.time < pool.block_began:
        pool.block_began = pool.time
    learned, step = pool.learned, usual_step(pool)
    steps = (pool.time - pool.block_began) / step
    if not is_block_over(steps, learned.age, pool.level >= Level.STIRRING):
        return 0.0
    steps = min(steps, LONGEST_BLOCK)  # a gap in the input is no reason to forget
    growth = growth_allowed(learned.age, pool.paged_at > pool.block_began, pool.habitual)
    learned.age += steps * (pool.sums[Part.ACTIVE.value] > 0)
    kept = fading(steps, learned.age, step, BURST_DAYS)
    close_block(learned.sudden, kept, growth, 0.3)
    close_block(learned.jump, kept, growth, LEAST_JUMP)
    close_block(learned.alarming, kept, growth, 1.0)
    close_block(learned.leaning, fading(steps, learned.age, step, LEANING_DAYS), growth, 1.0)
    peak, pool.block_peak, pool.block_began = pool.block_peak, 0.0, pool.time
    return peak
