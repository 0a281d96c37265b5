"""Letting feedback overrule the vote. The band moves so that it agrees."""

from detectors.core.points import NEVER
from detectors.core.records import Record
from detectors.core.verdicts import NO_INCIDENT, Kind, Remark
from detectors.jit import inline
from detectors.stages.decision.classify import OVERRULED


@inline
def heed_feedback(point: Record, advice: Record, params: Record, value: float, opened: int) -> bool:
    """Say whether the open incident is one that was called false. Any other stays loud, and so does a rule's limit."""
    judged = NO_INCIDENT != opened <= advice.judged_until
    if advice.insisted and not point.remarks & Remark.OVERRULED.value:
        point.remarks |= Remark.INSISTED.value
        if not point.anomaly:
            edge = point.expected + OVERRULED * (value - point.expected)
            point.score, point.anomaly = 1.0, True
            if value > point.expected:
                point.kind, point.upper = Kind.SPIKE.value, edge
            else:
                point.kind, point.lower = Kind.DIP.value, edge
    elif advice.judged_until != NEVER and (judged or opened == NO_INCIDENT) and params.below <= value <= params.above:
        point.remarks |= Remark.EXCUSED.value
        point.score, point.anomaly, point.kind = min(point.score, OVERRULED), False, Kind.NONE.value
        point.upper, point.lower = max(point.upper, value), min(point.lower, value)
        return judged
    return False
