"""Stage 7: anomalous points become incidents, so that a person is told once, and again only if it gets worse."""

from detectors.core.points import Rows, Times
from detectors.core.records import Record, Records, record, starting_at
from detectors.core.verdicts import NO_INCIDENT, Change, Kind, Status
from detectors.jit import inline, kernel

CALM_SCORE = 0.5  # a point below this counts towards the end of an incident
CALM_POINTS = 16.0  # calm points that end one, at a five-minute step
CALM_POWER = 0.35  # of the span scale
UNEASY_SHARE = 0.1  # a point that is neither calm nor anomalous counts this much, so that every incident ends
ESCALATION = 3.5  # times the worst score so far
ONSET_POINTS = 3  # just after an alert, a rising score does not escalate
LASTING_POINTS = 12  # anomalous points in one direction after which a spike or a dip is a shift

INCIDENT = record(
    opened=starting_at(NO_INCIDENT, "i8"),
    worst="f8",
    calm="f8",
    since_alert="i8",
    lean="i8",  # high anomalies less low ones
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
    decisions: Records,
) -> None:
    for i in range(len(rows)):
        incident, point = incidents[rows[i]], decisions[i]
        if preprocessed[i].status > Status.WARMING or (incident.opened == NO_INCIDENT and not point.anomaly):
            continue
        if incident.opened == NO_INCIDENT:
            incident.opened, incident.lean = times[i], 0
            _alert(incident, point, Change.OPENED.value)
        elif point.anomaly:
            _worsen(incident, point)
        elif expected[i].run < LASTING_POINTS:  # a shift is not over until its level is accepted
            incident.calm += 1 if point.vote < CALM_SCORE else UNEASY_SHARE
        incident.since_alert += 1
        incident.lean += int(point.kind == Kind.SPIKE) - int(point.kind == Kind.DIP)
        if abs(incident.lean) >= LASTING_POINTS and incident.kind != Kind.STUCK:
            incident.kind = Kind.SHIFT.value
        point.incident, point.kind = incident.opened, point.kind or incident.kind
        if incident.calm > params[rows[i]].patience * CALM_POINTS * expected[i].span_scale ** CALM_POWER:
            incident.opened, point.change = NO_INCIDENT, Change.RESOLVED.value


@inline
def _worsen(incident: Record, point: Record) -> None:
    incident.calm = 0
    stopped = point.kind == Kind.STUCK and incident.kind != Kind.STUCK
    if stopped or (incident.since_alert > ONSET_POINTS and point.score > ESCALATION * incident.worst):
        _alert(incident, point, Change.ESCALATED.value)
    elif incident.since_alert <= ONSET_POINTS:
        incident.worst = max(incident.worst, point.score)


@inline
def _alert(incident: Record, point: Record, change: int) -> None:
    point.change = change
    incident.worst, incident.kind, incident.calm, incident.since_alert = point.score, point.kind, 0.0, 0
