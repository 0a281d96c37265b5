"""Models from the history of real servers, in a real worker."""

import json

import numpy as np
import pytest

from detectors.core.events import rfc3339
from tests.support.backfill import WritablePrometheus
from tests.support.deployment import metric, produce
from tests.support.history import DAY, START, daily, outvote

pytestmark = pytest.mark.servers
LABELS = {"zone": 'é "1"', "host": "a"}
SERIES = 'load{host="a",zone="é \\"1\\""}'
SECONDS, VALUES = daily(days=8)
PAST = 7 * DAY


def adapter_message(seconds, value):
    """As prometheus-kafka-adapter passes on what Prometheus has scraped."""
    timestamp = rfc3339(int(seconds) * 1000)
    labels = {"__name__": "load", **LABELS}
    return json.dumps({"timestamp": timestamp, "value": str(value), "name": "load", "labels": labels}).encode()


def train(deployment, *source):
    outvote("train", *source, "--redis", deployment.settings["redis"], "--name", deployment.name)


def test_a_model_from_prometheus_judges_the_same_series_on_the_topic(deploy, tmp_path):
    deployment = deploy()
    with WritablePrometheus(tmp_path / "prometheus") as server:
        server.write([({"__name__": "load", **LABELS}, SECONDS[:PAST] * 1000, VALUES[:PAST])])
        train(deployment, server.url, "--query", "load", "--since", START, "--until", SECONDS[PAST])
    worker = deployment.start(inputs=[{"topic": deployment.topic, "format": "prometheus"}])
    # The day's peak is moved to its mean, which is an ordinary value to anything that does not know the season.
    values, peak = VALUES[PAST:].copy(), DAY // 4
    values[peak] = 50
    produce(deployment.kafka, deployment.topic, [{0: list(map(adapter_message, SECONDS[PAST:], values))}])

    opened, *_ = deployment.outcome()[SERIES]
    assert (opened["timestamp"], opened["model_version"]) == (rfc3339(int(SECONDS[PAST + peak]) * 1000), 1)
    assert opened["expected"] == pytest.approx(70, abs=2)
    assert metric(worker, "series", state="trained") == metric(worker, "series") == 1


def test_a_producers_wrong_clock_does_not_put_a_model_off(deploy):
    deployment = deploy()
    seconds = np.append(SECONDS[:PAST], SECONDS[PAST:] + 50 * 365 * 86_400)
    produce(deployment.kafka, deployment.topic, [{0: list(map(adapter_message, seconds, VALUES))}])
    train(deployment, f"kafka:{deployment.topic}", "--format", "prometheus", "--kafka", deployment.kafka)
    assert deployment.registry.get(SERIES).end == SECONDS[PAST - 1] * 1000
