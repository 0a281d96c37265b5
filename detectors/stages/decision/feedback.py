"""Letting feedback overrule the vote. The band moves so that it agrees."""

from detectors.core.points import NEVER
from detectors.core.records import Record, record
from detectors.core.verdicts import NO_INCIDENT, Kind, Remark
from detectors.jit import inline
from detectors.stages.decision.classify import OVERRULED

ECHO_POINTS, ECHO_SHARE = 8, 0.5  # after an excused point, the way back is excused too, up to this share of its size

ECHO = record(points="i8", size="f8")


@inline
def heed_feedback(point: Record, advice: Record, params: Record, value: float, opened: int, echo: Record) -> bool:
    """Say whether the open incident is one that was called false. Any other stays loud, and so does a rule's limit."""
    size, judged = abs(value - point.expected), NO_INCIDENT != opened <= advice.judged_until
    alike, echo.points = advice.judged_until != NEVER, max(echo.points - 1, -1)
    echoing = echo.points >= 0 and point.anomaly and size <= ECHO_SHARE * echo.size and point.kind != Kind.STUCK
    if advice.insisted and not point.remarks & Remark.OVERRULED.value:
        _insist(point, value)
    elif (alike or echoing) and (judged or opened == NO_INCIDENT) and params.below <= value <= params.above:
        if alike:
            echo.size, echo.points = max(size, echo.size * (echo.points >= 0)), ECHO_POINTS
        _excuse(point, value)
        return judged
    return False


@inline
def _insist(point: Record, value: float) -> None:
    point.remarks |= Remark.INSISTED.value
    if not point.anomaly:
        point.score, point.anomaly, edge = 1.0, True, point.expected + OVERRULED * (value - point.expected)
        if value > point.expected:
            point.kind, point.upper = Kind.SPIKE.value, edge
        else:
            point.kind, point.lower = Kind.DIP.value, edge


@inline
def _excuse(point: Record, value: float) -> None:
    point.remarks |= Remark.EXCUSED.value
    point.score, point.anomaly, point.kind = min(point.score, OVERRULED), False, Kind.NONE.value
    point.upper, point.lower = max(point.upper, value), min(point.lower, value)
