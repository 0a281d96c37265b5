"""Which metrics are counters and which are gauges, by the types of their families."""

from collections.abc import Container, Iterable

from detectors.core.points import Declared
from stream_app.receive.protocol import FamilyType

_TOTALS = ("_count", "_sum", "_bucket")
_PARTS = {  # the endings that a family's metrics may add to its name
    FamilyType.COUNTER: ("_total",),
    FamilyType.HISTOGRAM: _TOTALS,
    FamilyType.SUMMARY: _TOTALS,
    FamilyType.GAUGE_HISTOGRAM: ("_gcount", "_gsum", "_bucket"),
    FamilyType.INFO: ("_info",),
}
_GAUGES = FamilyType.GAUGE, FamilyType.GAUGE_HISTOGRAM, FamilyType.INFO, FamilyType.STATE_SET, FamilyType.SUMMARY


def declared_by(family_type: int, metric: str) -> Declared:
    """What a metric is within a family of this type.

    >>> [declared_by(FamilyType.SUMMARY, metric).name for metric in ("pause_seconds", "pause_seconds_sum")]
    ['GAUGE', 'COUNTER']
    """
    is_total = family_type in (FamilyType.HISTOGRAM, FamilyType.SUMMARY) and metric.endswith(_TOTALS)
    if is_total or family_type == FamilyType.COUNTER:
        return Declared.COUNTER
    return Declared.GAUGE if family_type in _GAUGES else Declared.NOTHING


class MetricTypes(dict[tuple[str, int], int]):
    """A `Declared`, by a metric and the family type that came with it. Without one, the metadata of 1.0 decides."""

    def __init__(self, metrics: Container[str]) -> None:
        """`metrics` holds those that have had samples."""
        self._metrics, self._told = metrics, dict[str, Declared]()

    def learn(self, families: Iterable[tuple[str, int]]) -> int:
        """Metadata names no target, so a metric on which targets disagree stays undeclared. Count the new metrics."""
        before = len(self._told)
        for family, family_type in families:
            for ending in ("", *_PARTS.get(family_type, ())):  # type: ignore[call-overload]
                metric = family + ending
                if declared := declared_by(family_type, metric):
                    agreed = self._told.setdefault(metric, declared) == declared
                    self._told[metric] = declared if agreed else Declared.NOTHING
        self.clear()
        return len(self._told) - before

    def __missing__(self, key: tuple[str, int]) -> int:
        metric, family_type = key
        declared = declared_by(family_type, metric) or self._told.get(metric, Declared.NOTHING)
        # OpenMetrics names the family of x_total x, so where both metrics exist, that family is not about x.
        if not family_type and declared == Declared.COUNTER and f"{metric}_total" in self._metrics:
            declared = Declared.NOTHING
        return self.setdefault(key, declared.value)
