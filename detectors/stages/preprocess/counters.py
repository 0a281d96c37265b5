"""Telling counters, rising series and gauges apart, and taking the rate of the first two.

A declared type wins, then a conventional name, and then a reset or a wrap that was seen. A series that only rises, with
none of that evidence, is judged by its rate like a counter, but is reported in its own units and alerts when it falls.
"""

import re
from enum import IntEnum

import numpy as np

from detectors.core.durations import SECOND
from detectors.core.points import Declared
from detectors.core.records import Record
from detectors.core.verdicts import Status
from detectors.jit import inline, inline_and_callable

LEAST_RISES = 12  # with no fall between them, after which a series is taken to be rising
RISE_SPAN = 8  # rises, over which the usual one is averaged
RESET_SHARE = 0.5  # a counter that restarts falls below this share of its last value
RESET_RISES = 3.0  # and to no more than this many usual rises
WRAP_RISES = 2.0  # usual rises: a counter that would have risen by more to wrap was reset
MOST_FALLS = 2.0  # recent ones. A series with more is a gauge, whatever its name
FALL_POINTS = 2000  # after which a fall is no longer recent
RESET_POINTS = 16  # the same for a fall that may have been a reset, as a process can restart again and again

_COUNTER_NAME = re.compile(r"[._](total|count|sum|bucket)$|octets", re.IGNORECASE)
_GAUGE_NAME = re.compile(
    r"[._](bytes|seconds|ratio|percent|celsius|meters|grams|volts|amperes|watts|hertz)$", re.IGNORECASE
)


class Type(IntEnum):
    UNDECIDED = 0  # scored as a gauge
    LIKELY_COUNTER = 1  # by its name, its resets or its model
    GAUGE = 2
    COUNTER = 3  # as declared
    RISING = 4


DECLARED = {"gauge": Type.GAUGE, "counter": Type.COUNTER}
"""By the `type` of a rule."""


def type_by_name(series: str) -> Declared:
    """What the conventions of Prometheus and SNMP say.

    >>> [type_by_name(name).name for name in ('sent_bytes_total{a="b"}', "ifInOctets", "rss_bytes", "rows")]
    ['COUNTER', 'COUNTER', 'GAUGE', 'NOTHING']
    """
    metric = series.partition("{")[0]
    if _COUNTER_NAME.search(metric):
        return Declared.COUNTER
    return Declared.GAUGE if _GAUGE_NAME.search(metric) else Declared.NOTHING


def fits_declared_type(kind: int, pinned: bool, declared: str) -> bool:
    """Whether the state of a series with no model was learned under this `type` of its rule."""
    return kind == DECLARED[declared] if declared in DECLARED else not pinned


@inline_and_callable
def is_counter(kind: int) -> bool:
    return kind in (Type.COUNTER.value, Type.LIKELY_COUNTER.value)


@inline
def take_value(timeline: Record, point: Record, value: float, declared: int, named: int) -> None:
    """Give the point the value to score: as it came for a gauge, and otherwise its rate per second."""
    last, had_rate = timeline.last_value, _has_rate(timeline.type)
    rise = value - last if point.gap else 0.0
    wrapped = _rise_over_wrap(last, value, timeline.usual_rise) if rise < 0 else 0.0
    far_fall = rise < 0 and 0 <= value < RESET_SHARE * last
    near_zero = rise < 0 and 0 <= value <= RESET_RISES * timeline.usual_rise
    _count_moves(timeline, value, wrapped or rise, far_fall)
    timeline.declared = declared or timeline.declared
    timeline.type = _infer_type(timeline, value, named, wrapped > 0, far_fall and near_zero)
    timeline.last_value = value

    point.value = point.reported = value
    point.restart, point.rate = _has_rate(timeline.type) != had_rate, is_counter(timeline.type)
    point.quantum = value == np.floor(value)
    if _has_rate(timeline.type):
        reset = point.rate and not wrapped and (far_fall or near_zero or (rise < 0 and timeline.type == Type.COUNTER))
        if point.gap and not reset:
            point.value = (wrapped if wrapped and point.rate else rise) / point.gap * SECOND
            point.quantum *= SECOND / point.gap
        else:
            point.value, point.status = np.nan, Status.WARMING.value
        if point.rate:
            point.reported = point.value
        else:
            point.rising, point.previous = True, last


@inline
def pass_value(timeline: Record, point: Record, value: float) -> None:
    """For a point that teaches nothing. The next rate starts from it, so that it holds nothing of a mute."""
    rise, timeline.last_value, point.rate = value - timeline.last_value, value, is_counter(timeline.type)
    if point.rate:
        point.reported = rise / point.gap * SECOND if point.gap and rise >= 0 else np.nan


@inline
def _count_moves(timeline: Record, value: float, rise: float, far_fall: bool) -> None:
    if rise < 0:
        timeline.resets += far_fall
        timeline.falls += not far_fall or timeline.type == Type.RISING
        timeline.rises = 0
        return
    if rise:
        timeline.rises = min(timeline.rises + 1, LEAST_RISES)
        timeline.usual_rise += (rise - timeline.usual_rise) / (RISE_SPAN if timeline.usual_rise else 1)
    timeline.falls = max(0.0, timeline.falls - 1 / FALL_POINTS)
    timeline.resets = max(0.0, timeline.resets - (value > 0) / RESET_POINTS)


@inline
def _infer_type(timeline: Record, value: float, named: int, wrapped: bool, reset: bool) -> int:
    """A rule or a model pins whether the series is scored by its rate. What that rate is called can still change."""
    kind, said = timeline.type, timeline.declared or named
    if timeline.pinned and kind != Type.RISING and kind != Type.LIKELY_COUNTER:
        return kind
    if timeline.declared == Declared.COUNTER:
        return Type.COUNTER.value
    if timeline.pinned:
        counts = (wrapped and said != Declared.GAUGE) or (is_counter(kind) and timeline.declared != Declared.GAUGE)
        return Type.LIKELY_COUNTER.value if counts else Type.RISING.value
    if kind == Type.GAUGE or max(timeline.falls, timeline.resets) > MOST_FALLS:
        return Type.GAUGE.value
    if said == Declared.GAUGE:
        kind = Type.RISING.value if is_counter(kind) else kind
    elif (said == Declared.COUNTER and value >= 0) or wrapped or (reset and kind == Type.RISING):
        kind = Type.LIKELY_COUNTER.value
    return Type.RISING.value if kind == Type.UNDECIDED and timeline.rises >= LEAST_RISES else kind


@inline
def _rise_over_wrap(last: float, value: float, usual_rise: float) -> float:
    """What a counter of 32 or 64 bits rose by if this fall is a wrap, and otherwise 0."""
    limit = 2.0**32 if last < 2.0**32 else 2.0**64
    rise = limit - last + value
    return rise if value >= 0 and last >= limit / 2 and 0 < rise <= WRAP_RISES * usual_rise else 0.0


@inline
def _has_rate(kind: int) -> bool:
    return kind == Type.RISING or is_counter(kind)
