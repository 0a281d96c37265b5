"""A real Prometheus scrapes a real worker, and answers every query of the dashboard and the rules."""

import json
import re
import time
import uuid
from dataclasses import replace

import httpx
import pytest
import yaml

from detectors.core.durations import DAY, MINUTE
from outvote.demo.faults import Fault, Planted, plant
from outvote.demo.shop import OPENING, normal_metrics
from outvote.local import Worker
from stream_app.access.connection import KafkaConnection
from stream_app.kafka.point_producer import send_points
from tests.deploy.files import DASHBOARD, PROMETHEUS_CONFIG, RULES
from tests.support.prometheus import Prometheus

pytestmark = pytest.mark.servers
BOARD = json.loads(DASHBOARD.read_text())
PANELS = [panel for panel in BOARD["panels"] if panel["type"] != "row"]
# Quotes and a backslash, as Telegraf names a Windows disk.
SERIES = r'disk_busy{device="C:\\"}'


def eventually(ask, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := ask()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return answer


@pytest.fixture(scope="module")
def api(kafka, redis_url, dead_address, tmp_path_factory):
    """Asks a Prometheus whose worker has one incident open, which pages."""
    directory, name = tmp_path_factory.mktemp("monitoring"), uuid.uuid4().hex
    topics = {"inputs": json.dumps([{"topic": name}]), "events_topic": f"{name}-out", "rejects_topic": f"{name}-bad"}
    topics["problems_topic"] = f"{name}-problems"
    paging = {
        "rules": json.dumps([{"match": "disk_busy*", "severity": "page"}]),
        "notify": json.dumps([{"webhook": f"http://{dead_address}", "match": {"team": "nobody"}}]),
    }
    with Worker(
        directory / "worker", kafka=kafka, redis=redis_url, name=name, checkpoint_every="1s", **topics, **paging
    ) as worker:
        config = yaml.safe_load(PROMETHEUS_CONFIG.read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(RULES)]
        [job] = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [worker.address]}]
        (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        with (
            Prometheus(directory / "prometheus", config=directory / "prometheus.yml") as prometheus,
            httpx.Client(base_url=f"{prometheus.url}/api/v1", trust_env=False) as client,
        ):

            def api(path, **parameters):
                return client.get(path, params=parameters).raise_for_status().json()["data"]

            # A rate needs a sample from before the points.
            assert eventually(lambda: api("query", query="outvote_ready == 1")["result"])
            points = normal_metrics(OPENING, OPENING + DAY)
            points = replace(points, names=[SERIES, *points.names[1:]])
            surge = Planted(Fault("", SERIES, 3 * MINUTE, lambda values: values * 50), OPENING + DAY - 3 * MINUTE)
            send_points(KafkaConnection(kafka=kafka), name, plant(points, [surge]))
            assert eventually(lambda: api("query", query=f"outvote_points_total == {len(points)}")["result"])
            yield api


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_every_query_of_a_panel_has_data(panel, api):
    for target in panel["targets"]:
        query = target["expr"].replace("$__rate_interval", "5m").replace("${series:raw}", SERIES)
        # A fallback to a constant must not count as data.
        query = query.removesuffix(" or vector(0)")

        def numbers(query=query):
            return [sample for sample in api("query", query=query)["result"] if sample["value"][1] != "NaN"]

        assert eventually(numbers, 20), query


def test_the_series_menu_offers_the_series_with_the_incident(api):
    [menu] = (variable for variable in BOARD["templating"]["list"] if variable["name"] == "series")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", menu["query"]).groups()
    assert eventually(lambda: SERIES in api(f"label/{label}/values", **{"match[]": metric}))
    assert re.search(menu["regex"].strip("/"), SERIES)


def test_the_problem_rule_fires_and_no_health_rule_does(api):
    def firing():
        return [alert for alert in api("alerts")["alerts"] if alert["state"] == "firing"]

    def ours():
        return [alert for alert in firing() if alert["annotations"]["summary"].startswith(f"{SERIES} is ")]

    assert eventually(ours), api("alerts")
    assert {alert["labels"]["alertname"] for alert in firing()} == {"OutvoteProblem"}


def test_every_rule_evaluates_on_metrics_that_the_worker_has(api):
    def rules():
        return [rule for group in api("rules")["groups"] for rule in group["rules"]]

    assert eventually(lambda: {rule["health"] for rule in rules()} == {"ok"})
    for selector in {
        name for rule in rules() for name in re.findall(r"\b(?:outvote_\w+|up)(?:\{.*?\})?", rule["query"])
    }:
        assert eventually(lambda selector=selector: api("query", query=selector)["result"], 20), selector
