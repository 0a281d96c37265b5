"""Both OTLP encodings give the same series."""

import numpy as np
import pytest
from google.protobuf.json_format import MessageToJson, ParseDict
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from detectors.core.points import Declared
from stream_app.formats import Decoder, Reason
from tests.stream_app.formats.writers import RECORD_TIME, decode, otlp_json

DELTA, CUMULATIVE = {"aggregationTemporality": 1}, {"aggregationTemporality": 2}
NOTHING, COUNTER, GAUGE = Declared.NOTHING, Declared.COUNTER, Declared.GAUGE
ENCODINGS = {
    "protobuf": ("otlp", ExportMetricsServiceRequest.SerializeToString),
    "json": ("otlp_json", otlp_json),
    "json with named enums": ("otlp_json", lambda request: MessageToJson(request).encode()),
}


@pytest.fixture(params=ENCODINGS)
def read(request):
    format, encode = ENCODINGS[request.param]

    def read(metric, resource=(), scope="app"):
        group = {"scope": {"name": scope}, "metrics": [{"name": "m"} | metric]}
        source = {"resource": {"attributes": list(resource)}, "scopeMetrics": [group]}
        points, decoded = decode(
            format, encode(ParseDict({"resourceMetrics": [source]}, ExportMetricsServiceRequest()))
        )
        assert not decoded.rejects and (decoded.times == RECORD_TIME).all()
        return {
            name: (None if np.isnan(value) else value, declared)
            for (name, _, value), declared in zip(points, decoded.declared.tolist(), strict=True)
        }

    return read


def attribute(key, **value):
    return {"key": key, "value": value}


@pytest.mark.parametrize(
    ("kind", "options", "point", "expected"),
    [
        ("gauge", {}, {"asInt": "0"}, {"m": (0, GAUGE)}),
        ("gauge", {}, {"asDouble": 1.5, "flags": 1}, {"m": (None, GAUGE)}),
        ("gauge", {}, {}, {"m": (None, GAUGE)}),
        ("sum", CUMULATIVE | {"isMonotonic": True}, {"asInt": "1027"}, {"m": (1027, COUNTER)}),
        ("sum", CUMULATIVE, {"asInt": "-3"}, {"m": (-3, GAUGE)}),
        ("sum", DELTA | {"isMonotonic": True}, {"asInt": "3"}, {"m": (3, GAUGE)}),
        ("histogram", CUMULATIVE, {"count": "4", "sum": 8}, {"m_count": (4, COUNTER), "m_sum": (8, COUNTER)}),
        ("histogram", CUMULATIVE, {"count": "4"}, {"m_count": (4, COUNTER)}),
        ("histogram", CUMULATIVE, {"flags": 1}, {"m_count": (None, COUNTER)}),
        ("histogram", DELTA, {"sum": 0}, {"m_count": (0, GAUGE), "m_sum": (0, GAUGE), "m_mean": (None, GAUGE)}),
        (
            "exponentialHistogram",
            DELTA,
            {"count": "4", "sum": 8},
            {"m_count": (4, GAUGE), "m_sum": (8, GAUGE), "m_mean": (2, GAUGE)},
        ),
        (
            "summary",
            {},
            {"count": "4", "quantileValues": [{}, {"quantile": 0.5, "value": 2}]},
            {
                "m_count": (4, COUNTER),
                "m_sum": (0, COUNTER),
                'm{quantile="0"}': (0, GAUGE),
                'm{quantile="0.5"}': (2, GAUGE),
            },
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


@pytest.mark.parametrize(
    ("scope", "scraped", "expected"),
    [
        ("otelcol/prometheusreceiver", "gauge", GAUGE),
        ("app", "unknown", NOTHING),
        ("otelcol/prometheusreceiver", None, NOTHING),
        ("", None, NOTHING),
    ],
)
def test_a_gauge_is_not_believed_of_an_adapter_for_untyped_metrics(read, scope, scraped, expected):
    metadata = [attribute("prometheus.type", stringValue=scraped)] if scraped else []
    assert read({"gauge": {"dataPoints": [{"asInt": "1"}]}, "metadata": metadata}, scope=scope) == {"m": (1, expected)}


def scoped(name, *routes, time=0, **scope):
    """A resource whose one scope has the metric `m`, with a point for each route."""
    points = [{"attributes": [attribute("route", stringValue=each)], "timeUnixNano": str(time)} for each in routes]
    metric = {"name": "m", "gauge": {"dataPoints": points}}
    return {"scopeMetrics": [{"scope": {"name": name} | scope, "metrics": [metric]}]}


@pytest.fixture(params=ENCODINGS)
def names(request):
    format, encode = ENCODINGS[request.param]

    def names(*sources, **filters):
        message = encode(ParseDict({"resourceMetrics": list(sources)}, ExportMetricsServiceRequest()))
        decoder = Decoder(format, **filters)
        decoded = decoder.decode([message], np.array([RECORD_TIME]))
        return [decoder.names[number] for number in decoded.series] + [each.reason for each in decoded.rejects]

    return names


def test_only_the_series_that_two_scopes_share_are_named_after_them(names):
    first, second = scoped("a", "/both", "/own", version="1"), scoped("b", "/both")
    expected = ['m{otel.scope.name="a",route="/both"}', 'm{route="/own"}', 'm{otel.scope.name="b",route="/both"}']
    assert names({"scopeMetrics": first["scopeMetrics"] + second["scopeMetrics"]}) == names(first, second) == expected
    assert names(second, first) == [expected[2], *expected[:2]]
    assert names(first, second, include=[expected[2]]) == [expected[2]]
    elsewhere = second | {"resource": {"attributes": [attribute("host", stringValue="x")]}}
    assert not any("scope" in name for name in names(first, elsewhere, first))


def test_scopes_of_one_name_are_told_apart_by_attributes_or_by_versions_that_run_together(names):
    pools = [scoped("a", "", attributes=[attribute("pool", intValue=number)]) for number in "12"]
    assert names(*pools) == [f'm{{otel.scope.name="a",otel.scope.pool="{number}"}}' for number in "12"]
    old, new = (scoped("a", "", version=number) for number in "12")
    assert names(old, new) == [f'm{{otel.scope.version="{number}"}}' for number in "12"]
    assert names(old, scoped("a", "", version="2", time=RECORD_TIME * 10**6)) == ["m", "m"]


def test_a_scope_whose_name_is_too_long_costs_only_its_shared_series(names):
    assert names(scoped("", "/both"), scoped("x" * 5000, "/both", "/own")) == [
        'm{route="/both"}',
        'm{route="/own"}',
        Reason.NAME,
    ]
