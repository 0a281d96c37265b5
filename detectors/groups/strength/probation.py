"""Probation for a series that has inherited its family's model, and may be unlike its family: a canary, another host.

Only a sudden change after calm points is evidence of its own. One that is off from the start counts with its cohort
alone, as in a bad rollout. Probation ends after a day that fitted, or once it has learned its own ways.
"""

from enum import IntEnum

from detectors.core.durations import DAY, MINUTE
from detectors.core.records import Record, record
from detectors.jit import inline
from detectors.model import NOT_AWAITED

LONGEST = 3 * DAY
CALM_SCORE, CALM_POINTS = 0.7, 2  # before a sudden change
SUDDEN = 0.5  # share of its residual by which the value must have moved
BACK = 0.25  # share of that residual, below which the change is over
STRAY_SHARE = 0.01  # of its points may be anomalous in any other way
START_UP, ROLLOUT = 10 * MINUTE, 60 * MINUTE  # ages between which being off from the start counts


class Credit(IntEnum):
    FULL = 0
    WITH_COHORT = 1
    NONE = 2


PROBATION = record(points="i4", calm="i4", strays="i4", onset="f4", levelled="?", from_start="?")
"""`onset` is the residual of the change that is under way."""


@inline
def credit_of(series: Record, point: Record) -> int:
    """For a scored point, before the series has taken it in."""
    own, age = series.probation, point.time - series.learned.began
    if point.usual_gap != NOT_AWAITED or age > LONGEST or (age > DAY and own.strays <= STRAY_SHARE * own.points):
        return Credit.FULL.value
    if not own.points:  # it took its level from this point, if that has no residual
        own.levelled = abs(point.residual) <= 1e-3 * series.learned.spread
    if own.onset and point.residual / own.onset < BACK:
        own.onset = 0.0
    if point.score >= 1 and not own.onset:
        sudden = own.calm >= CALM_POINTS and abs(point.value - series.value) >= SUDDEN * abs(point.residual)
        own.from_start = own.points < CALM_POINTS and not own.levelled
        if own.from_start or (sudden and own.strays <= 1 + STRAY_SHARE * own.points):
            own.onset = point.residual
        own.strays += 1
    own.points, own.calm = own.points + 1, own.calm + 1 if point.score < CALM_SCORE else 0
    if own.onset and not own.from_start:
        return Credit.FULL.value
    return Credit.WITH_COHORT.value if own.onset and START_UP <= age <= ROLLOUT else Credit.NONE.value
