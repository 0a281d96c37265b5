"""Classifying a scored point: the rule's filters, then its kind and its band."""

import numpy as np

from detectors.core.records import Record, record
from detectors.core.verdicts import Kind
from detectors.jit import inline

PLAIN_DEVIATION = 0.5  # share of the band's width from which a person would call a point a spike or a dip
PLAIN_SPREADS = 5.0  # or this many of the series' spreads, if that is less
OVERRULED = 0.99  # the most that a point scores when a rule filters it out
SEVERE = 1.5  # times what was extreme in training, at which a point that the vote lets pass still scores 0.75
MOST_WIDENING = 2.0  # of the band, as a multiple of the point's deviation

DECISION = record(
    expected="f8",
    lower="f8",
    upper="f8",
    score="f8",
    vote="f8",
    incident="i8",
    votes="u4",
    anomaly="?",
    change="u1",
    kind="u1",
)


@inline
def classify(
    point: Record, params: Record, value: float, above: float, below: float, hint: int, forecast: Record
) -> None:
    """`above` and `below` are the band's widths, and `hint` the kind that the strongest member suggests."""
    deviation = value - point.expected
    size, width = abs(deviation), above if deviation > 0 else below
    plain = hint == Kind.DIP or size > min(PLAIN_DEVIATION * width, PLAIN_SPREADS * forecast.spread * forecast.unit)
    least = max(params.min_absolute, params.min_relative * abs(point.expected))
    watched = (params.up and params.down) or (plain and (params.up if deviation > 0 else params.down))
    if (size < least or not watched) and hint != Kind.STUCK:  # a stuck series has no deviation to filter by
        point.score = min(point.score, OVERRULED)
    point.anomaly = point.score >= 1
    if point.anomaly:
        sudden = Kind.SPIKE.value if deviation > 0 else Kind.DIP.value
        point.kind = sudden if plain and hint != Kind.STUCK else hint

    # The band is that of an isolated point, while the vote also knows the points before it. Where the two disagree,
    # the band moves to where the vote would have tipped.
    if point.anomaly and plain and size <= width:
        width = size / max(point.score, 1 / OVERRULED)
    elif not point.anomaly and size > width:
        width = size / max(point.score, 1 / MOST_WIDENING)
    # Thresholds adapt, so the vote fades in a long incident. Below 1, points are ranked on the fixed training scale.
    point.vote, point.score = point.score, max(point.score, OVERRULED * np.tanh(forecast.severity / SEVERE))
    point.upper = point.expected + max(least, width if deviation > 0 else above)
    point.lower = point.expected - max(least, below if deviation > 0 else width)
