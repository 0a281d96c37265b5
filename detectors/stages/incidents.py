"""Stage 7: anomalous points become incidents, so that a person is told once, and again only if it gets worse."""

import numpy as np

from detectors.core.durations import HOUR
from detectors.core.points import Rows, Times
from detectors.core.records import Record, Records, record, starting_at
from detectors.core.verdicts import NO_INCIDENT, Change, Kind, Reason, Remark, Status
from detectors.jit import inline, kernel
from detectors.prefetch import ahead, prefetch_one
from detectors.stages.baseline.level import LASTING_POINTS
from detectors.stages.decision.feedback import ECHO, heed_feedback
from detectors.stages.preprocess.flatline import Motion
from detectors.stages.views import SEASONAL_SPREADS

CALM_SCORE = 0.5  # a point below this counts towards the end of an incident
CALM_POINTS = 12.0  # calm points that end one, at a five-minute step
CALM_POWER = 0.35  # of the span scale
UNEASY_SHARE = 0.1  # a point that is neither calm nor anomalous counts this much, so that every incident ends
ESCALATION = 3.5  # times the worst score so far
ONSET_POINTS = 3  # just after an alert, a rising score does not escalate
SETTLING_CALM = 12 * HOUR  # after a shift of a seasonal series, as its seasons may have changed in size too
RELAPSE = 2.0  # times the recent scores: a point that breaks a lull this suddenly is told, though the incident is open
RECENT_SPAN = 8.0  # points, of those scores
FAR_SPREADS = 3.0  # a series that has calmed down this far from where it was has not recovered
DISTANCE_SPAN = 6.0  # points over which that distance is averaged
LASTING_SHARE = 0.5  # of a rising series' first jump or fall that must be made up for it to have recovered

INCIDENT = record(
    opened=starting_at(NO_INCIDENT, "i8"),
    worst="f8",
    calm="f8",
    since_alert="i8",
    lull="i8",  # points since the last anomalous one
    recent="f8",  # the last few scores, each taken as 1 at most
    lean="i8",  # high anomalies less low ones
    level="f8",  # when it opened
    tolerance=starting_at(np.inf, "f8"),  # the distance from that level which still counts as recovered
    distance="f8",
    echo=ECHO,
    kind="u1",
)


@kernel
def track_incidents(
    params: Records,
    incidents: Records,
    rows: Rows,
    times: Times,
    preprocessed: Records,
    expected: Records,
    advice: Records,
    decisions: Records,
) -> None:
    """`advice` is empty if there is no feedback."""
    for i in range(len(rows)):
        prefetch_one(incidents, rows[ahead(rows, i, 4)])
        incident, sample, forecast, point = incidents[rows[i]], preprocessed[i], expected[i], decisions[i]
        muted = sample.status == Status.MUTED
        point.remarks |= Remark.MUTED.value * muted + Remark.HOLIDAY.value * forecast.holiday
        if len(advice) and sample.status == Status.SCORED:
            muted = heed_feedback(point, advice[i], params[rows[i]], sample.reported, incident.opened, incident.echo)
        if muted and incident.opened != NO_INCIDENT:
            point.incident, point.kind = incident.opened, incident.kind
            _resolve(incident, point, Reason.MUTED.value)
        if sample.status > Status.WARMING or (incident.opened == NO_INCIDENT and not point.anomaly):
            continue
        if incident.opened == NO_INCIDENT:
            incident.opened, incident.lean = times[i], 0
            _note_level(incident, sample, forecast)
            _alert(incident, point, Change.OPENED.value)
        elif point.anomaly:
            _worsen(incident, point, incident.lull > params[rows[i]].patience * _calm_points(forecast))
        elif forecast.run < LASTING_POINTS:  # a shift is not over until its level is accepted
            incident.calm += 1 if point.score < CALM_SCORE else UNEASY_SHARE
        incident.since_alert += 1
        incident.lull = 0 if point.anomaly else incident.lull + 1
        incident.recent += (min(point.score, 1.0) - incident.recent) / min(incident.since_alert, RECENT_SPAN)
        incident.lean += int(point.kind == Kind.SPIKE) - int(point.kind == Kind.DIP)
        if abs(incident.lean) >= LASTING_POINTS and incident.kind != Kind.STUCK:
            incident.kind = Kind.SHIFT.value
        point.incident, point.kind = incident.opened, point.kind or incident.kind
        point.remarks |= Remark.IN_INCIDENT.value + Remark.ANOMALY.value * point.anomaly
        if sample.status == Status.SCORED:
            _follow_level(incident, sample, forecast)
        if incident.calm > params[rows[i]].patience * max(_calm_points(forecast), _settling_points(sample, forecast)):
            moved = abs(incident.distance) > incident.tolerance or sample.motion != Motion.MOVING
            _resolve(incident, point, Reason.NEW_NORMAL.value if moved else Reason.RECOVERED.value)


@inline
def _resolve(incident: Record, point: Record, reason: int) -> None:
    incident.opened, point.change, point.reason = NO_INCIDENT, Change.RESOLVED.value, reason


@inline
def _calm_points(forecast: Record) -> float:
    return CALM_POINTS * forecast.span_scale**CALM_POWER


@inline
def _settling_points(sample: Record, forecast: Record) -> float:
    seasonal = forecast.anchor_spread > SEASONAL_SPREADS * forecast.spread
    return SETTLING_CALM / sample.step if forecast.settling and seasonal else 0.0


@inline
def _note_level(incident: Record, sample: Record, forecast: Record) -> None:
    noise = max(FAR_SPREADS * forecast.spread * forecast.unit, forecast.resolution)
    jump = LASTING_SHARE * abs(sample.value - forecast.trend - forecast.seasonal)
    incident.level, incident.distance, incident.tolerance = forecast.trend, 0.0, jump if sample.rising else noise


@inline
def _follow_level(incident: Record, sample: Record, forecast: Record) -> None:
    """How far the series is from where it was. For a rising one, that is all that it has gained or lost since."""
    distance = sample.value - forecast.seasonal - incident.level
    if sample.rising:
        incident.distance += distance
    elif incident.calm:
        incident.distance += (abs(distance) - incident.distance) / min(1 + incident.calm, DISTANCE_SPAN)
    else:
        incident.distance = 0.0


@inline
def _worsen(incident: Record, point: Record, after_lull: bool) -> None:
    incident.calm = 0
    stopped = point.kind == Kind.STUCK and incident.kind != Kind.STUCK
    relapsed = after_lull and point.score > RELAPSE * incident.recent
    if stopped or relapsed or (incident.since_alert > ONSET_POINTS and point.score > ESCALATION * incident.worst):
        _alert(incident, point, Change.ESCALATED.value)
    elif incident.since_alert <= ONSET_POINTS:
        incident.worst = max(incident.worst, point.score)


@inline
def _alert(incident: Record, point: Record, change: int) -> None:
    point.change, point.remarks = change, point.remarks | Remark.ALERT.value
    incident.worst, incident.kind, incident.calm, incident.since_alert = point.score, point.kind, 0.0, 0
