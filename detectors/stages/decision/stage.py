"""The sixth stage: the members' scores become one score."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Rows, Values
from detectors.core.verdicts import NO_INCIDENT, Kind, Status
from detectors.jit import Record, Records, kernel, record, step
from detectors.members import Kernel, View
from detectors.prefetch import ahead, prefetch
from detectors.stages.decision.budget import is_lone, keep_account, lone_bar
from detectors.stages.decision.classify import conclude

STRONGEST = 3  # members whose scores the weighted vote averages: one alone is too often wrong
SECOND_SAY = 0.8  # in that average, against the strongest
THIRD_SAY = 0.8
RESOLUTION_SHARE = 0.7  # of the series' smallest change is added to a bar: a count of 2 is no news where 1 is usual
NEXT_TO_NOTHING = 1e-6  # of that change: a series at rest is expected at 0, not at 1e-100


class Vote(IntEnum):
    WEIGHTED = 0
    SHARE = 1
    MEAN = 2
    MAX = 3


TERMS = record(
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
    terms: Records,
    seats: Records,
    counts: NDArray[np.uint8],
    cautions: Records,
    rows: Rows,
    admitted: Records,
    expected: Records,
    scores: Values,
    bands: Records,
    judged: Records,
) -> None:
    ballots = np.zeros(scores.shape[1])
    for i in range(len(rows)):
        soon = rows[ahead(rows, i)]
        prefetch(terms, soon)
        prefetch(seats, soon)
        prefetch(cautions, soon)

        row, value, seen, point = rows[i], admitted[i].value, expected[i], judged[i]
        point.incident = NO_INCIDENT
        if admitted[i].status != Status.SCORED:
            point.expected = point.lower = point.upper = np.nan
            continue
        rule, caution, band, point.expected = terms[row], cautions[row], bands[i], seen.trend + seen.seasonal
        if abs(point.expected) < NEXT_TO_NOTHING * seen.resolution:
            point.expected = 0.0
        lone = is_lone(caution, seen.residual / seen.noisiness / (band.above if seen.residual > 0 else band.below))
        bar = lone_bar(caution, band.heaviness) if lone else 1.0
        coarseness = RESOLUTION_SHARE * seen.resolution / max(abs(value - point.expected), seen.resolution or 1.0)

        cast, fact, strongest, hint = 0, 0.0, 0.0, Kind.PATTERN.value
        for number in range(counts[row]):
            seat, ballot = seats[row, number], abs(scores[i, number])
            if seat.kernel == Kernel.FACT:
                if ballot > fact:
                    fact, hint = ballot, Kind.STUCK.value if seat.first == View.STUCK else Kind.DIP.value
            else:
                ballot *= seat.weight if rule.vote == Vote.WEIGHTED else 1.0
                ballot /= bar + ballot * coarseness
                ballots[cast], cast = ballot, cast + 1
                if ballot > strongest and not fact:
                    strongest, hint = ballot, Kind.SHIFT.value if seat.lasting else Kind.PATTERN.value
            point.votes |= int(ballot >= 1) << number

        score = _count(rule, ballots, cast)
        point.score, width = max(fact, score), seen.unit * seen.noisiness * lone_bar(caution, band.heaviness)
        keep_account(caution, score, lone, band.heaviness, admitted[i].step / rule.budget)
        conclude(point, rule, value, band.above * width, band.below * width, hint, seen)


@step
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


@step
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
