import json
import subprocess
import uuid

import pytest
from kafka import KafkaProducer

from stream_app.access.connection import KafkaConnection
from tests.support.shell import OUTVOTE, environment, only_error, run_outvote

EVENT = {
    "id": "e1",
    "incident": "i1",
    "event": "opened",
    "kind": "spike",
    "series": "web1.cpu",
    "timestamp": "2026-01-01T00:00:00Z",
    "value": 97.0,
    "expected": 12.1,
    "lower": 8.0,
    "upper": 16.4,
    "score": 3.2,
    "votes": {"iforest": True, "lof": True, "ocsvm": False},
    "model_version": 3,
}


@pytest.fixture
def topic():
    return uuid.uuid4().hex


@pytest.fixture
def publish(kafka, topic):
    def publish(*messages):
        KafkaConnection(kafka=kafka).ensure_topic(topic, 2)
        producer = KafkaProducer(bootstrap_servers=kafka)
        for message in messages:
            producer.send(topic, json.dumps(message).encode(), partition=1).get(30)
        producer.close()

    return publish


def test_the_table_shows_each_event_on_a_line_and_names_stay_text(kafka, topic, publish, tmp_path):
    publish(EVENT, "no event", EVENT | {"series": "[red]a\x1b[2J\nb", "value": None})
    result = run_outvote("watch", "--topic", topic, "--from-beginning", "--count", 2, cwd=tmp_path, kafka=kafka)
    heading, first, second = result.stdout.splitlines()
    assert heading.split()[-3:] == ["score", "votes", "series"]
    assert first.split() == ["2026-01-01", "00:00:00", "opened", "spike", "97", "12.1", "3.2", "2/3", "web1.cpu"]
    assert second.endswith(r"[red]a\x1b[2J\nb")
    assert f"Skipped offset 1 of {topic}-1" in result.stderr


def test_idle_ends_a_watch_that_has_read_everything(kafka, topic, publish, tmp_path):
    publish(EVENT, EVENT | {"id": "e2"})
    result = run_outvote(
        "watch", "--topic", topic, "--from-beginning", "--json", "--idle", 0, cwd=tmp_path, kafka=kafka
    )
    assert result.returncode == 0
    assert list(map(json.loads, result.stdout.splitlines())) == [EVENT, EVENT | {"id": "e2"}]


@pytest.mark.parametrize("topic_exists", [True, False])
def test_a_watch_shows_exactly_what_comes_after_its_start(topic_exists, kafka, topic, publish, tmp_path):
    if topic_exists:
        publish(EVENT | {"id": "old"})
    command = [*OUTVOTE, "watch", "--topic", topic, "--json", "--count", "1", "--idle", "60"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(kafka=kafka), **pipes) as watch:
        assert watch.stderr.readline().startswith("Watching" if topic_exists else "Waiting")
        publish(EVENT, EVENT | {"id": "beyond the count"})
        assert json.loads(watch.stdout.read()) == EVENT
    assert watch.returncode == 0


def test_watching_an_unreachable_kafka_is_one_line(dead_address, tmp_path):
    assert dead_address in only_error(run_outvote("watch", cwd=tmp_path, kafka=dead_address))
