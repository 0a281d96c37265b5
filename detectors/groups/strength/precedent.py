"""A precedent: the highest that a measure has lately been in normal running. Evidence is a ratio to one.

It is learned a block of points at a time, so that the onset of trouble is not its own precedent. A block that paged
teaches nothing, so an outage is as loud the fifth time as the first.
"""

import numpy as np

from detectors.core.durations import DAY
from detectors.core.records import Record, record
from detectors.jit import inline

BLOCK = 20  # points
LONGEST_BLOCK = 60  # points, for which a block stays open while trouble is building
YOUNG_POINTS = 200  # up to which all that does not page is a precedent
LEAST_MEMORY = 100.0  # points, however slow the series
GROWTH, PAGED_GROWTH = 2.0, 1.1  # the most by which one block raises a precedent

PRECEDENT = record(level="f4", block="f4")


@inline
def observe(precedent: Record, measure: float) -> None:
    precedent.block = max(precedent.block, measure)


@inline
def is_block_over(points: float, stirring: bool) -> bool:
    return points >= (LONGEST_BLOCK if stirring else BLOCK)


@inline
def growth_allowed(age: float, paged: bool, stirring: bool) -> float:
    """Of trouble that paged, only what outlasts a block is learned. The age is in points."""
    if paged:
        return PAGED_GROWTH if stirring else 0.0
    return np.inf if age < YOUNG_POINTS else GROWTH


@inline
def memory(step: float, days: float) -> float:
    """In points."""
    return max(days * DAY / step, LEAST_MEMORY)


@inline
def fading(points: float, age: float, step: float, days: float) -> float:
    """The share of a precedent that outlasts a block, with a memory of so many days."""
    return np.exp(-points / min(memory(step, days), 2 * age + BLOCK))


@inline
def close_block(precedent: Record, kept: float, growth: float, least: float) -> None:
    """`least` is where growth starts from, for a precedent that is near zero."""
    reached = precedent.block if growth == np.inf else min(precedent.block, growth * max(precedent.level, least))
    precedent.level, precedent.block = max(kept * precedent.level, reached), 0.0
