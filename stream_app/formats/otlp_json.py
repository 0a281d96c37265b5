"""OTLP metrics in JSON, where 64-bit integers are strings and a field at its default is left out."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from stream_app.formats.common.base import COUNTER, GAUGE, Format, PointBuffer
from stream_app.formats.common.distributions import Quantile
from stream_app.formats.common.documents import NO_LABELS, Objects
from stream_app.formats.common.otlp import CUMULATIVE, DELTA, NO_RECORDED_VALUE, Attributes, Resource, declared_sum
from stream_app.formats.common.otlp_scopes import Scope, scopes_apart

# OTLP asks for enums as numbers, but protobuf's own JSON printers name them.
_TEMPORALITIES = {"AGGREGATION_TEMPORALITY_DELTA": DELTA, "AGGREGATION_TEMPORALITY_CUMULATIVE": CUMULATIVE}


class Message(msgspec.Struct, rename="camel", gc=False):
    pass


class AnyValue(Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    bytes_value: str | None = None
    array_value: "dict[str, list[AnyValue]] | None" = None
    kvlist_value: "dict[str, list[KeyValue]] | None" = None


class KeyValue(Message):
    key: str = ""
    value: AnyValue = msgspec.field(default_factory=AnyValue)


class Point(Message):
    """Of any type of metric."""

    attributes: Raw = NO_LABELS
    time_unix_nano: float = 0
    flags: int = 0
    as_double: float | None = None
    as_int: float | None = None
    count: float = 0
    sum: float | None = None
    quantile_values: list[Quantile] | None = None


class Data(Message):
    data_points: list[Raw] = []  # parsed one by one, so that a bad point is rejected alone
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False

    @property
    def temporality(self) -> int:
        given = self.aggregation_temporality
        return _TEMPORALITIES.get(given, 0) if isinstance(given, str) else given


class Metric(Message):
    name: str = ""
    gauge: Data | None = None
    sum: Data | None = None
    histogram: Data | None = None
    exponential_histogram: Data | None = None
    summary: Data | None = None
    metadata: Raw = NO_LABELS


class InstrumentationScope(Message):
    name: str | None = None
    version: str | None = None
    attributes: Raw = NO_LABELS


class ScopeMetrics(Message):
    scope: InstrumentationScope | None = None
    metrics: list[Raw] = []


class Described(Message):
    attributes: Raw = NO_LABELS


class Source(Message):
    resource: Described = msgspec.field(default_factory=Described)
    scope_metrics: list[ScopeMetrics] = []


class Request(Message):
    resource_metrics: list[Source]


# Not strict, so that numbers may be strings, "NaN" among them.
_parse_pairs = msgspec.json.Decoder(list[KeyValue] | None, strict=False).decode
_parse_point = msgspec.json.Decoder(Point, strict=False).decode
_parse_metric = msgspec.json.Decoder(Metric).decode


def _plain(value: AnyValue) -> Any:
    if value.array_value is not None:
        return [_plain(item) for item in value.array_value.get("values", ())]
    if value.kvlist_value is not None:
        return {item.key: _plain(item.value) for item in value.kvlist_value.get("values", ())}
    return next((field for field in msgspec.structs.astuple(value) if field is not None), None)


def _parse_attributes(text: bytes) -> Iterator[tuple[str, Any]]:
    return ((pair.key, _plain(pair.value)) for pair in _parse_pairs(text or b"null") or ())


_ATTRIBUTES = Attributes(_parse_attributes)


def _read_number(name: str, resource: Resource, declared: int, text: Raw, out: PointBuffer) -> None:
    point = _parse_point(text)
    value = point.as_int if point.as_double is None else point.as_double
    labels = _ATTRIBUTES.formatted[resource, bytes(point.attributes)]
    out.add(name + labels, point.time_unix_nano or None, None if point.flags & NO_RECORDED_VALUE else value, declared)


def _read_distribution(
    name: str, resource: Resource, declared: int, absent_sum: float | None, text: Raw, out: PointBuffer
) -> None:
    point = _parse_point(text)
    total = absent_sum if point.sum is None else point.sum
    _ATTRIBUTES.add_distribution(out, name, (resource, bytes(point.attributes)), point, total, declared)


def _read_metric(resource: Resource, scope: str, text: Raw, out: PointBuffer) -> None:
    metric = _parse_metric(text)
    out.check_name(metric.name)
    if data := metric.gauge:
        declared = _ATTRIBUTES.declared_gauge(scope, bytes(metric.metadata))
        out.each(partial(_read_number, metric.name, resource, declared), data.data_points)
    elif data := metric.sum:
        declared = declared_sum(data.temporality, data.is_monotonic)
        out.each(partial(_read_number, metric.name, resource, declared), data.data_points)
    elif data := metric.histogram or metric.exponential_histogram:
        declared = COUNTER if data.temporality == CUMULATIVE else GAUGE
        out.each(partial(_read_distribution, metric.name, resource, declared, None), data.data_points)
    elif data := metric.summary:
        out.each(partial(_read_distribution, metric.name, resource, COUNTER, 0.0), data.data_points)


def _read_source(begin: Callable[[Scope], None], source: Source, out: PointBuffer) -> None:
    resource = _ATTRIBUTES.resource(bytes(source.resource.attributes), out)
    for group in source.scope_metrics:
        scope = group.scope or InstrumentationScope()
        begin(Scope(scope.name or "", scope.version or "", bytes(scope.attributes)))
        out.each(partial(_read_metric, resource, scope.name or ""), group.metrics)


def _read_request(request: Request, out: PointBuffer) -> None:
    with scopes_apart(out, _ATTRIBUTES) as begin:
        out.each(partial(_read_source, begin), request.resource_metrics)


FORMAT = Format(Objects(Request, _read_request), json=True)
