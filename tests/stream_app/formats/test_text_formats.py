"""What is particular to each text format."""

import json

import pytest

from detectors.core.points import Declared
from stream_app.formats import Decoder, Reason
from stream_app.formats.common.base import MAX_ERRORS
from tests.stream_app.formats.writers import RECORD_TIME, START, decode, lines
from training.sources.files import read_tables

GOOD = b'{"series":"a","timestamp":1767225600,"value":1}'


def values(format, message):
    """Each series' value, and which series are counters."""
    points, decoded = decode(format, message)
    assert not decoded.rejects
    counters = {name for (name, _, _), kind in zip(points, decoded.declared, strict=True) if kind == Declared.COUNTER}
    return {name: value for name, _, value in points}, counters


@pytest.mark.parametrize(
    ("timestamp", "time"),
    [
        (1767225600, START),
        (1767225600.123, START + 123),
        (1767225600123, START + 123),
        (1767225600123000, START + 123),
        (1767225600123000000, START + 123),
        ("1767225600", START),
        ("2026-01-01T00:00:00Z", START),
        ("2026-01-01t00:00:00z", START),
        ("2026-01-01T00:00:00.123000456Z", START + 123),
        ("2026-01-01T05:30:00+05:30", START),
        ("2026-01-01 00:00:00", START),
        ("1949-01-01T00:00:00Z", -662688000000),
        (None, RECORD_TIME),
    ],
)
def test_timestamps_are_read_the_same_alone_in_arrays_and_beside_other_forms(timestamp, time):
    point = {"series": "a", "timestamp": timestamp, "value": 1}
    for neighbours in ([], [lines([point | {"timestamp": "2026-01-01T00:00:00Z"}])]):
        assert decode("outvote", lines([point]), lines([[point]]), *neighbours)[0][:2] == [("a", time, 1.0)] * 2


@pytest.mark.parametrize("timestamp", ["yesterday", "", "2026-13-01T00:00:00Z", "9999-01-01T00:00:00Z", 1e30, "inf"])
def test_a_nonsense_timestamp_is_rejected_not_replaced(timestamp):
    points, decoded = decode("outvote", lines([{"series": "b", "timestamp": timestamp, "value": 1}]), GOOD)
    assert (points, [reject.reason for reject in decoded.rejects]) == ([("a", START, 1.0)], [Reason.TIMESTAMP])


def test_labels_are_formatted_as_in_prometheus():
    labels = {"z": 'say "hi"\n', "port": 80, "up": True, "gone": None, "empty": ""}
    point = {"series": "a", "labels": labels, "value": 1}
    expected = ('a{port="80",up="true",z="say \\"hi\\"\\n"}', RECORD_TIME, 1.0)
    assert decode("outvote", lines([point]), lines([[point]]))[0] == [expected] * 2


@pytest.mark.parametrize(
    ("series", "labels", "name"),
    [
        ('cpu{b="2",a="1"}', {}, 'cpu{a="1",b="2"}'),
        ('cpu{ b = "2", a="1", gone="", }', {}, 'cpu{a="1",b="2"}'),
        ('cpu{k8s-app="2",a="old"}', {"a": "1"}, 'cpu{a="1",k8s-app="2"}'),
        ('{a="1",__name__="cpu"}', {}, 'cpu{a="1"}'),
        (r'cpu{b="\"}{,\n",a="C:\dir"}', {}, r'cpu{a="C:\\dir",b="\"}{,\n"}'),
        ("cpu{}", {}, "cpu"),
        ("cpu{b,a}", {"c": "3"}, 'cpu{b,a}{c="3"}'),
    ],
)
def test_labels_inside_a_name_give_the_same_series_in_a_file_and_in_the_stream(series, labels, name, tmp_path):
    point = {"series": series, "timestamp": 1767225600, "value": 1} | ({"labels": labels} if labels else {})
    (tmp_path / "points.jsonl").write_bytes(lines([point]))
    assert read_tables([tmp_path / "points.jsonl"]).names == [name]

    points, decoded = decode("outvote", lines([point]), lines([[point]]), lines([{"series": name, "value": 1}]))
    assert [series for series, _, _ in points] == [name] * 3
    assert decoded.series.tolist() == [0, 0, 0]


def test_globs_are_matched_against_the_sorted_name():
    decoder = Decoder(exclude=['cpu{a="1",*'])
    message = lines([{"series": 'cpu{b="2",a="1"}', "value": 1}])
    assert decoder.decode([message] * 2, [RECORD_TIME] * 2).filtered == 2


@pytest.mark.parametrize(
    "bad",
    [b'{"series":"b","value":"high"}', b'{"series":"b","value":1,"labels":[1]}', b'{"series":"b"}', b"\xff", b"{"],
)
def test_a_bad_message_or_line_costs_no_other(bad):
    points, decoded = decode("outvote", GOOD, bad, b"\r\n".join([GOOD, bad, b"", GOOD]))
    assert points == [("a", START, 1.0)] * 3
    assert [(reject.message, reject.reason) for reject in decoded.rejects] == [(1, Reason.FORMAT), (2, Reason.POINT)]


def test_a_message_is_given_up_after_too_many_faults():
    message = b"\n".join([GOOD, *[b"x"] * (MAX_ERRORS - 1), GOOD, b"x", GOOD])
    _, decoded = decode("outvote", message, GOOD)
    [reject] = decoded.rejects
    assert (decoded.message.tolist(), reject.points) == ([0, 0, 1], MAX_ERRORS)
    assert "the rest was not read" in reject.detail


def test_an_indented_array_survives_a_bad_point_and_a_name_that_looks_like_nan():
    array = [{"series": "NaN", "value": "2"}, {"series": 5}, {"series": "b", "value": float("nan")}]
    points, decoded = decode("outvote", json.dumps(array, indent=2).encode())
    assert repr(points) == repr([("NaN", RECORD_TIME, 2.0), ("b", RECORD_TIME, float("nan"))])
    assert [reject.points for reject in decoded.rejects] == [1]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (rb"cpu,host=a,cpu=0 user=1.5,n=42i", {'cpu_user{cpu="0",host="a"}': 1.5, 'cpu_n{cpu="0",host="a"}': 42}),
        (rb"m a=7u,b=t,c=FALSE,d=-1e3", {"m_a": 7, "m_b": 1, "m_c": 0, "m_d": -1000}),
        (rb"my\ m\,x,k\=1=v\ 1\,2 f\ g\=h=1", {'my m,x_f g=h{k=1="v 1,2"}': 1}),
        (rb"disk,path=C:\dir free=1", {r'disk_free{path="C:\\dir"}': 1}),
        (rb'm s="a, b=2 \" c",v=3,t="\\"', {"m_v": 3}),
        (b'm s="two\nlines x=1",v=3\nn v=4', {"m_v": 3, "n_v": 4}),
        (rb'm,k="q" v=1', {r'm_v{k="\"q\""}': 1}),
        (b'# note\n\nm s="only text"\r\nm v=1\r\n', {"m_v": 1}),
        (b"prometheus,job=api up=1", {'up{job="api"}': 1}),
    ],
)
def test_line_protocol(line, expected):
    assert values("influx", line) == (expected, set())


@pytest.mark.parametrize("bad", [b'm s="open', b"m,k v=1", b",k=v v=1", b"m", b"m v=", b"m v=1 2 3", b"m v=1 x"])
def test_a_bad_line_of_line_protocol_costs_no_other(bad):
    points, decoded = decode("influx", bad + b'\nn s="text",v=4')
    assert (points, [reject.reason for reject in decoded.rejects]) == ([("n_v", RECORD_TIME, 4)], [Reason.POINT])


def test_telegraf_skips_text_and_unwraps_batches():
    metric = {"fields": {"on": True, "n": 3, "state": "ok"}, "name": "m", "tags": {}, "timestamp": 1767225600}
    for message in (metric, {"metrics": [metric]}):
        assert values("telegraf", json.dumps(message, indent=1).encode()) == ({"m_on": 1, "m_n": 3}, set())


@pytest.mark.parametrize(
    ("kind", "value", "expected", "counters"),
    [
        ("absolute", {"counter": {"value": 5}}, {"m": 5}, {"m"}),
        ("incremental", {"counter": {"value": 5}}, {"m": 5}, set()),
        ("incremental", {"set": {"values": ["a", "b"]}}, {"m": 2}, set()),
        (
            "incremental",
            {"distribution": {"samples": [{"value": 1, "rate": 3}, {"value": 5, "rate": 1}], "statistic": "summary"}},
            {"m_count": 4, "m_sum": 8, "m_mean": 2},
            set(),
        ),
        (
            "absolute",
            {"aggregated_histogram": {"buckets": [{"upper_limit": "inf", "count": 4}], "count": 4, "sum": 8}},
            {"m_count": 4, "m_sum": 8},
            {"m_count", "m_sum"},
        ),
        (
            "absolute",
            {"aggregated_summary": {"quantiles": [{"quantile": 0.99, "value": 7}], "count": 4, "sum": 8}},
            {"m_count": 4, "m_sum": 8, 'm{quantile="0.99"}': 7},
            {"m_count", "m_sum"},
        ),
        (
            "incremental",
            {"sketch": {"sketch": {"AgentDDSketch": {"count": 4, "sum": 8, "min": 1, "max": 5}}}},
            {"m_count": 4, "m_sum": 8, "m_mean": 2},
            set(),
        ),
    ],
)
def test_vector_types_in_both_codecs(kind, value, expected, counters):
    event = {"name": "m", "kind": kind} | value
    for message in (event, {"metric": event}):
        assert values("vector", lines([message])) == (expected, counters)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"kind": "absolute", "namespace": "host", "gauge": {"value": 1}}, ["GAUGE"]),
        ({"kind": "absolute", "gauge": {"value": 1}}, ["NOTHING"]),
        ({"kind": "incremental", "gauge": {"value": -1}}, ["INCREMENT"]),
        ({"kind": "incremental", "counter": {"value": 1}}, ["INCREMENT"]),
        ({"kind": "incremental", "distribution": {"samples": []}}, ["INCREMENT", "INCREMENT", "SAMPLE"]),
        ({"kind": "incremental", "aggregated_histogram": {"count": 2, "sum": 3}}, ["INCREMENT", "INCREMENT", "SAMPLE"]),
    ],
)
def test_what_vector_declares(event, expected):
    _, decoded = decode("vector", lines([{"name": "m"} | event]))
    assert [Declared(each).name for each in decoded.declared] == expected


def test_only_a_gauge_of_collectd_is_believed():
    item = {"values": [1, 2], "dsnames": ["a", "b"], "host": "web1", "plugin": "p", "type": "t"}
    _, decoded = decode("collectd", lines([item | {"dstypes": ["gauge", "derive"]}, item]))
    assert decoded.declared.tolist() == [Declared.GAUGE, *[Declared.NOTHING] * 3]


def test_collectd_rates_are_not_taken_for_counters():
    message = (
        b'[{"values":[120.5,88.0],"dstypes":["derive","derive"],"dsnames":["rx","tx"],"time":1767225600.000,'
        b'"host":"web1","plugin":"interface","plugin_instance":"eth0","type":"if_octets","type_instance":""}]'
    )
    labels = '{host="web1",plugin_instance="eth0"}'
    expected = {f"interface_if_octets_rx{labels}": 120.5, f"interface_if_octets_tx{labels}": 88}
    assert values("collectd", message) == (expected, set())


def test_graphite_paths_tags_and_arrival_time():
    points, _ = decode("graphite", b"web1.cpu 12.5 1767225600\ncpu;z=1;a=x=y\t2  -1\n")
    assert points == [("web1.cpu", START, 12.5), ('cpu{a="x=y",z="1"}', RECORD_TIME, 2)]
