"""What a rule fixes, whatever was learned: hard limits, and the least duration of an anomaly."""

from detectors.core.records import Record
from detectors.core.verdicts import Kind, Remark
from detectors.jit import inline
from detectors.stages.decision.classify import OVERRULED

BROKEN_OFF = 0.5  # a lower score ends a run of anomalous points, so that one near miss does not


@inline
def apply_limits(point: Record, params: Record, sample: Record, bucket: Record) -> None:
    """For a point that is scored or warming up. A limit is on the value as it is reported."""
    value = sample.reported
    if value > params.above or value < params.below:
        point.score, point.anomaly = max(point.score, 1.0), True
        point.kind = Kind.SPIKE.value if value > params.above else Kind.DIP.value
    point.upper = params.above if point.upper > params.above else point.upper
    point.lower = params.below if point.lower < params.below else point.lower
    if not params.duration:
        return
    bucket.run = bucket.run + sample.gap if bucket.running and point.score >= BROKEN_OFF else 0
    bucket.running = point.anomaly or bucket.run > 0
    if point.anomaly and bucket.run < params.duration:
        point.score, point.anomaly, point.kind = OVERRULED, False, Kind.NONE.value
        point.remarks |= Remark.OVERRULED.value
