"""The series that stand for a histogram or a summary, named as in Prometheus."""

from collections.abc import Iterable

import msgspec

from detectors.core.names import series_name
from stream_app.formats.common.base import COUNTER, GAUGE, INCREMENT, SAMPLE, PointBuffer, Timestamp


class Quantile(msgspec.Struct, gc=False):
    # Protobuf's JSON leaves out a field that is zero.
    quantile: float = 0.0
    value: float | None = 0.0


def add_totals(
    out: PointBuffer, name: str, labels: str, timestamp: Timestamp, count: float, total: float | None, declared: int
) -> None:
    """Buckets are left out: they would multiply the series, and one incident would alert on most of them."""
    out.add(f"{name}_count{labels}", timestamp, count, declared)
    if total is not None:
        out.add(f"{name}_sum{labels}", timestamp, total, declared)
        # A mean since the process started hardly moves, so only that of an interval is worth watching.
        if declared != COUNTER:
            mean = total / count if count else None
            out.add(f"{name}_mean{labels}", timestamp, mean, SAMPLE if declared == INCREMENT else GAUGE)


def add_quantiles(
    out: PointBuffer, name: str, labels: dict[str, str], timestamp: Timestamp, quantiles: Iterable[Quantile]
) -> None:
    for each in quantiles:
        formatted = repr(each.quantile).removesuffix(".0")
        out.add(series_name(name, labels | {"quantile": formatted}), timestamp, each.value, GAUGE)
