"""Combining the members' scores into one, by the kind of vote that the series' rule names."""

from enum import IntEnum

from detectors.core.points import Values
from detectors.core.records import Record, Records
from detectors.core.verdicts import Kind
from detectors.jit import inline
from detectors.members import Kernel, View

STRONGEST = 3  # members whose scores the weighted vote averages: one alone is too often wrong
SECOND_WEIGHT = 0.8  # in that average, against the strongest
THIRD_WEIGHT = 0.8


class Vote(IntEnum):
    WEIGHTED = 0
    SHARE = 1
    MEAN = 2
    MAX = 3


@inline
def combine(
    params: Record, slots: Records, scores: Values, threshold: float, coarseness: float, scratch: Values, point: Record
) -> tuple[float, int]:
    """Set the point's score and its members' votes. Return the score without the checks, and the kind suggested.

    `threshold` is what the budget asks of this point, and `coarseness` the share of its deviation that may be rounding.
    """
    voters, check, strongest, hint = 0, 0.0, 0.0, Kind.PATTERN.value
    for number in range(len(slots)):
        slot, score = slots[number], abs(scores[number])
        if slot.kernel == Kernel.CHECK:
            if score > check:
                check, hint = score, Kind.STUCK.value if slot.first == View.STUCK else Kind.DIP.value
        else:
            score *= slot.weight if params.vote == Vote.WEIGHTED else 1.0
            score /= threshold + score * coarseness
            scratch[voters], voters = score, voters + 1
            if score > strongest and not check:
                strongest, hint = score, Kind.SHIFT.value if slot.lasting else Kind.PATTERN.value
        point.votes |= int(score >= 1) << number
    combined = _aggregate(params, scratch, voters)
    point.score = max(check, combined)
    return combined, hint


@inline
def _aggregate(params: Record, scores: Values, voters: int) -> float:
    first = second = third = total = 0.0
    for number in range(voters):
        score = scores[number]
        first, second, third = max(first, score), max(second, min(first, score)), max(third, min(second, score))
        total += score
    if params.vote == Vote.MAX or not voters:
        return first
    if params.vote == Vote.WEIGHTED:
        weights = 1 + SECOND_WEIGHT * (voters > 1) + THIRD_WEIGHT * (voters > 2)
        return (first + SECOND_WEIGHT * second + THIRD_WEIGHT * third) / weights
    return _score_reached_by(scores, voters, params.share) if params.vote == Vote.SHARE else total / voters


@inline
def _score_reached_by(scores: Values, voters: int, share: float) -> float:
    """The highest score that this share of the members reaches. It is 1 or more just when that share says yes."""
    highest = 0.0
    for number in range(voters):
        reached = 0
        for other in range(voters):
            reached += scores[other] >= scores[number]
        if reached / voters >= share:
            highest = max(highest, scores[number])
    return highest
