"""From a body to the points that a worker decodes, with no server."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from detectors.core.names import series_name
from detectors.core.points import Declared
from stream_app.formats import Decoder
from stream_app.formats.native import encode_points
from stream_app.receive import protobuf, protocol, translator
from stream_app.receive.config import ReceiverConfig
from stream_app.receive.errors import Malformed, TooLarge
from stream_app.receive.protocol import V1, V2, read_request
from stream_app.receive.translator import Translator
from tests.stream_app.receive import bodies
from tests.stream_app.receive.bodies import REQUESTS, STALE, START, Sent, body, plain, snappy

LIMIT = 1 << 20
both_versions = pytest.mark.parametrize("message", [V1, V2], ids=["1.0", "2.0"])


class Receiving:
    def __init__(self, **settings):
        self.translator = Translator(ReceiverConfig(**settings))

    def take(self, compressed, message=V1, delivered=True):
        """Each point's name, time, value and type, as a default worker reads them."""
        self.last = self.translator.translate(read_request(compressed, message, LIMIT))
        if delivered:
            self.last.on_delivery()
        batch, decoder = self.last.batch, Decoder()
        messages = list(encode_points(batch.names, batch.times, batch.values, batch.declared))
        read = decoder.decode(messages, np.zeros(len(messages), np.int64))
        assert not read.rejects
        values = [None if np.isnan(value) else value for value in read.values.tolist()]
        names, kinds = [decoder.names[row] for row in read.series], [Declared(kind).name for kind in read.declared]
        return list(zip(names, read.times.tolist(), values, kinds, strict=True))

    def types(self, *series, message=V1, families=()):
        return {name: kind for name, _, _, kind in self.take(body(series, message, families), message)}


@both_versions
def test_samples_keep_their_times_and_values_and_get_the_names_of_training(message):
    labels = {"path": 'C:\\ "é"\n', "empty": "", "a.b": "1"}
    samples = [(START, 0.1), (START + 1, -1e300), (5000, 0.0), (-5000, 2.0)]
    points = Receiving().take(body([Sent("disk", labels, samples), Sent("idle", samples=[])], message), message)
    assert points == [(series_name("disk", labels), time, value, "NOTHING") for time, value in samples]


@both_versions
def test_only_prometheus_own_nan_is_a_stale_marker(message):
    sent = body([Sent("cpu", samples=[(START, np.nan), (START + 1, np.inf), (START + 2, STALE)])], message)
    assert [each[2:] for each in Receiving().take(sent, message)] == [(None, "NOTHING")] * 2 + [(None, "STALE")]
    assert len(Receiving(receive_retire_stale=False).take(sent, message)) == 2


@pytest.mark.parametrize("together", [False, True])
def test_any_producer_may_declare_and_a_marker_has_no_value(together):
    points = [
        {"series": "a", "value": 1, "__declared__": word} for word in ("counter", "gauge", "stale", "other", None)
    ]
    messages = [json.dumps(each).encode() for each in ([points] if together else points)]
    read = Decoder().decode(messages, np.full(len(messages), START))
    assert [Declared(kind).name for kind in read.declared] == ["COUNTER", "GAUGE", "STALE", "NOTHING", "NOTHING"]
    np.testing.assert_equal(read.values, [1, 1, np.nan, 1, 1])


TYPED = {
    "pgfault": ("pgfault", bodies.COUNTER, "COUNTER"),
    "requests_total": ("requests", bodies.COUNTER, "COUNTER"),
    "queue_count": ("queue_count", bodies.GAUGE, "GAUGE"),
    "wait_bucket": ("wait", bodies.HISTOGRAM, "COUNTER"),
    "pause": ("pause", bodies.SUMMARY, "GAUGE"),
    "pause_sum": ("pause", bodies.SUMMARY, "COUNTER"),
    "backlog_bucket": ("backlog", bodies.GAUGE_HISTOGRAM, "GAUGE"),
    "untyped_total": ("untyped_total", 0, "NOTHING"),
    "of_a_later_version": ("of_a_later_version", 257, "NOTHING"),
}


def test_types_come_with_each_series_in_2_and_from_earlier_metadata_in_1():
    series = [Sent(metric, type=kind) for metric, (_, kind, _) in TYPED.items()]
    expected = {metric: declared for metric, (_, _, declared) in TYPED.items()}
    assert Receiving().types(*series, message=V2) == expected
    receiving = Receiving()
    assert set(receiving.types(*series).values()) == {"NOTHING"}
    assert receiving.types(families=[each[:2] for each in TYPED.values()]) == {}
    assert receiving.types(*series) == expected


def test_metadata_that_may_be_about_another_metric_declares_nothing():
    families = [("jobs", bodies.COUNTER), ("jobs", bodies.GAUGE), ("jobs", bodies.COUNTER), ("bytes", bodies.COUNTER)]
    types = Receiving().types(Sent("jobs"), Sent("bytes"), Sent("bytes_total"), families=families)
    assert types == {"jobs": "NOTHING", "bytes": "NOTHING", "bytes_total": "COUNTER"}


@both_versions
def test_a_native_histogram_is_its_count_and_sum(message):
    waits = [{"count_int": 7, "sum": 1.5, "timestamp": START}, {"sum": STALE, "timestamp": START + 1}]
    sizes = [{"count_float": 2.5, "sum": 9, "timestamp": START, "reset_hint": 3}]
    series = [Sent("wait", {"a": "b"}, [], histograms=waits), Sent("up"), Sent("size", samples=[], histograms=sizes)]
    receiving = Receiving()
    assert sorted(receiving.take(body(series, message), message)) == [
        ("size_count", START, 2.5, "GAUGE"),
        ("size_sum", START, 9, "GAUGE"),
        ("up", START, 1, "NOTHING"),
        ('wait_count{a="b"}', START, 7, "COUNTER"),
        ('wait_count{a="b"}', START + 1, None, "STALE"),
        ('wait_sum{a="b"}', START, 1.5, "COUNTER"),
        ('wait_sum{a="b"}', START + 1, None, "STALE"),
    ]
    assert (receiving.last.floats, receiving.last.histograms) == (1, 3)


def test_a_request_of_prometheus_3_gives_what_its_api_answered():
    recorded = Path(__file__).with_name("recorded")
    points = Receiving().take((recorded / "prometheus-3.5.v2").read_bytes(), V2)
    assert sorted(map(list, points)) == json.loads((recorded / "prometheus-3.5.json").read_text())


@both_versions
@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (Sent("", {"a": "b"}), "no __name__"),
        (Sent("cpu", [("a", "1"), ("a", "2")]), "empty or repeated"),
        (Sent("cpu", {"": "1"}), "empty or repeated"),
        (Sent("cpu", {"a": b"1\xffb\xff2"}), "not UTF-8"),
        (Sent("cpu", {"a": b"1\xfe"}), "not UTF-8"),
        (Sent("cpu\x1b[2J"), "control character, or is not UTF-8, in 'cpu\\x1b[2J'"),
        (Sent("cpu", {"a": "x" * 2000}), "max_name_length, 1,024 characters, in 'cpu'"),
        (Sent("cpu", samples=[(START * 10**6, 1)]), "not milliseconds"),
        (Sent("cpu", samples=[(-(2**63), 1)]), "not milliseconds"),
    ],
)
def test_an_invalid_series_costs_only_itself(bad, fault, message):
    receiving = Receiving()
    for _ in "new", "known":
        assert list(receiving.types(Sent("before"), bad, Sent("after"), message=message)) == ["before", "after"]
        assert fault in receiving.last.fault and receiving.last.floats == 2


def test_what_the_filters_leave_out_is_no_fault_and_leaving_out_up_is_warned_of(caplog):
    receiving = Receiving(include=["node_*"])
    assert list(receiving.types(Sent("node_load1"), Sent("go", {"a": "x" * 2000}), Sent("up"))) == ["node_load1"]
    assert (receiving.last.fault, receiving.last.floats, receiving.last.outcomes["filtered"]) == (None, 3, 2)
    assert "leaves out `up`" in caplog.text


def scrape(replica, second, instance="web1"):
    labels = {"instance": instance, "prometheus": "monitoring/k8s", "prometheus_replica": replica}
    return body([Sent("cpu", labels, [(START + 1000 * second, second)])])


@pytest.mark.parametrize("offset", [0, 1, 7, 13, 14])
def test_a_pair_counts_once_and_either_covers_for_the_other(offset):
    scrapes = [(second, "a") for second in range(0, 600, 15) if not 150 < second < 300]
    scrapes += [(second, "b") for second in range(offset, 450, 15)]
    receiving = Receiving()
    points = [point for second, replica in sorted(scrapes) for point in receiving.take(scrape(replica, second))]
    assert {name for name, *_ in points} == {'cpu{instance="web1"}'}
    gaps = np.diff([value for _, _, value, _ in points])
    assert gaps.min() >= 13.5 and gaps.max() < 30 and points[-1][2] == 585
    assert np.count_nonzero(gaps != 15) <= 3


def test_servers_that_share_out_the_targets_all_count():
    receiving = Receiving()
    taken = [receiving.take(scrape(shard, second, instance=shard)) for second in (0, 15, 30) for shard in "ab"]
    assert list(map(len, taken)) == [1] * 6


def test_no_sample_is_dropped_for_one_that_kafka_did_not_take_and_a_retry_is_written_again():
    receiving = Receiving()
    for second in 0, 15:
        receiving.take(scrape("a", second))
    assert receiving.take(scrape("a", 15))
    assert receiving.take(scrape("a", 30), delivered=False)
    assert receiving.take(scrape("b", 37))


def test_a_flood_of_new_series_takes_bounded_room(monkeypatch):
    monkeypatch.setattr(translator, "LEAST_TABLE_BYTES", 50_000)
    receiving = Receiving(max_series=1)
    for flood in range(20):
        names = [f"junk_{flood}_{number}" for number in range(100)]
        assert list(receiving.types(*map(Sent, names))) == names
        assert len(receiving.translator._table.names) <= 200


@pytest.mark.parametrize(
    ("compressed", "message", "complaint"),
    [
        (b"\xff\xff\xff\xff\x0f" + bytes(10), V1, "4,294,967,295 bytes, more than receive_max_bytes"),
        (snappy(bytes(LIMIT + 1)), V2, "receive_max_bytes"),
        (body([Sent("cpu", {"a": "x" * 100_000})] * 11, V2), V2, "receive_max_bytes"),
        (body([Sent("cpu", samples=[(0, 0)] * 101)]), V1, "max_samples_per_send"),
        (body([Sent("cpu", samples=[])] * 101, V2), V2, "max_samples_per_send"),
        (snappy(b"\x78\x00" * 1001), V1, "1,000 fields"),
    ],
    ids=["claimed size", "real size", "repeated symbols", "samples", "series", "fields"],
)
def test_a_request_past_a_limit_is_refused(compressed, message, complaint, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_SAMPLES", 100)
    monkeypatch.setattr(protobuf, "MAX_FIELDS", 1000)
    with pytest.raises(TooLarge, match=complaint):
        read_request(compressed, message, LIMIT)


def mutated(data, chooser):
    data = bytearray(data)
    for _ in range(chooser.choice([1, 1, 2, 5])):
        at, span = chooser.randrange(len(data) + 1), chooser.choice([0, 1, 1, 1, 4, 1000])
        huge = b"\xff" * chooser.randrange(11) + b"\x01"
        data[at : at + span] = chooser.choice(
            [chooser.randbytes(1), chooser.randbytes(span % 9), huge, data[:at][-30:]]
        )
    return bytes(data)


FUZZED = [
    Sent("cpu", {"host": "web1", "prometheus_replica": "a"}, [(START, 1.5), (START + 1, STALE)], 1, exemplars=1),
    Sent("wait", {"host": "web2"}, [], 3, [{"count_int": 7, "sum": 1.5, "timestamp": START}]),
    Sent("up"),
]


@both_versions
def test_a_mutated_body_is_refused_or_read_as_protobufs_own_library_reads_it(message):
    chooser, receiving, compared = random.Random(1), Receiving(), 0
    original = plain(FUZZED, message, [("cpu", 1)] if message == V1 else [])
    for _ in range(6000):
        data = mutated(original, chooser)
        try:
            receiving.take(snappy(data), message)
            samples = read_request(snappy(data), message, LIMIT).samples
            reference = REQUESTS[message].FromString(data)
        except (Malformed, DecodeError):
            continue
        expected = [(row, s.timestamp, s.value) for row, each in enumerate(reference.timeseries) for s in each.samples]
        read = list(zip(samples.series, samples.times, samples.values, strict=True))[: samples.floats]
        np.testing.assert_equal(read, expected)
        compared += 1
    assert compared > 500
    assert len(receiving.take(body([Sent("still_working")], message), message)) == 1


@both_versions
def test_mutated_compression_is_refused_or_read(message):
    chooser, receiving, refused = random.Random(2), Receiving(), 0
    for _ in range(2000):
        try:
            receiving.take(mutated(body(FUZZED, message), chooser), message)
        except (Malformed, TooLarge):
            refused += 1
    assert 1000 < refused < 2000
