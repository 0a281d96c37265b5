"""Throughput and latency, as the worker's own metrics tell them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client.samples import Sample

from detectors.core.durations import SECOND


@dataclass(frozen=True)
class Vitals:
    points: int = 0
    seconds: float = 0
    latency_bounds: Sequence[float] = ()
    latency_counts: Sequence[float] = ()
    """How many points took no more seconds than each bound."""
    weighed: int = 0
    """The points that the correlator has had."""

    @classmethod
    def of(cls, samples: list[Sample], seconds: float) -> "Vitals":
        points = sum(sample.value for sample in samples if sample.name == "outvote_points_total")
        buckets = [sample for sample in samples if sample.name == "outvote_latency_seconds_bucket"]
        weighed = sum(sample.value for sample in samples if sample.name == "outvote_evidence_total")
        bounds = [float(bucket.labels["le"]) for bucket in buckets]
        return cls(int(points), seconds, bounds, [bucket.value for bucket in buckets], int(weighed))

    def _within(self, share: float) -> str:
        bound = self.latency_bounds[bisect_left(self.latency_counts, share * self.latency_counts[-1])]
        return f"{share:.0%} within {bound * SECOND:,.0f} ms"

    def __str__(self) -> str:
        """
        >>> print(Vitals(1000, 2, [0.05, 0.1, 0.25], [400, 950, 1000]))
        Scored 1,000 points, 500 a second.
        Latency: 50% within 100 ms, 99% within 250 ms.
        """
        if not self.points:
            return "No point has been scored yet."
        latency = f"{self._within(0.5)}, {self._within(0.99)}"
        return f"Scored {self.points:,} points, {self.points / self.seconds:,.0f} a second.\nLatency: {latency}."
