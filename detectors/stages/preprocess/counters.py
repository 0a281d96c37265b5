"""Telling a cumulative counter from a gauge, and taking a counter's rate.

A counter rises often, and falls only when it is reset to near zero. Training applies that to a whole history at once,
and the stream to the points so far.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from detectors.core.durations import HOUR, SECOND
from detectors.core.points import Values
from detectors.core.records import Record
from detectors.core.verdicts import Status
from detectors.jit import inline, inline_and_callable

COUNTER_RISES = 12  # rises after which a series is taken for a counter
RESET_SHARE = 0.5  # a counter that restarts falls below this share of its last value
RESET_SPACING = 16  # rises per reset: a series that falls more often is a gauge
COUNTER_STEP = HOUR  # a series slower than this that only rises is growing, not counting


class Type(IntEnum):
    UNDECIDED = 0  # scored as a gauge
    LIKELY_COUNTER = 1
    GAUGE = 2
    COUNTER = 3


DECLARED = {"gauge": Type.GAUGE, "counter": Type.COUNTER}
"""By the `type` of a rule."""


def fits_declared_type(kind: int, pinned: bool, declared: str) -> bool:
    """Whether the state of a series with no model was learned under this `type` of its rule."""
    return kind == DECLARED[declared] if declared in DECLARED else not pinned


def is_counter(values: Values, step: int) -> bool:
    """Whether a whole history is that of a counter."""
    before, after = values[:-1], values[1:]
    rises, falls = int(np.count_nonzero(after > before)), after < before
    only_resets = values.min() >= 0 and np.all(_is_reset(before[falls], after[falls]))
    return bool(only_resets and _resets_are_rare(rises, int(falls.sum())) and _is_counting(rises, step))


@inline
def take_value(timeline: Record, point: Record, value: float, declared_counter: bool) -> None:
    """Give the point its value: as it came for a gauge, and as a rate per second for a counter."""
    was_counter = timeline.type in (Type.COUNTER.value, Type.LIKELY_COUNTER.value)
    if not timeline.pinned:
        timeline.type = Type.COUNTER.value if declared_counter else _infer_type(timeline, value)
    counter = timeline.type in (Type.COUNTER.value, Type.LIKELY_COUNTER.value)
    point.value, point.restart = value, counter != was_counter
    reset = value < timeline.last_value and (timeline.type == Type.COUNTER or _is_reset(timeline.last_value, value))
    if counter and point.gap and not reset:
        point.value = (value - timeline.last_value) / point.gap * SECOND
    elif counter:  # the first point, or a reset: there is no rate
        point.value, point.status = np.nan, Status.WARMING.value
    timeline.last_value = value


@inline
def _infer_type(timeline: Record, value: float) -> int:
    if timeline.type >= Type.GAUGE or timeline.points == 1:
        return timeline.type
    if value < timeline.last_value:
        reset = _is_reset(timeline.last_value, value) and _resets_are_rare(timeline.rises, 1)
        timeline.rises = 0
        return timeline.type if reset else Type.GAUGE.value
    timeline.rises = min(timeline.rises + (value > timeline.last_value), RESET_SPACING)
    return Type.LIKELY_COUNTER.value if value > 0 and _is_counting(timeline.rises, timeline.step) else timeline.type


@inline_and_callable
def _is_reset(before: Any, after: Any) -> Any:
    """For numbers, or arrays of them."""
    return (after >= 0) & (after < RESET_SHARE * before)


@inline_and_callable
def _resets_are_rare(rises: int, resets: int) -> bool:
    return rises >= RESET_SPACING * resets


@inline_and_callable
def _is_counting(rises: int, step: float) -> bool:
    return rises >= COUNTER_RISES and step <= COUNTER_STEP
