"""Both OTLP encodings give the same series."""

import numpy as np
import pytest
from google.protobuf.json_format import MessageToJson, ParseDict
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.stream_app.formats.writers import RECORD_TIME, decode, otlp_json

DELTA, CUMULATIVE = {"aggregationTemporality": 1}, {"aggregationTemporality": 2}
ENCODINGS = {
    "protobuf": ("otlp", ExportMetricsServiceRequest.SerializeToString),
    "json": ("otlp_json", otlp_json),
    "json with named enums": ("otlp_json", lambda request: MessageToJson(request).encode()),
}


@pytest.fixture(params=ENCODINGS)
def read(request):
    format, encode = ENCODINGS[request.param]

    def read(metric, resource=()):
        source = {"resource": {"attributes": list(resource)}, "scopeMetrics": [{"metrics": [{"name": "m"} | metric]}]}
        points, decoded = decode(
            format, encode(ParseDict({"resourceMetrics": [source]}, ExportMetricsServiceRequest()))
        )
        assert not decoded.rejects and (decoded.times == RECORD_TIME).all()
        return {
            name: (None if np.isnan(value) else value, counter)
            for (name, _, value), counter in zip(points, decoded.declared.tolist(), strict=True)
        }

    return read


def attribute(key, **value):
    return {"key": key, "value": value}


@pytest.mark.parametrize(
    ("kind", "options", "point", "expected"),
    [
        ("gauge", {}, {"asInt": "0"}, {"m": (0, False)}),
        ("gauge", {}, {"asDouble": 1.5, "flags": 1}, {"m": (None, False)}),
        ("gauge", {}, {}, {"m": (None, False)}),
        ("sum", CUMULATIVE | {"isMonotonic": True}, {"asInt": "1027"}, {"m": (1027, True)}),
        ("sum", CUMULATIVE, {"asInt": "-3"}, {"m": (-3, False)}),
        ("sum", DELTA | {"isMonotonic": True}, {"asInt": "3"}, {"m": (3, False)}),
        ("histogram", CUMULATIVE, {"count": "4", "sum": 8}, {"m_count": (4, True), "m_sum": (8, True)}),
        ("histogram", CUMULATIVE, {"count": "4"}, {"m_count": (4, True)}),
        ("histogram", CUMULATIVE, {"flags": 1}, {"m_count": (None, True)}),
        ("histogram", DELTA, {"sum": 0}, {"m_count": (0, False), "m_sum": (0, False), "m_mean": (None, False)}),
        (
            "exponentialHistogram",
            DELTA,
            {"count": "4", "sum": 8},
            {"m_count": (4, False), "m_sum": (8, False), "m_mean": (2, False)},
        ),
        (
            "summary",
            {},
            {"count": "4", "quantileValues": [{}, {"quantile": 0.5, "value": 2}]},
            {"m_count": (4, True), "m_sum": (0, True), 'm{quantile="0"}': (0, False), 'm{quantile="0.5"}': (2, False)},
        ),
    ],
)
def test_each_type_of_metric(read, kind, options, point, expected):
    assert read({kind: options | {"dataPoints": [point]}}) == expected


def test_labels_are_the_points_attributes_and_those_that_identify_its_source(read):
    resource = [
        attribute("service.name", stringValue="api"),
        attribute("zone", stringValue="of the resource"),
        attribute("telemetry.sdk.version", stringValue="1.2"),
        attribute("process.command_line", stringValue="x" * 5000),
    ]
    attributes = [
        attribute("zone", intValue="0"),
        attribute("ok", boolValue=False),
        attribute("p", doubleValue=0.5),
        attribute("raw", bytesValue="AQI="),
        attribute("list", arrayValue={"values": [{"intValue": "1"}, {"kvlistValue": {"values": [attribute("k")]}}]}),
        attribute("unset"),
    ]
    [name] = read({"gauge": {"dataPoints": [{"attributes": attributes, "asInt": "1"}]}}, resource)
    assert name == r'm{list="[1,{\"k\":null}]",ok="false",p="0.5",raw="AQI=",service.name="api",zone="0"}'
