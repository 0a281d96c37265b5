"""Measuring the episode that feedback is about."""

import numpy as np

from detectors.answers.given import Mark, Shape
from detectors.core.durations import SECOND
from detectors.core.records import Records, take
from detectors.core.verdicts import Kind, Remark
from detectors.problems.events import TopSeries

NOTICEABLE = 0.4  # a point with a lower score is within the noise, and points like it would alert all day


def marks_of_evidence(series: str, evidence: Records) -> list[Mark]:
    """From the series' points during the episode. If none was an anomaly, from those that came nearest."""
    anomalous = evidence["remarks"] & Remark.ANOMALY > 0
    if not anomalous.any():
        anomalous = evidence["score"] >= max(NOTICEABLE, evidence["score"].max(initial=0) * 0.8)
    points = take(evidence, anomalous & np.isfinite(evidence["residual"]))
    stuck, marks = points["kind"] == Kind.STUCK, []
    shapes: dict[Shape, Records] = {
        "high": take(points, ~stuck & (points["residual"] > 0)),
        "low": take(points, ~stuck & (points["residual"] < 0)),
        "stuck": take(points, stuck),
    }
    for shape, own in shapes.items():
        if len(own):
            size = own["value"][0] if shape == "stuck" else np.abs(own["residual"]).max()
            marks.append(
                Mark(series, shape, float(size), float(own["score"].max()), float(np.ptp(own["time"]) / SECOND))
            )
    return marks or [Mark(series, "plain")]


def mark_of_point(worst: TopSeries, length: int) -> Mark:
    """From the worst point that is known of an episode, and its length."""
    if worst.kind == "silent":
        return Mark(worst.series, "silent", seconds=length / SECOND)
    if worst.value is None or worst.expected is None:
        return Mark(worst.series, "plain")
    if worst.kind == "stuck":
        return Mark(worst.series, "stuck", worst.value, worst.score, length / SECOND)
    deviation = worst.value - worst.expected
    shape: Shape = "relation" if worst.kind == "relation" else "high" if deviation > 0 else "low"
    return Mark(worst.series, shape, abs(deviation), worst.score, length / SECOND)
