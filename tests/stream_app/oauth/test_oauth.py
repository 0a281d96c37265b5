"""OAUTHBEARER, with a real broker. MSK's signer runs on made-up credentials, and contacts nobody."""

import asyncio
import base64
import json
import os
import signal
import time
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from pydantic import ValidationError

from detectors.core.errors import OutvoteError
from detectors.core.events import Event
from outvote.local import Worker
from stream_app.access.connection import KafkaConnection
from stream_app.access.oauth import ClientCredentials, MskSigner, Tokens
from stream_app.kafka.event_consumer import open_watcher
from stream_app.kafka.point_producer import open_sender
from tests.stream_app.oauth.issuer import CLIENT_ID, SECRET, TOKEN_SECONDS, Issuer, OAuthKafka
from tests.stream_app.receive.bodies import START, Sent, body, headers
from tests.stream_app.receive.programs import Receiver
from tests.support import fleet
from tests.support.deployment import metric, wait_for
from tests.support.shell import only_error, run_outvote


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def login(issuer, tmp_path_factory):
    with OAuthKafka(tmp_path_factory.mktemp("kafka"), issuer) as broker:
        yield {
            "kafka": broker.oauth_address,
            "kafka_sasl_mechanism": "OAUTHBEARER",
            "kafka_oauth_token_url": issuer.url,
            "kafka_oauth_client_id": CLIENT_ID,
            "kafka_oauth_client_secret": SECRET,
            "kafka_oauth_scope": "kafka",
        }
        broker.stop(signal.SIGKILL)


@pytest.mark.servers
def test_every_client_goes_on_after_its_tokens_expire(login, issuer, redis_url, tmp_path):
    """The worker and the receiver use librdkafka, and the sender and the watchers aiokafka. Some are idle meanwhile."""
    extensions = {"logicalCluster": "one"}
    connection, points = KafkaConnection(**login, kafka_oauth_extensions=extensions), fleet.live(1, 200, spike_share=0)
    points.values[-10] = 1000
    settings = login | {"redis": redis_url, "name": "oauth", "kafka_oauth_extensions": json.dumps(extensions)}

    def write(step):
        content = body([Sent("written", samples=[(START + 1000 * step, 1)])])
        return httpx.post(receiver.url, content=content, headers=headers(), timeout=120, trust_env=False).status_code

    async def run():
        async with (
            asyncio.timeout(180),
            open_sender(connection, "metrics") as sender,
            open_watcher(connection, "anomalies", Event, print) as watcher,
            open_watcher(connection, "not-there-yet", Event, print) as waiting,
        ):
            await sender.send(points[:100])
            expired = time.monotonic() + 2 * TOKEN_SECONDS + 2
            while time.monotonic() < expired:
                await waiting.poll()
            assert await watcher.caught_up()
            await sender.send(points[100:])
            while 1000 not in [event.value for event in await watcher.poll()]:
                pass

    with Worker(tmp_path / "worker", **settings) as worker, Receiver(tmp_path / "receiver", **settings) as receiver:
        admin = connection.admin()
        assert admin.describe(["metrics"]) and write(0) == 204
        asyncio.run(run())
        assert admin.describe(["metrics"]) and write(1) == 204
        wait_for(lambda: metric(worker, "points_total") == len(points) + 2, "every point")
        assert (metric(worker, "faults_total"), metric(worker, "rebalances_total")) == (0, 1)
        logs = worker.process.output() + receiver.process.output()
    assert not any(secret in logs for secret in [SECRET, *issuer.issued])


@pytest.mark.servers
def test_a_refused_client_and_a_refused_token_are_each_one_line(login, issuer, tmp_path):
    wrong = run_outvote("watch", cwd=tmp_path, **login | {"kafka_oauth_client_secret": "battery-staple-9"})
    assert "answered 401 'invalid_client'" in only_error(wrong) and "battery-staple-9" not in wrong.stderr
    elsewhere = run_outvote("watch", cwd=tmp_path, **login | {"kafka_oauth_scope": "another-service"})
    assert "token refused" in only_error(elsewhere) and issuer.issued[-1] not in elsewhere.stderr


def test_a_token_is_shared_renewed_early_and_kept_while_its_server_is_down(monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr("stream_app.access.oauth.time", type("Clock", (), {"time": lambda: clock[0]}))

    def after(seconds):
        clock[0] = 1000 + seconds
        return tokens.current().expires - 1000

    with Issuer() as issuer:
        tokens = Tokens(ClientCredentials(issuer.url, CLIENT_ID, SECRET, None, None), {})
        assert [after(0), after(2), after(3)] == [5, 5, 8]
        issuer.failing = True
        assert after(7) == 8
        with pytest.raises(OutvoteError, match="answered 503"):
            after(8)
        issuer.failing = False
        assert after(9) == 14


def test_an_unreachable_token_endpoint_is_named(dead_address):
    with pytest.raises(OutvoteError, match=r"no token from kafka_oauth_token_url: .*refused"):
        ClientCredentials(f"http://{dead_address}", CLIENT_ID, SECRET, None, None).fetch()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"kafka_sasl_mechanism": "OAUTHBEARER"}, "OAuth needs"),
        ({"kafka_sasl_mechanism": "OAUTHBEARER", "kafka_username": "me", "kafka_password": "x"}, "OAuth needs"),
        ({"kafka_oauth_client_id": "me"}, "OAuth needs"),
        ({"kafka_msk_region": "eu-west-1", "kafka_sasl_mechanism": "PLAIN"}, "a login of its own"),
        ({"kafka_oauth_extensions": {"pool": "a\x01auth=b"}}, "kafka_oauth_extensions"),
    ],
)
def test_a_login_that_is_partial_or_mixed_is_refused(settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        KafkaConnection(**settings)


@pytest.fixture
def without_aws(monkeypatch):
    """Nothing of the developer's own is found, and no metadata service is asked."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG":
        monkeypatch.setenv(name, os.devnull)


def test_both_clients_get_msk_a_signed_request_over_tls(without_aws, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUPKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    connection = KafkaConnection(kafka_msk_region="eu-west-1")
    librdkafka, aiokafka = connection.librdkafka_options(), connection.aiokafka_options()
    assert (librdkafka["security.protocol"], librdkafka["sasl.mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    assert (aiokafka["security_protocol"], aiokafka["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    token, expires, *_ = librdkafka["oauth_cb"](None)
    assert asyncio.run(aiokafka["sasl_oauth_token_provider"].token()) == token
    assert 600 < expires - time.time() <= 900
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query)
    assert query["Action"] == ["kafka-cluster:Connect"]
    assert query["X-Amz-Credential"][0].split("/")[::2] == ["MADEUPKEY", "eu-west-1", "aws4_request"]


def test_missing_aws_credentials_are_named(without_aws):
    with pytest.raises(OutvoteError, match="no AWS credentials"):
        MskSigner("eu-west-1").fetch()
