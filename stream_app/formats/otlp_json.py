"""OTLP metrics in JSON, where 64-bit integers are strings and a field at its default is left out."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from stream_app.formats.common.base import Format, PointBuffer
from stream_app.formats.common.distributions import Quantile
from stream_app.formats.common.documents import NO_LABELS, Objects
from stream_app.formats.common.otlp import CUMULATIVE, NO_RECORDED_VALUE, Attributes, Resource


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
    def cumulative(self) -> bool:
        # OTLP asks for enums as numbers, but protobuf's own JSON printers name them.
        return self.aggregation_temporality in (CUMULATIVE, "AGGREGATION_TEMPORALITY_CUMULATIVE")


class Metric(Message):
    name: str = ""
    gauge: Data | None = None
    sum: Data | None = None
    histogram: Data | None = None
    exponential_histogram: Data | None = None
    summary: Data | None = None


class Scope(Message):
    metrics: list[Raw] = []


class Described(Message):
    attributes: Raw = NO_LABELS


class Source(Message):
    resource: Described = msgspec.field(default_factory=Described)
    scope_metrics: list[Scope] = []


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


def _read_number(name: str, resource: Resource, counter: bool, text: Raw, out: PointBuffer) -> None:
    point = _parse_point(text)
    value = point.as_int if point.as_double is None else point.as_double
    labels = _ATTRIBUTES.formatted[resource, bytes(point.attributes)]
    out.add(name + labels, point.time_unix_nano or None, None if point.flags & NO_RECORDED_VALUE else value, counter)


def _read_distribution(
    name: str, resource: Resource, cumulative: bool, absent_sum: float | None, text: Raw, out: PointBuffer
) -> None:
    point = _parse_point(text)
    total = absent_sum if point.sum is None else point.sum
    _ATTRIBUTES.add_distribution(out, name, (resource, bytes(point.attributes)), point, total, cumulative)


def _read_metric(resource: Resource, text: Raw, out: PointBuffer) -> None:
    metric = _parse_metric(text)
    out.check_name(metric.name)
    if data := metric.gauge or metric.sum:
        out.each(partial(_read_number, metric.name, resource, data.is_monotonic and data.cumulative), data.data_points)
    elif data := metric.histogram or metric.exponential_histogram:
        out.each(partial(_read_distribution, metric.name, resource, data.cumulative, None), data.data_points)
    elif data := metric.summary:
        out.each(partial(_read_distribution, metric.name, resource, True, 0.0), data.data_points)


def _read_source(source: Source, out: PointBuffer) -> None:
    read_metric = partial(_read_metric, _ATTRIBUTES.resource(bytes(source.resource.attributes), out))
    for scope in source.scope_metrics:
        out.each(read_metric, scope.metrics)


FORMAT = Format(Objects(Request, lambda request, out: out.each(_read_source, request.resource_metrics)), json=True)
