from pathlib import Path

import pytest

from detectors.core.errors import OutvoteError
from detectors.core.rules import Rule
from outvote.settings import load_settings


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    Path("outvote.toml").write_text('name = "file"\nkafka = "file:1"\nshards = 3\n')
    monkeypatch.setenv("OUTVOTE_NAME", "variable")
    monkeypatch.setenv("OUTVOTE_KAFKA", "variable:1")
    monkeypatch.setenv("OUTVOTE_SHARDS", "")
    settings = load_settings(name="flag", kafka=None)
    assert (settings.name, settings.kafka, settings.shards, settings.keyed) == ("flag", "variable:1", 3, False)


def test_tables_come_from_the_file_and_from_json_in_variables(monkeypatch):
    Path("other.toml").write_text('[[rules]]\nmatch = "cpu*"\nmembers = ["lof"]\n')
    monkeypatch.setenv("OUTVOTE_INPUTS", '[{"topic": "telegraf", "format": "influx"}]')
    settings = load_settings(Path("other.toml"))
    assert settings.rules == [Rule("cpu*", members=("lof",))]
    assert [(each.topic, each.format) for each in settings.inputs] == [("telegraf", "influx")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("shard = 3", "unknown setting shard in outvote.toml: did you mean shards?"),
        ("_env_file = 'x'", "unknown setting _env_file"),
        ("[[rules]]\ndirektion = 'up'", "unknown setting rules.0.direktion"),
        ("[[rules]]\ndirection = 'sideways'", "setting rules.0.direction: Input should be 'both', 'up' or 'down'"),
        ("[[rules]]\ntimezone = 'Mars'", "unknown time zone 'Mars'"),
        ("[[inputs]]\ntopic = 'a'\nfromat = 'influx'", "unknown setting inputs.0.fromat"),
        ("shards = 0", "setting shards: Input should be greater than or equal to 1"),
        ("shards = ", "outvote.toml is not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, complaint):
    Path("outvote.toml").write_text(text)
    with pytest.raises(OutvoteError) as error:
        load_settings()
    assert complaint in str(error.value)


@pytest.mark.parametrize(
    ("variable", "complaint"),
    [("OUTVOTE_KAFAK", "OUTVOTE_KAFAK .* did you mean OUTVOTE_KAFKA"), ("OUTVOTE_INCLUDE", "include.*as JSON")],
)
def test_a_mistake_in_a_variable_is_named(variable, complaint, monkeypatch):
    monkeypatch.setenv(variable, "cpu*")
    with pytest.raises(OutvoteError, match=complaint):
        load_settings()


def test_the_variables_that_kubernetes_adds_for_services_are_no_settings(monkeypatch):
    for service in "OUTVOTE", "OUTVOTE_RECEIVE", "OUTVOTE_KAFKA", "OUTVOTE_REDIS_MASTER":
        links = {"SERVICE_HOST": "10.0.0.11", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP_WEB": "80"}
        links |= {"PORT": "tcp://10.0.0.11:80", "PORT_80_TCP": "tcp://10.0.0.11:80", "PORT_53_UDP_PROTO": "udp"}
        for name, text in (links | {"PORT_80_TCP_PORT": "80", "PORT_80_TCP_ADDR": "10.0.0.11"}).items():
            monkeypatch.setenv(f"{service}_{name}", text)
    Path("outvote.toml").write_text("port = 8100")
    settings = load_settings()
    assert (settings.port, settings.receive_port, settings.kafka) == (8100, 9201, "127.0.0.1:9092")
    monkeypatch.setenv("OUTVOTE_PORT", "8200")
    assert load_settings().port == 8200


def test_a_file_that_was_asked_for_must_exist():
    with pytest.raises(OutvoteError, match="cannot read the settings file absent"):
        load_settings(Path("absent.toml"))


def test_secrets_show_neither_in_the_settings_nor_in_their_errors():
    secrets = {"kafka_password": "hunter2", "redis": "redis://:hunter2@host"}
    with pytest.raises(OutvoteError) as error:
        load_settings(**secrets)
    settings = load_settings(**secrets, kafka_username="me", kafka_sasl_mechanism="PLAIN")
    assert "hunter2" not in f"{error.value} {settings} {settings!r}"
