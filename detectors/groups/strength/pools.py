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
from detectors.groups.strength.bar import UNTOLD
from detectors.groups.strength.habit import HABIT, is_job
from detectors.groups.strength.precedent import (
    BLOCK,
    LONGEST_BLOCK,
    PRECEDENT,
    close_block,
    fading,
    growth_allowed,
    is_block_over,
    memory,
    observe,
)
from detectors.groups.strength.series import PARTS, UNIT, Part
from detectors.groups.strength.signals import FAR_POWER, MOST_ALARMING, MOST_LEANING, NOVELTY_POWER
from detectors.jit import inline, kernel

NOTICE, STIRRING = 0.85, 0.65  # shares of the bar: where a problem opens, and above which it is not over
CALM_STEPS, LEAST_CALM = 8, 10 * MINUTE  # after which it is

BURST_BAR = 2.7
LEAST_SURPRISE, LEAST_JUMP = 0.05, 0.15  # ranges, added to what is usual
BURST_GAIN = 0.035  # for each e-fold beyond 1
LEANING_BAR, ALARMING_BAR = 1.66, 2.25
COHORT_BAR = 1.2  # in place of the last, as the series of different groups seldom alarm together by chance
LEAST_COUNT = 2.0  # series, added to the precedent of those that lean or alarm; down to 1 in a small group
CHANCE_SHARE = 0.008  # of a pool's series, added too, as in a large one some always do
SILENCE, SILENT_SERIES = 3.0, 3  # the strength once so many series, or half of a group, have fallen silent
JOB_GROWTH, COHORT_JOB_GROWTH = 1.5, 4.0  # the number of hosts that are late with a job varies far more than its size
MATURE = 3 * DAY  # before which a pool's precedents are too low for the bar to learn from it
JUMP_DAYS, SURPRISE_DAYS, ALARMING_DAYS, LEANING_DAYS = 0.4, 2.0, 1.5, 7.0  # memories


class Level(IntEnum):
    CALM = 0
    STIRRING = 1
    NOTICE = 2
    PAGE = 3


_TIME = starting_at(NEVER, "i8")
LEARNED = record(
    age="f8",  # in steps
    surprise="f8",  # its mean
    jump=PRECEDENT,
    leaning=PRECEDENT,
    alarming=PRECEDENT,
    episodes=HABIT,
    bursts=HABIT,
)
POOL = record(
    learned=LEARNED,
    sums=("i8", PARTS),
    is_cohort="?",
    touched="?",  # since it was last weighed
    level="u1",
    strength="f4",
    step=starting_at(1.0, "f8"),  # the geometric mean of its series'
    time=_TIME,  # of its latest change
    last_point=_TIME,
    paged_at=_TIME,  # or would have, but for being a job
    job_at=_TIME,
    weighed_at=_TIME,
    block_began=_TIME,
    problem="i8",  # the number of the open problem that a group is in, or 0
    joined=_TIME,  # when it came into that
    troubled=_TIME,  # when it last gave that evidence
)


@inline
def total(pool: Record, part: Part) -> float:
    return pool.sums[part.value] / UNIT


@inline
def calm_time(pool: Record) -> float:
    return max(CALM_STEPS * pool.step, LEAST_CALM)


@kernel
def calm_times(pools: Records) -> Values:
    return np.array([calm_time(pool) for pool in pools])


@inline
def weigh_pool(pool: Record, bar: Record) -> float:
    """Set the pool's strength and level. Return the strength that the bar learns from, which an outage gives once."""
    learned = pool.learned
    if pool.sums[Part.ACTIVE.value]:
        pool.step = np.exp(pool.sums[Part.LOG_STEP.value] / pool.sums[Part.ACTIVE.value])
    # Less what one series can give, as these two ask for breadth.
    leaning = max(total(pool, Part.LEANING) - MOST_LEANING, 0.0)
    alarming = max(total(pool, Part.ALARMING) + pool.is_cohort * total(pool, Part.BORN_ALARMING) - MOST_ALARMING, 0.0)
    active = total(pool, Part.ACTIVE)
    least = CHANCE_SHARE * active + (LEAST_COUNT if pool.is_cohort else min(max(active / 4, 1.0), LEAST_COUNT))
    lasting = max(
        leaning / (learned.leaning.level + least) / LEANING_BAR,
        alarming / (learned.alarming.level + least) / (COHORT_BAR if pool.is_cohort else ALARMING_BAR),
        0.0 if pool.is_cohort else total(pool, Part.FAR) ** (1 / FAR_POWER),
    )
    involved, silence = total(pool, Part.INVOLVED), _silence(pool, bar.level)
    trust = total(pool, Part.TRUSTED) / involved if involved else 1.0
    # The fleet's past is that of what lasts, so a burst is held to the bar for its size alone.
    burst = 0.0 if pool.is_cohort else _burst(pool) * bar.level / bar.from_size
    pool.strength = max(lasting, silence, burst)
    has_paged = pool.time - pool.paged_at <= calm_time(pool)
    habitual = _set_level(pool, max(lasting, silence), burst, bar.level, trust)

    pool.weighed_at = pool.time
    observe(learned.leaning, leaning)
    observe(learned.alarming, alarming)
    _learn_precedents(pool)
    if learned.age * pool.step < MATURE:
        return UNTOLD
    return 0.0 if has_paged or habitual else trust * max(lasting, silence * (silence >= SILENCE))


@inline
def _burst(pool: Record) -> float:
    """The geometric mean of three ratios, none of which rests on the series' votes."""
    learned, jump, surprise = pool.learned, total(pool, Part.JUMP), total(pool, Part.SURPRISE)
    ratios = jump / (learned.jump.level + LEAST_JUMP) * surprise / (learned.surprise + LEAST_SURPRISE)
    burst = np.cbrt(ratios * total(pool, Part.NOVELTY) ** (1 / NOVELTY_POWER)) / BURST_BAR
    observe(learned.jump, jump)
    step = pool.step
    steps = min(max(pool.time - pool.weighed_at, 0) / step, 1.0)
    learned.surprise += (surprise - learned.surprise) * steps / min(learned.age + BLOCK, memory(step, SURPRISE_DAYS))
    if burst < 1:
        return burst
    return (
        STIRRING
        if is_job(learned.bursts, pool.time, burst, calm_time(pool), JOB_GROWTH)
        else 1 + BURST_GAIN * np.log(burst)
    )


@inline
def _silence(pool: Record, bar: float) -> float:
    silent = total(pool, Part.NEWLY_SILENT)
    if silent >= SILENT_SERIES:
        return SILENCE * max(1.0, np.log10(silent) / 2) if pool.is_cohort else SILENCE
    if pool.is_cohort or not silent:
        return 0.0
    return SILENCE if silent >= total(pool, Part.ACTIVE) else (NOTICE + 1) / 2 * bar


@inline
def _set_level(pool: Record, lasting: float, burst: float, bar: float, trust: float) -> bool:
    """Say whether what lasts is a job. A burst has a habit of its own."""
    growth = COHORT_JOB_GROWTH if pool.is_cohort else JOB_GROWTH
    job = lasting >= STIRRING * bar and is_job(pool.learned.episodes, pool.time, lasting, calm_time(pool), growth)
    pool.job_at = pool.time if job else pool.job_at
    share = max(lasting, burst) / bar
    paging = (burst / bar if job else share) * trust >= 1
    if share * trust >= 1:
        pool.paged_at = pool.time
    if paging or (pool.sums[Part.ALWAYS_PAGE.value] and not pool.is_cohort):
        pool.level = Level.PAGE.value
    elif share >= NOTICE or (pool.sums[Part.NEVER_PAGE.value] and not pool.is_cohort):
        pool.level = Level.NOTICE.value
    else:
        pool.level = Level.STIRRING.value if share >= STIRRING else Level.CALM.value
    return job


@inline
def _learn_precedents(pool: Record) -> None:
    if pool.block_began == NEVER or pool.time < pool.block_began:
        pool.block_began = pool.time
    learned, step = pool.learned, pool.step
    steps = (pool.time - pool.block_began) / step
    stirring = pool.level >= Level.STIRRING
    if not is_block_over(steps, stirring):
        return
    steps = min(steps, LONGEST_BLOCK)  # a gap in the input is no reason to forget
    growth = growth_allowed(learned.age, pool.paged_at > pool.block_began, stirring)
    learned.age += steps * (pool.sums[Part.ACTIVE.value] > 0)
    # A burst is learned in full even if it paged: what lasts is told by the other ways.
    close_block(learned.jump, fading(steps, learned.age, step, JUMP_DAYS), np.inf, 0.0)
    close_block(learned.alarming, fading(steps, learned.age, step, ALARMING_DAYS), growth, 1.0)
    # So is a cohort's lean, as whatever its series' models miss, they miss together.
    close_block(
        learned.leaning, fading(steps, learned.age, step, LEANING_DAYS), np.inf if pool.is_cohort else growth, 1.0
    )
    pool.block_began = pool.time
