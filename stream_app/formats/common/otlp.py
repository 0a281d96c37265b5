"""OpenTelemetry's metrics: what its two encodings share."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

from detectors.core.names import series_name
from stream_app.formats.common.base import COUNTER, GAUGE, NOTHING, PointBuffer
from stream_app.formats.common.distributions import add_quantiles, add_totals
from stream_app.formats.common.documents import label_text
from stream_app.formats.common.memo import Memo

Encoded = TypeVar("Encoded", bound=Hashable)
Resource = frozenset[tuple[str, str]]  # a set remembers its hash, and this one is part of every point's key

DELTA, CUMULATIVE = 1, 2
NO_RECORDED_VALUE = 1
# Resource attributes that describe a source without telling it from another. They are long, and an upgrade changes
# them, which would start every series afresh.
DESCRIPTIVE = (
    "os.",
    "process.command",
    "process.executable.path",
    "process.runtime.",
    "service.version",
    "telemetry.",
)


def declared_sum(temporality: int, monotonic: bool) -> int:
    if not monotonic or temporality == DELTA:
        return GAUGE
    return COUNTER if temporality == CUMULATIVE else NOTHING


class Attributes(Generic[Encoded]):
    """Labels from attributes that are still encoded, so that those of a known series are never parsed."""

    def __init__(self, parse: Callable[[Encoded], Iterable[tuple[str, Any]]]) -> None:
        self._parse = parse
        self._resources = Memo(self._identify)
        self.formatted = Memo[tuple[Resource, Encoded], str](lambda key: series_name("", self.labels(*key)))

    def resource(self, attributes: Encoded, out: PointBuffer) -> Resource:
        resource, formatted = self._resources[attributes]
        out.check_name(formatted)
        return resource

    def labels(self, resource: Resource, attributes: Encoded) -> dict[str, str]:
        """A point's attribute wins over its resource's."""
        return dict(resource) | self.texts(attributes)

    def declared_gauge(self, scope: str, metadata: Encoded) -> int:
        """Adapters call every untyped metric a gauge, counters among them.

        Prometheus' receiver keeps the true type in the metric's metadata, and other adapters name no scope.
        """
        if metadata and (scraped := self.texts(metadata).get("prometheus.type")):
            return GAUGE if scraped == "gauge" else NOTHING
        return GAUGE if scope and "prometheus" not in scope else NOTHING

    def _identify(self, attributes: Encoded) -> tuple[Resource, str]:
        labels = {key: text for key, text in self.texts(attributes).items() if not key.startswith(DESCRIPTIVE)}
        return frozenset(labels.items()), series_name("", labels)

    def texts(self, attributes: Encoded) -> dict[str, str]:
        return {key: text for key, value in self._parse(attributes) if (text := label_text(value))}

    def add_distribution(
        self,
        out: PointBuffer,
        name: str,
        key: tuple[Resource, Encoded],
        point: Any,
        total: float | None,
        declared: int,
    ) -> None:
        """`point` is that of a histogram or a summary, in either encoding."""
        labels, at = self.formatted[key], point.time_unix_nano or None
        out.check_name(name, labels)
        if point.flags & NO_RECORDED_VALUE:
            out.add(f"{name}_count{labels}", at, None, declared)
            return
        add_totals(out, name, labels, at, point.count, total, declared)
        if quantiles := getattr(point, "quantile_values", None):
            add_quantiles(out, name, self.labels(*key), at, quantiles)
