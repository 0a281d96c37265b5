"""The sixth stage: the members' scores become one score, and the user's rule has the last word."""

import numpy as np
from numpy.typing import NDArray

from detectors.compiled import Record, Records, kernel, record, step
from detectors.members import Kernel, View
from detectors.points import Rows, Values
from detectors.verdicts import NO_INCIDENT, Kind, Status

VOTES = ("weighted", "share", "mean", "max")
WEIGHTED, SHARE, MEAN, MAX = range(len(VOTES))
STRONGEST = 3  # members whose scores the weighted vote averages: one alone is too often wrong
SECOND_SAY = 0.73  # against the strongest
THIRD_SAY = 0.67
PLAIN_DEVIATION = 0.5  # share of the band's width from which a person would call a point a spike or a dip
OVERRULED = 0.99  # the most that a point scores when a rule lets it pass

RESOLUTION_SHARE = 0.7  # of the series' smallest change is added to the bar: 2 is no news where 1 is usual
SUSTAINED = 0.3
NARROW_SCORE = 2.0  # an excursion that stays below this only just cleared the bar
NARROW_ALLOWANCE = 0.5  # such excursions per budget; the rest is left for the tail beyond them
FREE_DEBT = 2.0
CAUTION_STEP = 0.15  # share by which each of them raises the bar
EXCURSION_POINTS = 16  # below the bar, that end an excursion

CAUTION = record(nearness="f8", debt="f8", peak="f8", below="i8")
TERMS = record(
    budget="f8",
    threshold="f8",
    patience="f8",
    share="f8",
    min_absolute="f8",
    min_relative="f8",
    vote="u1",
    up="?",
    down="?",
)
JUDGED = record(
    expected="f8", lower="f8", upper="f8", score="f8", incident="i8", votes="u4", anomaly="?", change="u1", kind="u1"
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
    bands: Values,
    judged: Records,
) -> None:
    ballots = np.zeros(scores.shape[1])
    for i in range(len(rows)):
        row, point = rows[i], judged[i]
        point.incident = NO_INCIDENT
        if admitted[i].status != Status.SCORED:
            point.expected = point.lower = point.upper = np.nan
            continue
        rule, cast, fact, stuck, strongest, lasting = terms[row], 0, 0.0, False, 0.0, False
        nearness = expected[i].residual / expected[i].noisiness / bands[i, int(expected[i].residual < 0)]
        lone = not (
            nearness * cautions[row].nearness > 0 and min(abs(nearness), abs(cautions[row].nearness)) > SUSTAINED
        )
        cautions[row].nearness = nearness
        caution = 1 + CAUTION_STEP * max(0.0, cautions[row].debt - FREE_DEBT)
        for number in range(counts[row]):
            seat, ballot = seats[row, number], abs(scores[i, number])
            if seat.kernel == Kernel.FACT:
                fact, stuck = max(fact, ballot), stuck or (ballot > 0 and seat.first == View.STUCK)
            else:
                ballot *= (seat.weight if rule.vote == WEIGHTED else 1.0) / (caution if lone else 1.0)
                ballots[cast], cast = ballot, cast + 1
                if ballot > strongest:
                    strongest, lasting = ballot, seat.lasting
            point.votes |= int(ballot >= 1) << number
        point.expected = expected[i].trend + expected[i].seasonal
        score = _count(rule, ballots, cast)
        if expected[i].resolution and score:
            size = max(abs(admitted[i].value - point.expected), expected[i].resolution)
            score = size / (size / score + RESOLUTION_SHARE * expected[i].resolution)
        _keep_budget(cautions[row], score, lone, admitted[i].step / rule.budget)
        point.score = max(fact, score)
        width = expected[i].unit * expected[i].noisiness * caution
        _conclude(point, rule, admitted[i].value, bands[i, 0] * width, bands[i, 1] * width, stuck, lasting)


@step
def _keep_budget(caution: Record, score: float, lone: bool, budget_used: float) -> None:
    """Raise the bar of a series that keeps just clearing it, as noise does and incidents seldom do."""
    caution.debt = max(0.0, caution.debt - NARROW_ALLOWANCE * budget_used)
    caution.peak, caution.below = max(caution.peak, score), 0 if score >= 1 else caution.below + 1
    caution.peak = NARROW_SCORE if not lone and caution.peak >= 1 else caution.peak
    if caution.below == EXCURSION_POINTS:
        caution.debt += 1 <= caution.peak < NARROW_SCORE
        caution.peak = 0.0


@step
def _count(rule: Record, ballots: Values, cast: int) -> float:
    first = second = third = total = 0.0
    for number in range(cast):
        ballot = ballots[number]
        first, second, third = max(first, ballot), max(second, min(first, ballot)), max(third, min(second, ballot))
        total += ballot
    if rule.vote == MAX or not cast:
        return first
    if rule.vote == WEIGHTED:
        return (first + SECOND_SAY * second + THIRD_SAY * third) / (
            1 + SECOND_SAY * (cast > 1) + THIRD_SAY * (cast > 2)
        )
    return total / cast if rule.vote == MEAN else _deciding(ballots, cast, rule.share)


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


@step
def _conclude(
    point: Record, rule: Record, value: float, above: float, below: float, stuck: bool, lasting: bool
) -> None:
    """Apply the rule, name the kind, and draw the band."""
    deviation = value - point.expected
    size, width = abs(deviation), above if deviation > 0 else below
    plain = size >= PLAIN_DEVIATION * width
    least = max(rule.min_absolute, rule.min_relative * abs(point.expected))
    watched = (rule.up and rule.down) or (plain and (rule.up if deviation > 0 else rule.down))
    if size < least or not watched:
        point.score = min(point.score, OVERRULED)
    point.anomaly = point.score >= 1
    if point.anomaly:
        sudden = Kind.SPIKE.value if deviation > 0 else Kind.DIP.value
        gradual = Kind.SHIFT.value if lasting else Kind.PATTERN.value
        point.kind = Kind.STUCK.value if stuck else sudden if plain else gradual

    # The band is drawn for a lone point, while the vote also knows the points before it. Where the two disagree, the
    # band moves to where the vote would have tipped.
    if (size > width and not point.anomaly) or (size <= width and plain and point.anomaly):
        width = size / min(max(point.score, 0.5), 1e6) * (0.999 if point.anomaly else 1.0)
    point.upper = point.expected + max(least, width if deviation > 0 else above)
    point.lower = point.expected - max(least, below if deviation > 0 else width)
