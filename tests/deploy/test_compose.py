"""docker-compose.yml as Compose itself reads it, held against the product. Nothing here needs a Docker engine."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
import typer
import yaml

from outvote.cli.app import app
from outvote.local.jars import KAFKA_VERSION
from outvote.local.programs import Program
from outvote.settings import load_settings
from tests.deploy.files import DASHBOARD, ROOT

COMPOSE = Program("docker-compose", "docker-compose", (2, 20))
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
OURS = ["worker", "console", "trainer", "demo-history", "demo-producer"]


def compose_config(password):
    command = [COMPOSE.find(), "--env-file", os.devnull, "config", "--format", "json"]
    environment = os.environ | {"GRAFANA_PASSWORD": password, "CONSOLE_TOKEN": password * 3}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    result = compose_config("chosen")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def on_host(service, path):
    """The file that a container sees at `path`."""
    [mount] = (each for each in service["volumes"] if each["type"] == "bind" and path.startswith(each["target"]))
    return Path(mount["source"], Path(path).relative_to(mount["target"]))


def parse(arguments):
    name, *rest = arguments
    return typer.main.get_command(app).commands[name].make_context(name, rest).params


def test_grafana_has_no_default_password(services):
    assert services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"] == "chosen"
    refusal = compose_config("")
    assert refusal.returncode != 0
    assert "GRAFANA_PASSWORD" in refusal.stderr


def test_the_console_has_the_chosen_token_and_its_port_is_published_and_checked(services):
    console, port = services["console"], parse(services["console"]["command"])["port"]
    assert console["environment"]["OUTVOTE_CONSOLE_TOKEN"] == "chosen" * 3
    assert [each["target"] for each in console["ports"]] == [port]
    assert f":{port}/healthz" in console["healthcheck"]["test"][-1]


def test_ports_are_on_loopback_and_workers_can_be_scaled(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert not {"ports", "container_name"} & services["worker"].keys()


def test_servers_are_pinned_checked_and_keep_their_data(services):
    assert services["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"
    for name in services.keys() - OURS:
        assert re.search(r":v?\d+\.\d+\.\d+$", services[name]["image"])
        assert services[name]["healthcheck"]["test"]
        assert name in [mount["source"] for mount in services[name]["volumes"] if mount["type"] == "volume"]


def test_mounted_paths_exist_and_are_read_only(services):
    for service in services.values():
        for mount in service["volumes"]:
            assert mount["type"] == "volume" or (Path(mount["source"]).exists() and mount["read_only"])


@pytest.mark.parametrize("name", OURS)
def test_commands_and_settings_are_the_products_and_point_at_the_servers(name, services, monkeypatch):
    service = services[name]
    assert Path(service["build"]["context"], service["build"]["dockerfile"]).read_text() == DOCKERFILE
    for variable, value in service["environment"].items():
        monkeypatch.setenv(variable, value)
    parsed = parse(service["command"])
    settings = load_settings(on_host(service, str(parsed["config"])))
    assert f"INSIDE://{settings.kafka}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert settings.redis == f"redis://redis:{services['redis']['ports'][0]['target']}/0"
    assert set(parsed.get("sources", ())) <= {f"kafka:{each.topic}" for each in settings.inputs}


def test_prometheus_and_the_health_check_find_the_workers_port(services):
    serve = parse(services["worker"]["command"])
    assert serve["host"] == "0.0.0.0"
    assert f":{serve['port']}/healthz" in services["worker"]["healthcheck"]["test"][-1]
    options = dict(option.split("=") for option in services["prometheus"]["command"])
    config = yaml.safe_load(on_host(services["prometheus"], options["--config.file"]).read_text())
    [discovery] = config["scrape_configs"][0]["dns_sd_configs"]
    assert (discovery["names"], discovery["port"]) == (["worker"], serve["port"])


def test_grafana_finds_prometheus_and_the_dashboard(services):
    grafana = services["grafana"]
    provisioning = on_host(grafana, "/etc/grafana/provisioning")
    [source] = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    [provider] = yaml.safe_load((provisioning / "dashboards/outvote.yml").read_text())["providers"]
    assert on_host(grafana, provider["options"]["path"]) == DASHBOARD.parent
    assert on_host(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]) == DASHBOARD


def test_the_image_holds_every_package_and_does_not_run_as_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    copied = {path for line in re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.M) for path in line.split()}
    assert copied >= {*packages, "pyproject.toml", project["project"]["readme"]}
    assert copied == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / path).exists() for path in copied)
    assert int(re.findall(r"^USER (.+)", DOCKERFILE, re.M)[-1]) > 0
    assert parse(json.loads(re.search(r"^CMD (.+)", DOCKERFILE, re.M)[1]))["host"] == "0.0.0.0"
