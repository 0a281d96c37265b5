"""Combining the members' scores into one, by the kind of vote that the series' rule names."""

from enum import IntEnum

from detectors.core.points import Values
from detectors.core.records import Record, Records, record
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
    LEARNED = 4  # the weighted vote, times a factor from the network


TALLY = record(
    combined="f8",  # without the checks
    unraised="f8",  # the same before the budget had its say
    check="f8",
    ranked=("f8", STRONGEST),  # the highest scores, highest first
    coarseness="f8",  # the share of the point's deviation that may be rounding
    votes="u4",
    new="?",  # the members flag the point, and score it higher than any of late
    strongest="u1",  # the slot
    hint="u1",  # the kind that the strongest member suggests
)
"""The members' scores of a point, taken together."""


@inline
def combine(params: Record, slots: Records, scores: Values, threshold: float, scratch: Values, tally: Record) -> None:
    """Fill in a tally that has its coarseness. `threshold` is what the budget asks of this point."""
    voters, votes, weighted = 0, 0, params.vote in (Vote.WEIGHTED.value, Vote.LEARNED.value)
    first = second = third = total = check = 0.0
    strongest = checker = 0
    for number in range(len(slots)):
        slot, score = slots[number], abs(scores[number])
        if slot.kernel == Kernel.CHECK:
            if score > check:
                check, checker = score, number
        else:
            score *= slot.weight if weighted else 1.0
            score /= threshold + score * tally.coarseness
            scratch[voters], voters, total = score, voters + 1, total + score
            strongest = number if score > first else strongest
            first, second, third = max(first, score), max(second, min(first, score)), max(third, min(second, score))
        votes |= int(score >= 1) << number
    tally.ranked[0], tally.ranked[1], tally.ranked[2] = first, second, third
    tally.check, tally.votes, tally.strongest = check, votes, strongest
    tally.hint = _kind_of(slots[checker if check else strongest])
    if params.vote == Vote.MAX or not voters:
        tally.combined = first
    elif weighted:
        weights = 1 + SECOND_WEIGHT * (voters > 1) + THIRD_WEIGHT * (voters > 2)
        tally.combined = (first + SECOND_WEIGHT * second + THIRD_WEIGHT * third) / weights
    else:
        tally.combined = (
            _score_reached_by(scratch, voters, params.share) if params.vote == Vote.SHARE else total / voters
        )


@inline
def scaled(score: float, factor: float, tally: Record) -> float:
    """A combined score as if its members had scored `factor` times as high. Their allowance for rounding stays."""
    return score * factor / (1 + min(score * tally.coarseness, 1.0) * (factor - 1))


@inline
def _kind_of(slot: Record) -> int:
    if slot.first == View.STUCK:
        return Kind.STUCK.value
    if slot.first == View.ZERO:
        return Kind.DIP.value
    return Kind.SHIFT.value if slot.lasting or slot.first == View.LEAK else Kind.PATTERN.value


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
