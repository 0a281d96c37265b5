"""Aligning the series of a relation into rounds, a vector for each step, and judging each round.

A round takes each input's first point within half a step of a multiple of the step. It is judged as soon as it is
whole, or else when the next begins, with each missing input taken to be what the others imply.
"""

import numpy as np

from detectors.core.points import NEVER, Rows, Times, Values
from detectors.core.records import Record, Records, record, starting_at
from detectors.core.rules import RELATION_MEMBERS
from detectors.groups.model import MAX_INPUTS
from detectors.groups.relation.distances import distance_of
from detectors.jit import Numbers, inline, inline_and_callable, kernel

MAX_MEMBERS = len(RELATION_MEMBERS)
FARTHEST = 1000.0  # units: a value beyond says no more, and could overflow
IMPUTING_PASSES = 8
BEHIND = 100  # rounds: a point so much earlier shows that the clock was wrong, and starts a round of its own

BLAME = record(key="u8", against="u8", value="f8", expected="f8", rate="?")
"""The input that is furthest from what the others imply, and the other that says most about it."""
PROGRESS = record(
    number=starting_at(NEVER, "i8"),  # of the round that is being gathered
    values=("f8", MAX_INPUTS),
    present="u4",  # a bit for each input
    rates="u4",
    judged="?",
    blame=BLAME,  # in the latest broken round that the pools have had
)
RELATION = record(
    progress=PROGRESS,
    key="u8",  # of its row in the fleet
    step="i8",
    width="i8",
    keys=("u8", MAX_INPUTS),
    centres=("f8", MAX_INPUTS),
    units=("f8", MAX_INPUTS),
    precision="i8",  # where it starts in the pool of numbers
    members="i8",
    bounds=("i8", MAX_MEMBERS + 1),  # of each member's numbers
    distance=("u1", MAX_MEMBERS),
    usual=("f8", MAX_MEMBERS),
    threshold=("f8", MAX_MEMBERS),
)
INPUT = record(relation=starting_at(-1, "i4"), slot="i4")
ROUND = record(
    relation="i4", time="i8", vector=("f4", MAX_INPUTS), distances=("f8", MAX_MEMBERS), score="f8", blame=BLAME
)


@inline_and_callable
def round_number(times: Times, step: int) -> Times:
    return (times + step // 2) // step


@kernel
def judge_rounds(
    evidence: Records, rows: Rows, inputs: Records, relations: Records, numbers: Numbers, rounds: Records
) -> int:
    """Fill in the rounds that this evidence ends, and return their count."""
    count, vector = 0, np.zeros(MAX_INPUTS)
    for i in range(len(rows)):
        point, place = evidence[i], inputs[rows[i]]
        if place.relation < 0 or np.isnan(point.residual):
            continue
        relation = relations[place.relation]
        progress, number, bit = relation.progress, round_number(point.time, relation.step), 1 << place.slot
        if not progress.number - BEHIND <= number <= progress.number:
            if not progress.judged and 2 * _bits(progress.present) > relation.width:
                count = _judge(relations, place.relation, point.time, numbers, vector, rounds, count)
            progress.number, progress.present, progress.judged = number, 0, False
        if number == progress.number and not progress.present & bit:
            progress.values[place.slot], progress.present = point.value, progress.present | bit
            progress.rates = progress.rates & ~bit | bit * point.rate
            if progress.present == (1 << relation.width) - 1:
                count = _judge(relations, place.relation, point.time, numbers, vector, rounds, count)
    return count


@inline
def _bits(flags: int) -> int:
    count = 0
    for bit in range(MAX_INPUTS):
        count += flags >> bit & 1
    return count


@inline
def _judge(
    relations: Records, number: int, time: int, numbers: Numbers, scratch: Values, rounds: Records, count: int
) -> int:
    """Add the relation's round to the rounds, and return their new count."""
    relation, result = relations[number], rounds[count]
    width, progress, vector = relation.width, relation.progress, scratch[: relation.width]
    progress.judged, result.relation, result.time = True, number, time
    precision = numbers[relation.precision : relation.precision + width * width]
    for slot in range(width):
        distance = (progress.values[slot] - relation.centres[slot]) / relation.units[slot]
        vector[slot] = min(max(distance, -FARTHEST), FARTHEST) if progress.present >> slot & 1 else 0.0
    for _ in range(0 if progress.present == (1 << width) - 1 else IMPUTING_PASSES):
        for slot in range(width):
            vector[slot] -= 0.0 if progress.present >> slot & 1 else _error(precision, vector, slot)
    for member in range(relation.members):
        own = numbers[relation.bounds[member] : relation.bounds[member + 1]]
        result.distances[member] = distance_of(relation.distance[member], own, vector)
    culprit, worst = 0, -1.0
    for slot in range(width):
        result.vector[slot], weight = vector[slot], np.sqrt(precision[slot * width + slot])
        size = abs(_error(precision, vector, slot)) * weight * (progress.present >> slot & 1)
        culprit, worst = (slot, size) if size > worst else (culprit, worst)
    weights, error = precision[culprit * width : (culprit + 1) * width], _error(precision, vector, culprit)
    _blame(relation, weights, culprit, error, result.blame)
    return count + 1


@inline
def _error(precision: Numbers, vector: Values, slot: int) -> float:
    """How far an input is from its mean given all the others."""
    start, product = slot * len(vector), 0.0
    for other in range(len(vector)):
        product += precision[start + other] * vector[other]
    return product / precision[start + slot]


@inline
def _blame(relation: Record, weights: Numbers, culprit: int, error: float, blame: Record) -> None:
    partner = int(culprit == 0)
    for other in range(relation.width):
        partner = other if other != culprit and abs(weights[other]) > abs(weights[partner]) else partner
    blame.key, blame.against, blame.value = (
        relation.keys[culprit],
        relation.keys[partner],
        relation.progress.values[culprit],
    )
    blame.expected, blame.rate = blame.value - error * relation.units[culprit], relation.progress.rates >> culprit & 1
