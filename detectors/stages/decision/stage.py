"""The sixth stage: the members' scores become one score."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Rows, Values
from detectors.core.verdicts import NO_INCIDENT, Kind, Status
from detectors.jit import Record, Records, inline, kernel, record
from detectors.members import Kernel, View
from detectors.prefetch import ahead, prefetch
from detectors.stages.decision.budget import is_isolated, isolated_threshold, update_bucket
from detectors.stages.decision.classify import classify

STRONGEST = 3  # members whose scores the weighted vote averages: one alone is too often wrong
SECOND_SAY = 0.8  # in that average, against the strongest
THIRD_SAY = 0.8
RESOLUTION_SHARE = (
    0.7  # of the series' smallest change is added to a threshold: a count of 2 is no news where 1 is usual
)
NEXT_TO_NOTHING = 1e-6  # of that change: a series at rest is expected at 0, not at 1e-100


class Vote(IntEnum):
    WEIGHTED = 0
    SHARE = 1
    MEAN = 2
    MAX = 3


PARAMS = record(
    budget="f8",  # milliseconds per false alert
    threshold="f8",
    patience="f8",
    share="f8",
    min_absolute="f8",
    min_relative="f8",
    vote="u1",
    trained="?",
    up="?",
    down="?",
)


@kernel
def vote(
    params: Records,
    slots: Records,
    counts: NDArray[np.uint8],
    buckets: Records,
    rows: Rows,
    preprocessed: Records,
    expected: Records,
    scores: Values,
    bands: Records,
    decisions: Records,
) -> None:
    ballots = np.zeros(scores.shape[1])
    for i in range(len(rows)):
        soon = rows[ahead(rows, i)]
        prefetch(params, soon)
        prefetch(slots, soon)
        prefetch(buckets, soon)

        row, value, seen, point = rows[i], preprocessed[i].value, expected[i], decisions[i]
        point.incident = NO_INCIDENT
        if preprocessed[i].status != Status.SCORED:
            point.expected = point.lower = point.upper = np.nan
            continue
        rule, bucket, band, point.expected = params[row], buckets[row], bands[i], seen.trend + seen.seasonal
        if abs(point.expected) < NEXT_TO_NOTHING * seen.resolution:
            point.expected = 0.0
        isolated = is_isolated(
            bucket, seen.residual / seen.noisiness / (band.above if seen.residual > 0 else band.below)
        )
        threshold = isolated_threshold(bucket, band.tail_weight) if isolated else 1.0
        coarseness = RESOLUTION_SHARE * seen.resolution / max(abs(value - point.expected), seen.resolution or 1.0)

        cast, fact, strongest, hint = 0, 0.0, 0.0, Kind.PATTERN.value
        for number in range(counts[row]):
            slot, ballot = slots[row, number], abs(scores[i, number])
            if slot.kernel == Kernel.CHECK:
                if ballot > fact:
                    fact, hint = ballot, Kind.STUCK.value if slot.first == View.STUCK else Kind.DIP.value
            else:
                ballot *= slot.weight if rule.vote == Vote.WEIGHTED else 1.0
                ballot /= threshold + ballot * coarseness
                ballots[cast], cast = ballot, cast + 1
                if ballot > strongest and not fact:
                    strongest, hint = ballot, Kind.SHIFT.value if slot.lasting else Kind.PATTERN.value
            point.votes |= int(ballot >= 1) << number

        score = _count(rule, ballots, cast)
        point.score, width = max(fact, score), seen.unit * seen.noisiness * isolated_threshold(bucket, band.tail_weight)
        update_bucket(bucket, score, isolated, band.tail_weight, preprocessed[i].step / rule.budget)
        classify(point, rule, value, band.above * width, band.below * width, hint, seen)


@inline
def _count(rule: Record, ballots: Values, cast: int) -> float:
    first = second = third = total = 0.0
    for number in range(cast):
        ballot = ballots[number]
        first, second, third = max(first, ballot), max(second, min(first, ballot)), max(third, min(second, ballot))
        total += ballot
    if rule.vote == Vote.MAX or not cast:
        return first
    if rule.vote == Vote.WEIGHTED:
        say = 1 + SECOND_SAY * (cast > 1) + THIRD_SAY * (cast > 2)
        return (first + SECOND_SAY * second + THIRD_SAY * third) / say
    return _deciding(ballots, cast, rule.share) if rule.vote == Vote.SHARE else total / cast


@inline
def _deciding(ballots: Values, cast: int, share: float) -> float:
    """The highest ballot that the share of members reaches. It is 1 or more just when that share says yes."""
    deciding = 0.0
    for number in range(cast):
        reached = 0
        for other in range(cast):
            reached += ballots[other] >= ballots[number]
        if reached / cast >= share:
            deciding = max(deciding, ballots[number])
    return deciding
