import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from detectors.core.errors import OutvoteError
from outvote.local import LOOPBACK
from stream_app.access import connection
from stream_app.access.connection import KafkaConnection


def test_an_unreachable_kafka_is_named_with_the_remedy(dead_address):
    with pytest.raises(OutvoteError, match=f"Kafka at {dead_address}: cannot connect.*outvote local"):
        KafkaConnection(kafka=dead_address).check()


def test_a_port_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(connection, "PROBE_TIMEOUT", 100)
    with socket.create_server((LOOPBACK, 0)) as mute, pytest.raises(OutvoteError, match="no answer"):
        KafkaConnection(kafka=f"{LOOPBACK}:{mute.getsockname()[1]}").check()


def test_one_live_bootstrap_server_is_enough(kafka, dead_address):
    half_dead = KafkaConnection(kafka=f"{dead_address}, {kafka}")
    half_dead.check()
    assert half_dead.ensure_topic(uuid.uuid4().hex, 2) == 2


def test_workers_may_race_to_create_a_topic(kafka):
    topic = uuid.uuid4().hex
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: KafkaConnection(kafka=kafka).ensure_topic(topic, 3), range(4))) == [3] * 4


def test_a_topic_that_cannot_be_created_is_named(kafka):
    with pytest.raises(OutvoteError, match="refused to create the topic 'two words'"):
        KafkaConnection(kafka=kafka).ensure_topic("two words")


@pytest.mark.parametrize("address", ["", "kafka", "kafka:0", "kafka:99999", "a:1,,b:2", "kafka://me:secret@host:9092"])
def test_a_malformed_address_is_refused_and_not_repeated(address):
    with pytest.raises(ValidationError, match="host:port") as refusal:
        KafkaConnection(kafka=address)
    assert "secret" not in str(refusal.value)


def test_half_of_a_login_is_refused():
    with pytest.raises(ValidationError, match="SASL needs all of"):
        KafkaConnection(kafka_username="me", kafka_password="secret")


@pytest.mark.parametrize("setting", ["kafka_ca_file", "kafka_cert_file"])
@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_an_unusable_certificate_file_is_named(setting, content, tmp_path):
    path = tmp_path / "file.pem"
    if content:
        path.write_text(content)
    with pytest.raises(OutvoteError, match=f"cannot load {setting}.*file.pem"):
        KafkaConnection(**{setting: path}).ssl_context()
