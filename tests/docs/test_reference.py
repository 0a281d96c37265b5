import json
import re
import tomllib
from dataclasses import fields

import pytest
from prometheus_client import generate_latest

from detectors.core.rules import Policy, Rule
from outvote.settings import Settings, load_settings
from stream_app.config import Input
from stream_app.monitoring.metrics import REGISTRY
from tests.docs.reference import DOCS, with_tables


def documented(page):
    return set(re.findall(r"^\| `(\w+)` \|", (DOCS / page).read_text(), re.M))


@pytest.mark.parametrize("name", ["settings.md", "monitoring.md", "prometheus.md"])
def test_the_tables_say_what_the_code_says(name):
    page = (DOCS / name).read_text()
    assert page == with_tables(page), "run `make docs`"


def test_every_setting_is_documented_and_nothing_else():
    keys = [field.name.rstrip("_") for field in fields(Rule)]
    assert documented("settings.md") == {*Settings.model_fields, *Input.model_fields, *keys}


def test_every_metric_is_documented():
    assert set(re.findall(r"^# TYPE (outvote_\w+)", generate_latest(REGISTRY).decode(), re.M)) <= documented(
        "monitoring.md"
    )


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", (DOCS / "settings.md").read_text(), re.S))
def test_the_examples_are_valid_settings(example, tmp_path, monkeypatch):
    if "kafka_username" in example:
        monkeypatch.setenv("OUTVOTE_KAFKA_PASSWORD", "as the page says")
    if "kafka_oauth_client_id" in example:
        monkeypatch.setenv("OUTVOTE_KAFKA_OAUTH_CLIENT_SECRET", "as the page says")
    (tmp_path / "example.toml").write_text(example)
    assert load_settings(tmp_path / "example.toml").model_fields_set >= tomllib.loads(example).keys()


@pytest.mark.parametrize("field", fields(Policy), ids=lambda field: field.name)
def test_the_defaults_of_rules_are_the_documented_ones(field):
    assert f"| `{field.name.rstrip('_')}` | `{json.dumps(field.default)}` |" in (DOCS / "settings.md").read_text()
