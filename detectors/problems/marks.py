"""Measuring the episode that feedback is about."""

import numpy as np

from detectors.answers.given import Mark, Shape
from detectors.answers.lessons import NEARLY
from detectors.core.durations import SECOND
from detectors.core.records import Records, take
from detectors.core.verdicts import Kind, Remark
from detectors.problems.events import TopSeries

# With a lower score a point is within the noise, and points like it would alert all day.
NOTICEABLE, LONE_NOTICEABLE = 0.4, 0.6
LONE_POINTS, DENSE = 3, 0.25  # fewer points are lone ones, and so are those that fill less of their stretch
ECHO = 0.2  # share of the episode's size: a smaller miss is the series coming back, which scores high for its change


def marks_of_evidence(series: str, evidence: Records) -> list[Mark]:
    """From the series' points during the episode. If none was an anomaly, from those that came nearest."""
    chosen, scores = evidence["remarks"] & Remark.ANOMALY > 0, evidence["score"]
    if not chosen.any():
        chosen = scores >= max(NOTICEABLE, NEARLY * scores.max(initial=0))
        near = np.flatnonzero(chosen)
        if len(near) < LONE_POINTS or len(near) < DENSE * np.ptp(near):
            chosen &= scores >= LONE_NOTICEABLE
    points = take(evidence, chosen & np.isfinite(evidence["residual"]))
    least = ECHO * np.abs(points["residual"]).max(initial=0)
    stuck, marks = points["kind"] == Kind.STUCK, []
    shapes: dict[Shape, Records] = {
        "high": take(points, ~stuck & (points["residual"] > least)),
        "low": take(points, ~stuck & (points["residual"] < -least)),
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
