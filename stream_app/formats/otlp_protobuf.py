"""OTLP metrics in protobuf, the default of the OpenTelemetry Collector's Kafka exporter."""

import base64
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2

from stream_app.formats.common.base import COUNTER, GAUGE, Format, PointBuffer
from stream_app.formats.common.otlp import CUMULATIVE, NO_RECORDED_VALUE, Attributes, Resource, declared_sum
from stream_app.formats.common.otlp_scopes import Scope, scopes_apart


def _with_encoded_attributes() -> Any:
    """OTLP's own schema with each attribute declared as bytes, which is the same on the wire and thrice as quick."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, metrics_pb2):
        schema = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for field in (field for message in schema.message_type for field in message.field):
            if field.name in ("attributes", "metadata"):
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        pool.Add(schema)
    # The export request that producers send has the same fields as this message.
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(metrics_pb2.MetricsData.DESCRIPTOR.full_name))


def _parse(message_type: Any, data: bytes) -> Any:
    try:
        return message_type.FromString(data)
    except DecodeError as error:
        raise ValueError(error) from None


def _plain(value: common_pb2.AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return {item.key: _plain(item.value) for item in value.kvlist_value.values}
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case kind:
            return kind and getattr(value, kind)


def _parse_attributes(attributes: tuple[bytes, ...]) -> Iterator[tuple[str, Any]]:
    for attribute in attributes:
        pair = _parse(common_pb2.KeyValue, attribute)
        yield pair.key, _plain(pair.value)


_MetricsData = _with_encoded_attributes()
_ATTRIBUTES = Attributes(_parse_attributes)


def _read_number(name: str, resource: Resource, declared: int, point: Any, out: PointBuffer) -> None:
    field = point.WhichOneof("value")
    value = getattr(point, field) if field and not point.flags & NO_RECORDED_VALUE else None
    labels = _ATTRIBUTES.formatted[resource, tuple(point.attributes[:])]
    out.add(name + labels, point.time_unix_nano or None, value, declared)


def _read_distribution(name: str, resource: Resource, declared: int, point: Any, out: PointBuffer) -> None:
    # A summary always has a sum. A histogram has none if its values can be negative.
    total = point.sum if hasattr(point, "quantile_values") or point.HasField("sum") else None
    _ATTRIBUTES.add_distribution(out, name, (resource, tuple(point.attributes[:])), point, total, declared)


def _read_metric(resource: Resource, scope: str, metric: Any, out: PointBuffer) -> None:
    if kind := metric.WhichOneof("data"):
        name, data = metric.name, getattr(metric, kind)
        out.check_name(name)
        if kind == "gauge":
            read_point, declared = _read_number, _ATTRIBUTES.declared_gauge(scope, tuple(metric.metadata[:]))
        elif kind == "sum":
            read_point, declared = _read_number, declared_sum(data.aggregation_temporality, data.is_monotonic)
        else:
            cumulative = kind == "summary" or data.aggregation_temporality == CUMULATIVE
            read_point, declared = _read_distribution, COUNTER if cumulative else GAUGE
        out.each(partial(read_point, name, resource, declared), data.data_points)


def _read_resource(begin: Callable[[Scope], None], source: Any, out: PointBuffer) -> None:
    resource = _ATTRIBUTES.resource(tuple(source.resource.attributes[:]), out)
    for group in source.scope_metrics:
        scope = group.scope
        begin(Scope(scope.name, scope.version, tuple(scope.attributes[:])))
        out.each(partial(_read_metric, resource, scope.name), group.metrics)


def read(message: bytes, out: PointBuffer) -> None:
    sources = _parse(_MetricsData, message).resource_metrics
    if not sources:
        raise ValueError("no resource_metrics in the message")
    with scopes_apart(out, _ATTRIBUTES) as begin:
        out.each(partial(_read_resource, begin), sources)


FORMAT = Format(read)
