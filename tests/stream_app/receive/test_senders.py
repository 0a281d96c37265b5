"""Real senders scrape a real node exporter, and write through the receiver to a real Kafka and worker."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from outvote.local import Kafka
from stream_app.clock import now
from tests.stream_app.receive.programs import (
    NodeExporter,
    Receiver,
    Vmagent,
    WritingPrometheus,
    scraping,
)
from tests.support.deployment import Deployment, metric, wait_for
from tests.support.shell import run_outvote
from training.sources.prometheus import Prometheus
from training.sources.prometheus_access import PrometheusAccess

pytestmark = pytest.mark.servers
TOKEN = "correct-horse-7"
TRAINED = '{__name__=~"node_load1|node_context_switches_total|node_vmstat_pgfault|up"}'


def receiver_of(deployment):
    inputs = json.dumps(deployment.settings["inputs"])
    return Receiver(deployment.directory / "receiver", kafka=deployment.kafka, inputs=inputs, receive_token=TOKEN)


def messages_of(deployment):
    return [json.loads(record.value) for record in deployment.records(deployment.topic)]


def stored_in(prometheus, query):
    """As training reads and names them."""
    with closing(Prometheus(prometheus.url, PrometheusAccess())) as api:
        points = api.read(query, now() - 3_600_000, now())
    names = [points.names[row] for row in points.series]
    return set(zip(names, points.times.tolist(), points.values.tolist(), strict=True))


def test_a_model_trained_from_prometheus_judges_its_writes_and_restarts_lose_nothing(tmp_path, redis_url):
    with (
        Kafka(tmp_path / "kafka") as kafka,
        Deployment(tmp_path, kafka.address, redis_url, partitions=4) as deployment,
        receiver_of(deployment) as receiver,
        NodeExporter(tmp_path / "node") as node,
    ):
        replica = {"prometheus": "monitoring/k8s", "prometheus_replica": "prometheus-k8s-0"}
        prometheus = WritingPrometheus(
            tmp_path / "prometheus",
            scraping([node.address], "200ms", external_labels=replica),
            url=receiver.url,
            authorization={"credentials": TOKEN},
        )
        deployment.enter_context(prometheus)
        starting = deployment.enter_context(ThreadPoolExecutor()).submit(deployment.start)

        def written(outcome="written"):
            return metric(receiver, "receive_samples_total", outcome=outcome)

        def flows():
            before = written()
            wait_for(lambda: written() > before + 100, "more samples")

        wait_for(lambda: written() and len(stored_in(prometheus, "up")) > 40, "some history")
        settings = {"redis": redis_url, "name": deployment.name}
        trained = run_outvote("train", prometheus.url, "--query", TRAINED, cwd=tmp_path, **settings)
        assert trained.returncode == 0, trained.stdout + trained.stderr
        worker = starting.result()

        for how in signal.SIGKILL, signal.SIGTERM:
            receiver.stop(how)
            receiver.start()
            flows()
        kafka.stop(signal.SIGKILL)
        wait_for(lambda: metric(receiver, "receive_requests_total", code="503"), "a request to be turned away")
        kafka.start()
        flows()
        node.stop()
        wait_for(lambda: written("stale"), "the stale markers")

        stored = stored_in(prometheus, '{__name__=~".+"}')
        wait_for(lambda: stored <= {(m["series"], m["timestamp"], m["value"]) for m in messages_of(deployment)}, "all")
        prometheus.stop()
        deployment.settle()
        messages = messages_of(deployment)
        distinct = {(each["series"], each["timestamp"]) for each in messages if each["value"] is not None}
        assert metric(worker, "points_total") == len(distinct) and metric(worker, "skipped_total", reason="late") == 0
        names = {name for name, _, _ in stored}
        assert (metric(worker, "series", state="trained"), metric(worker, "series")) == (4, len(names))
        [down] = [e for e in deployment.events() if e["series"].startswith("up{") and e["event"] == "opened"]
        assert (down["value"], down["model_version"]) == (0, 1)

        declared = {(each["series"].partition("{")[0], each.get("__declared__")) for each in messages}
        assert {
            ("node_context_switches_total", "counter"),
            ("node_load1", "gauge"),
            ("node_load1", "stale"),
        } <= declared
        assert ("node_vmstat_pgfault", "gauge") not in declared
        kafka.stop(signal.SIGKILL)


def test_vmagent_writes_samples_and_stale_markers(deploy, tmp_path):
    deployment = deploy()
    with (
        receiver_of(deployment) as receiver,
        NodeExporter(tmp_path / "node") as node,
        Vmagent(tmp_path / "vmagent", scraping([node.address], "500ms"), receiver.url, TOKEN),
    ):
        wait_for(lambda: metric(receiver, "receive_samples_total", outcome="written"), "samples")
        node.stop()
        wait_for(lambda: metric(receiver, "receive_samples_total", outcome="stale"), "stale markers")
        assert "Answering" not in receiver.process.output()
    name = f'node_time_seconds{{instance="{node.address}",job="node"}}'
    *samples, marker = (each for each in messages_of(deployment) if each["series"] == name)
    assert samples and all(abs(each["value"] - each["timestamp"] / 1000) < 60 for each in samples)
    assert marker["__declared__"] == "stale"
