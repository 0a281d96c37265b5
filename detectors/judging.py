"""The last stage: calibration, the vote and incidents."""

import numpy as np
from numpy.typing import NDArray

from detectors.compiled import Records, kernel, record
from detectors.points import Rows, Times, Values
from detectors.verdicts import NO_INCIDENT, Change, Kind, Status

WARM_UP = 32
VOTES = ("weighted", "share", "mean", "max")
TERMS = record(
    budget="f8", threshold="f8", share="f8", min_absolute="f8", min_relative="f8", vote="u1", up="?", down="?"
)
TAIL = record(bar=("f8", 2))
EXPERIENCE = record(points="i8")
INCIDENT = record(opened="i8", peak="f8", calm="i4", kind="u1")
JUDGED = record(
    expected="f8", lower="f8", upper="f8", score="f8", incident="i8", votes="u4", anomaly="?", change="u1", kind="u1"
)


@kernel
def judge(
    terms: Records,
    seats: Records,
    counts: NDArray[np.uint8],
    tails: Records,
    experiences: Records,
    incidents: Records,
    rows: Rows,
    times: Times,
    admitted: Records,
    observed: Records,
    distances: Values,
    judged: Records,
) -> None:
    for i in range(len(rows)):
        row, out = rows[i], judged[i]
        incident, experience = incidents[row], experiences[row]
        out.expected = out.lower = out.upper = np.nan
        out.incident = NO_INCIDENT
        if admitted[i].status != Status.SCORED:
            continue
        experience.points += 1
        score = 0.0
        for number in range(counts[row]):
            side, size = int(distances[i, number] < 0), abs(distances[i, number])
            bar = tails[row, number].bar[side]
            distances[i, number] = min(size / (1.6 * bar + 1e-12), 1000.0) / terms[row].threshold
            tails[row, number].bar[side] = max(bar * 0.9998, size if experience.points < 200 else min(size, 1.2 * bar))
            if experience.points > WARM_UP:
                score = max(score, distances[i, number])
                out.votes |= int(distances[i, number] >= 1) << number
        if experience.points <= WARM_UP:
            admitted[i].status = Status.WARMING.value
            continue
        deviation = admitted[i].value - observed[i].expected
        out.score, out.anomaly, out.expected = score, score >= 1, observed[i].expected
        out.lower, out.upper = (
            out.expected - abs(deviation) / (score + 1e-9),
            out.expected + abs(deviation) / (score + 1e-9),
        )
        if out.anomaly:
            incident.calm = 0
            if incident.opened == NO_INCIDENT:
                incident.opened, incident.kind = times[i], Kind.SPIKE.value if deviation > 0 else Kind.DIP.value
                out.change = Change.OPENED.value
        if incident.opened != NO_INCIDENT:
            out.incident, out.kind = incident.opened, incident.kind
            incident.calm += 1
            if incident.calm > 10:
                out.change, incident.opened = Change.RESOLVED.value, NO_INCIDENT
