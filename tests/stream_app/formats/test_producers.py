"""Producers that others wrote, through a real broker and a real worker to an event."""

import json
import socket
import subprocess
import time
from uuid import uuid4

import numpy as np
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.resources import Resource

from detectors.core.durations import SECOND
from detectors.core.events import rfc3339
from detectors.core.points import Declared
from outvote.local import Process, Worker
from stream_app.access.connection import KafkaConnection
from stream_app.formats import Decoder
from stream_app.kafka.history_reader import read_topic
from tests.support.shell import system_program

NAME = f"producers-{uuid4().hex}"
TOPICS = {format: f"{NAME}-{format}" for format in ("influx", "otlp", "collectd")}
EVENTS, REJECTS = f"{NAME}-events", f"{NAME}-rejects"
CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
PATIENCE = 60  # seconds

SPIKE = 5000.0
VALUES = [*np.random.default_rng(0).normal(50, 1, 600).round(2).tolist(), SPIKE]
SECONDS = [int(time.time()) + 10 * (step - len(VALUES)) for step in range(len(VALUES))]

COLLECTD_CONFIG = """
Hostname "web1"
FQDNLookup false
BaseDir "{folder}"
PIDFile "{folder}/pid"
WriteThreads 1
LoadPlugin memory
LoadPlugin unixsock
LoadPlugin write_kafka
<Plugin unixsock>
  SocketFile "{folder}/socket"
</Plugin>
<Plugin write_kafka>
  Property "metadata.broker.list" "{kafka}"
  <Topic "{topic}">
    Format JSON
  </Topic>
</Plugin>
"""


@pytest.fixture(scope="module", autouse=True)
def worker(kafka, redis_url, tmp_path_factory):
    for topic in TOPICS.values():
        KafkaConnection(kafka=kafka).ensure_topic(topic, 1)
    inputs = json.dumps([{"topic": topic, "format": format} for format, topic in TOPICS.items()])
    settings = {"name": NAME, "inputs": inputs, "events_topic": EVENTS, "rejects_topic": REJECTS, "shards": 2}
    with Worker(tmp_path_factory.mktemp("worker"), kafka=kafka, redis=redis_url, **settings) as running:
        yield running


def first_record(kafka, topic, wanted):
    consumer = KafkaConsumer(bootstrap_servers=kafka, auto_offset_reset="earliest", consumer_timeout_ms=PATIENCE * 1000)
    try:
        consumer.assign([TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)])
        return next(filter(wanted, consumer))
    finally:
        consumer.close()


def spike_event(kafka, series):
    return json.loads(
        first_record(
            kafka, EVENTS, lambda record: record.key == series.encode() and json.loads(record.value)["value"] == SPIKE
        ).value
    )


def kcat(kafka, topic, lines, *options):
    command = [system_program("kcat"), "-P", "-b", kafka, "-t", topic, *options]
    text = "\n".join(lines)
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True, timeout=PATIENCE).stderr


@pytest.mark.parametrize("codec", CODECS)
def test_kcat_with_each_compression_codec(kafka, codec):
    lines = [f"cpu,codec={codec} user={value} {at}000000000" for at, value in zip(SECONDS, VALUES, strict=True)]
    log = kcat(kafka, TOPICS["influx"], lines, "-z", codec, "-d", "msg")
    # librdkafka quietly sends plain batches when it doubts the broker.
    assert f"{'uncompressed' if codec == 'none' else codec})" in log

    series = f'cpu_user{{codec="{codec}"}}'
    event = spike_event(kafka, series)
    assert (event["event"], event["timestamp"]) == ("opened", rfc3339(SECONDS[-1] * SECOND))
    history = read_topic(KafkaConnection(kafka=kafka), TOPICS["influx"], Decoder("influx", include=[series]))
    assert history.points.values.tolist() == VALUES


def test_a_message_in_the_wrong_format_is_published_with_the_remedy(kafka, worker):
    message = '{"series": "web1.cpu", "value": 1}'
    kcat(kafka, TOPICS["influx"], [message])
    headers = dict(first_record(kafka, REJECTS, lambda record: record.value == message.encode()).headers)
    assert headers["reason"] == b"format" and b"`format` setting" in headers["detail"]


def test_the_opentelemetry_sdk(kafka):
    reader = InMemoryMetricReader()
    meter = MeterProvider([reader], Resource.create({"service.name": "api", "service.instance.id": "1"})).get_meter("m")
    depth, requests, latency = (
        meter.create_gauge("depth"),
        meter.create_counter("calls"),
        meter.create_histogram("took"),
    )
    producer = KafkaProducer(bootstrap_servers=kafka)
    for value in VALUES:
        time.sleep(0.002)  # the SDK reads its own clock, and Outvote's counts milliseconds
        depth.set(value, {"queue": "orders"})
        requests.add(3)
        latency.record(0.5)
        producer.send(TOPICS["otlp"], encode_metrics(reader.get_metrics_data()).SerializeToString())
    producer.close()

    source = 'service.instance.id="1",service.name="api"'
    assert spike_event(kafka, f'depth{{queue="orders",{source}}}')["event"] in ("opened", "escalated")
    history = read_topic(KafkaConnection(kafka=kafka), TOPICS["otlp"], Decoder("otlp"))
    counters = {name for name, kind in history.declared.items() if kind == Declared.COUNTER}
    totals = {series.name: series.values[-1] for series in history.points.by_series() if series.name in counters}
    each = {"calls": 3, "took_count": 1, "took_sum": 0.5}
    assert totals == {f"{name}{{{source}}}": amount * len(VALUES) for name, amount in each.items()}


def test_collectd(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")  # short, as a socket's path must be
    (folder / "config").write_text(COLLECTD_CONFIG.format(folder=folder, kafka=kafka, topic=TOPICS["collectd"]))
    command = [system_program("collectd", "/usr/sbin/collectd"), "-f", "-C", folder / "config"]
    with Process(command, folder / "log") as collectd, socket.socket(socket.AF_UNIX) as control:
        while control.connect_ex(str(folder / "socket")):
            assert collectd.running, collectd.output()
            time.sleep(0.05)
        with control.makefile("rw") as talk:
            for at, value in zip(SECONDS, VALUES, strict=True):
                print(f"PUTVAL web1/shop/queue_length-orders interval=10 {at}:{value}", file=talk, flush=True)
                assert talk.readline().startswith("0 Success")
        event = spike_event(kafka, 'shop_queue_length{host="web1",type_instance="orders"}')

    assert (event["event"], event["timestamp"]) == ("opened", rfc3339(SECONDS[-1] * SECOND))
    history = read_topic(KafkaConnection(kafka=kafka), TOPICS["collectd"], Decoder("collectd"))
    assert 'memory{host="web1",type_instance="used"}' in history.points.names and not history.rejected
