"""Real servers that demand TLS and a login, through the commands."""

import json
import signal
import time

import pytest

from detectors.core.errors import OutvoteError
from outvote.local import Worker
from stream_app.access.connection import KafkaConnection
from tests.support.deployment import metric
from tests.support.secure import LOGIN_SECONDS, PASSWORD, USERNAME, SecureKafka, make_certificates, secure_redis
from tests.support.shell import only_error, run_outvote

pytestmark = pytest.mark.servers
WRONG_PASSWORD = "battery-staple-9"
START = 1_767_225_600


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def broker(certificates, dead_address, tmp_path_factory):
    with SecureKafka(tmp_path_factory.mktemp("kafka"), certificates, dead_address) as broker:
        yield broker
        broker.stop(signal.SIGKILL)


@pytest.fixture(scope="module")
def store(certificates, tmp_path_factory):
    with secure_redis(tmp_path_factory.mktemp("redis"), certificates) as store:
        yield store


@pytest.fixture
def login(broker, certificates):
    return {
        "kafka": broker.sasl_address,
        "kafka_ca_file": certificates.authority,
        "kafka_sasl_mechanism": "SCRAM-SHA-512",
        "kafka_username": USERNAME,
        "kafka_password": PASSWORD,
    }


def write_points(path, minutes, spike_at=None):
    rows = (f"cpu,{START + 60 * minute},{500 if minute == spike_at else 10 + minute * 7 % 5}\n" for minute in minutes)
    path.write_text("series,timestamp,value\n" + "".join(rows))


def test_every_command_works_over_tls_with_a_login(login, store, tmp_path):
    settings = login | {"redis": store.url}
    write_points(tmp_path / "past.csv", range(600))
    write_points(tmp_path / "now.csv", range(600, 700), spike_at=650)

    def run(*arguments, **other):
        result = run_outvote(*arguments, cwd=tmp_path, **settings | other)
        assert result.returncode == 0, result.stderr
        assert PASSWORD not in result.stdout + result.stderr
        return result.stdout

    run("send", "past.csv", "--topic", "past", kafka_sasl_mechanism="PLAIN")
    run("train", "kafka:past")
    with Worker(tmp_path / "worker", **settings) as worker:
        run("send", "now.csv")
        event = json.loads(run("watch", "--from-beginning", "--json", "--count", 1, "--idle", 120))
        time.sleep(2 * LOGIN_SECONDS)
        assert metric(worker, "faults_total") == 0 and metric(worker, "rebalances_total") == 1, "logging in again"
    assert (event["event"], event["value"], event["model_version"]) == ("opened", 500, 1)
    assert PASSWORD not in (worker.directory / "server.log").read_text()


@pytest.mark.parametrize(
    ("command", "mechanism"),
    [(["send", "absent.csv"], "PLAIN"), (["serve", "--port", 0], "SCRAM-SHA-512"), (["watch"], "SCRAM-SHA-512")],
)
def test_a_wrong_kafka_password_is_one_line_without_it(command, mechanism, login, store, tmp_path):
    wrong = login | {"kafka_sasl_mechanism": mechanism, "kafka_password": WRONG_PASSWORD}
    result = run_outvote(*command, cwd=tmp_path, redis=store.url, **wrong)
    assert f"Kafka at {login['kafka']}: login of '{USERNAME}' refused" in only_error(result)
    assert WRONG_PASSWORD not in result.stdout + result.stderr


def test_a_wrong_redis_password_is_one_line_without_it(login, store, tmp_path):
    result = run_outvote("serve", "--port", 0, cwd=tmp_path, redis=store.url.replace(PASSWORD, WRONG_PASSWORD), **login)
    assert f"Redis at {store.address} refused the login" in only_error(result)
    assert WRONG_PASSWORD not in result.stdout + result.stderr


NO_SASL = {"kafka_sasl_mechanism": None, "kafka_username": None, "kafka_password": None}


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"kafka_ca_file": None, "kafka_tls": True}, "certificate not trusted"),
        ({"kafka_ca_file": None}, "Check that kafka_tls"),
        ({"kafka_sasl_mechanism": "SCRAM-SHA-256"}, "SCRAM-SHA-256 is not offered"),
        (NO_SASL, "kafka_sasl_mechanism suit this port"),
    ],
)
def test_a_mistake_in_the_security_settings_is_named(mistake, complaint, login):
    with pytest.raises(OutvoteError, match=complaint):
        KafkaConnection(**login | mistake).check()


def test_mutual_tls_needs_the_clients_certificate(broker, certificates):
    trusting = {"kafka": broker.mutual_address, "kafka_ca_file": certificates.authority}
    with pytest.raises(OutvoteError, match="kafka_cert_file"):
        KafkaConnection(**trusting).check()
    identified = KafkaConnection(**trusting, kafka_cert_file=certificates.identity)
    identified.check()
    assert identified.ensure_topic("mutual", 2) == 2


def test_a_broker_that_advertises_a_dead_address_is_found_out(broker, dead_address):
    with pytest.raises(OutvoteError, match=f"on to {dead_address}: cannot connect.*advertised.listeners"):
        KafkaConnection(kafka=broker.misleading_address).check()
