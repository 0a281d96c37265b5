"""Classifying a scored point: the rule's filters, then its kind and its band."""

from detectors.core.durations import SECOND
from detectors.core.records import Record, record
from detectors.core.verdicts import Kind, Remark
from detectors.jit import inline

PLAIN_DEVIATION = 0.5  # share of the band's width from which a person would call a point a spike or a dip
PLAIN_SPREADS = 5.0  # or this many of the series' spreads, if that is less
OVERRULED = 0.99  # the most that a point scores when a rule filters it out
FLOOR_SHARE = 0.1  # of its lowest value: the band of a series that has never been below zero ends no lower
MOST_WIDENING = 2.0  # of the band, as a multiple of the point's deviation

DECISION = record(
    expected="f8",
    lower="f8",
    upper="f8",
    score="f8",
    incident="i8",
    votes="u4",
    anomaly="?",
    change="u1",
    kind="u1",
    reason="u1",
    remarks="u1",
)


@inline
def classify(
    point: Record, params: Record, sample: Record, above: float, below: float, hint: int, forecast: Record
) -> None:
    """`above` and `below` are the band's widths, and `hint` the kind that the strongest member suggests."""
    deviation = sample.value - point.expected
    size, width = abs(deviation), above if deviation > 0 else below
    plain = hint == Kind.DIP or size > min(PLAIN_DEVIATION * width, PLAIN_SPREADS * forecast.spread * forecast.unit)
    origin, factor = (sample.previous, sample.gap / SECOND) if sample.rising else (0.0, 1.0)
    least = max(params.min_absolute, params.min_relative * abs(origin + factor * point.expected)) / factor
    watched = (params.up and params.down) or (plain and (params.up if deviation > 0 else params.down))
    if (size < least or not watched) and hint != Kind.STUCK:  # a stuck series has no deviation to filter by
        point.remarks |= Remark.OVERRULED.value * (point.score >= 1)
        point.score = min(point.score, OVERRULED)
    point.anomaly = point.score >= 1
    if point.anomaly:
        sudden = Kind.SPIKE.value if deviation > 0 else Kind.DIP.value
        point.kind = sudden if plain and hint != Kind.STUCK and not forecast.leak else hint

    # The band is that of an isolated point, while the vote also knows the points before it. Where the two disagree,
    # the band moves to where the vote would have tipped.
    if point.anomaly and plain and size <= width:
        width = size / max(point.score, 1 / OVERRULED)
    elif not point.anomaly and size > width:
        width = size / max(point.score, 1 / MOST_WIDENING)
    point.upper = point.expected + max(least, width if deviation > 0 else above)
    point.lower = point.expected - max(least, below if deviation > 0 else width)
    if forecast.lowest >= 0 and not (point.anomaly and deviation < 0):
        point.lower = max(point.lower, min(FLOOR_SHARE * forecast.lowest, point.expected))
    elif forecast.lowest >= 0:
        point.lower = max(point.lower, 0.0)


@inline
def report_rising(point: Record, sample: Record) -> None:
    """Turn the rates of a series that is judged by how it grows into its own units."""
    seconds = sample.gap / SECOND
    point.expected = sample.previous + point.expected * seconds
    point.lower, point.upper = sample.previous + point.lower * seconds, sample.previous + point.upper * seconds
