"""Vector's metric events, in its `json` codec or, wrapped in `{"metric": ...}`, in `native_json`."""

from typing import Literal

import msgspec
from msgspec import Struct

from stream_app.formats.common.base import COUNTER, GAUGE, INCREMENT, NOTHING, Format, PointBuffer, Timestamp
from stream_app.formats.common.distributions import Quantile, add_quantiles, add_totals
from stream_app.formats.common.documents import LABELS, NO_LABELS, Objects, parse_labels


class Number(Struct, gc=False):
    value: float | None


class Set(Struct, gc=False):
    values: list[str]


class Sample(Struct, gc=False):
    value: float
    rate: float


class Distribution(Struct, gc=False):
    samples: list[Sample]


class Aggregate(Struct, gc=False):
    count: float
    sum: float | None
    quantiles: list[Quantile] = []


class Sketch(Struct, gc=False):
    sketch: dict[str, Aggregate]


class Metric(Struct, gc=False):
    name: str | None = None
    kind: Literal["absolute", "incremental"] | None = None
    namespace: str | None = None
    tags: msgspec.Raw = NO_LABELS
    timestamp: Timestamp = None
    gauge: Number | None = None
    counter: Number | None = None
    set: Set | None = None
    distribution: Distribution | None = None
    aggregated_histogram: Aggregate | None = None
    aggregated_summary: Aggregate | None = None
    sketch: Sketch | None = None
    metric: "Metric | None" = None


def _read_event(event: Metric, out: PointBuffer) -> None:
    metric = event.metric or event
    if not (metric.name and metric.kind):
        raise ValueError("a metric event has a `name` and a `kind`")
    name = f"{metric.namespace}_{metric.name}" if metric.namespace else metric.name
    labels, at, absolute = LABELS[bytes(metric.tags)], metric.timestamp, metric.kind == "absolute"
    totals = COUNTER if absolute else INCREMENT
    if metric.gauge:
        # Vector's Prometheus sources call every untyped metric a gauge, counters among them. They set no namespace.
        level = GAUGE if metric.namespace else NOTHING
        out.add(name + labels, at, metric.gauge.value, level if absolute else INCREMENT)
    elif metric.counter:
        out.add(name + labels, at, metric.counter.value, totals)
    elif metric.set:
        out.add(name + labels, at, len(metric.set.values), GAUGE)
    elif metric.distribution:
        samples = metric.distribution.samples
        count, total = sum(each.rate for each in samples), sum(each.rate * each.value for each in samples)
        add_totals(out, name, labels, at, count, total, totals)
    elif aggregate := _aggregate(metric):
        out.check_name(name, labels)
        add_totals(out, name, labels, at, aggregate.count, aggregate.sum, totals)
        if aggregate.quantiles:
            add_quantiles(out, name, parse_labels(bytes(metric.tags)), at, aggregate.quantiles)
    else:
        raise ValueError("the metric has no value of a known type")


def _aggregate(metric: Metric) -> Aggregate | None:
    if metric.sketch:
        return next(iter(metric.sketch.sketch.values()), None)
    return metric.aggregated_histogram or metric.aggregated_summary


FORMAT = Format(Objects(Metric, _read_event), json=True)
