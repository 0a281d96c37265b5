"""The demo's faults, and their injection into the generated metrics."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from detectors.core.durations import HOUR, MINUTE
from detectors.core.points import Points, Values
from detectors.core.rules import glob


@dataclass(frozen=True)
class Fault:
    story: str
    series: str  # a glob
    duration: int
    distort: Callable[[Values], Values]
    """From the values that the series would have had to those that it has."""
    pages: bool = False
    """Whether it is to come back as exactly one page, where the others are to come back as incidents."""


@dataclass(frozen=True)
class Planted:
    fault: Fault
    start: int

    @property
    def stop(self) -> int:
        return self.start + self.fault.duration


FAULTS = (
    # Ordinary for the afternoon: only a detector that knows the time of day can see it.
    Fault("Crawler at night", 'requests_per_second{service="search"}', 40 * MINUTE, lambda values: values + 130),
    Fault("Slow payment provider", 'latency_p95_ms{service="checkout"}', 12 * MINUTE, lambda values: values * 3),
    Fault("Balancer drops traffic", 'requests_per_second{service="api"}', 20 * MINUTE, lambda values: values * 0.3),
    Fault("Deploy doubles a cache", 'memory_percent{host="web2"}', 3 * HOUR, lambda values: values + 20),
    Fault("Burst of errors", 'errors_per_minute{service="api"}', 8 * MINUTE, lambda values: values + 45),
    Fault("Frozen metrics agent", 'cpu_percent{host="web3"}', 2 * HOUR, lambda values: np.full_like(values, values[0])),
    Fault("Orders pile up", "order_queue_depth", HOUR, lambda values: values + 8 * np.arange(len(values))),
    Fault("Cart database stalls", "response_ms{*}", 25 * MINUTE, lambda values: values * 6, pages=True),
    # Each of the two series stays within its own range.
    Fault("Pages cost more CPU", 'cpu_percent{host="web1"}', HOUR, lambda values: values * 1.12, pages=True),
)


def plant(points: Points, planted: Iterable[Planted]) -> Points:
    """A copy of `points`, which must be in time order, with the faults in it and their points labelled."""
    values, labels = points.values.copy(), np.zeros(len(points), bool)
    for one in planted:
        matching = np.array([bool(glob(one.fault.series)(name)) for name in points.names])
        hit = matching[points.series] & (points.times >= one.start) & (points.times < one.stop)
        if hit.any():
            values[hit] = one.fault.distort(values[hit])
            labels |= hit
    return replace(points, values=values, labels=labels)
