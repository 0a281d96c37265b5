"""A series' verdicts as columns, which is how a chart takes them."""

import msgspec
import numpy as np

from detectors.core.verdicts import MAX_MEMBERS, Remark
from outvote.console.state.journal import thin
from outvote.oncall.journal import Entries

MOST_POINTS = 3000  # of a chart: three for each pixel


class Chart(msgspec.Struct, frozen=True):
    """A column has an entry for each point shown. Past 3,000 points, each stretch keeps its extremes.

    `time` is in epoch milliseconds. `votes` has a bit for each of `members` that said yes, the first being the lowest.
    """

    series: str
    points: int
    rate: bool
    members: list[str]
    time: list[int]
    value: list[float | None]
    expected: list[float | None]
    lower: list[float | None]
    upper: list[float | None]
    score: list[float]
    votes: list[int]
    anomaly: list[bool]
    in_incident: list[bool]
    muted: list[bool]


def chart_of(series: str, entries: Entries) -> Chart:
    shown = thin(entries, MOST_POINTS)
    evidence, details = shown.evidence, shown.details.points
    expected, (members, votes) = evidence["value"] - evidence["residual"], _votes(shown)
    remarks = (Remark.ANOMALY, Remark.IN_INCIDENT, Remark.MUTED)
    columns = evidence["time"], evidence["value"], expected, expected - details["below"], expected + details["above"]
    return Chart(
        series,
        len(entries),
        bool(evidence["rate"].any()),
        members,
        *(each.tolist() for each in (*columns, np.floor(evidence["score"].astype(float) * 1000) / 1000, votes)),
        *((evidence["remarks"] & each > 0).tolist() for each in remarks),
    )


def _votes(entries: Entries) -> tuple[list[str], np.ndarray]:
    """A change of model may change the ensemble, and with it each member's slot."""
    points, ensembles = entries.details.points, entries.details.ensembles
    used = np.unique(points["ensemble"]).tolist()
    members = list(dict.fromkeys(name for number in used[::-1] for name in ensembles[number]))[:MAX_MEMBERS]
    votes = np.zeros(len(points), np.uint32)
    for number in used:
        own = np.where(points["ensemble"] == number, points["votes"], 0)
        for slot, name in enumerate(ensembles[number]):
            if name in members:
                votes |= (own >> slot & 1) << members.index(name)
    return members, votes
