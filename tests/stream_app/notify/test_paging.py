"""From points to pages, with real workers, Kafka, Redis and Alertmanager."""

import signal
import threading

import pytest

from detectors.core.names import series_name
from detectors.core.rules import Rules
from detectors.groups.model import GroupModel
from tests.stream_app.notify.receivers import Alertmanager, Sink
from tests.support.deployment import metric, wait_for
from tests.support.groups import Plain, at
from training.store.registry import GroupRegistry

SECRET = "s3cret-in-the-path"


def shop_of(steps, **services):
    """Each service has a team and a number of pods."""
    names = [
        series_name("latency", {"service": service, "k8s.pod.name": f"{service}-{number}", "team": team})
        for service, (team, pods) in services.items()
        for number in range(pods)
    ]
    return Plain(names, steps)


def train(deployment, shop):
    for model in shop.models(Rules()):
        registry = GroupRegistry(deployment.redis, deployment.name) if isinstance(model, GroupModel) else None
        (registry or deployment.registry).publish(model)


def send(deployment, shop, start, end):
    points = shop.points()
    deployment.send(points[(points.times >= at(start)) & (points.times < at(end))])


@pytest.fixture
def hanging():
    """A receiver that takes no request until it is let go."""
    gate = threading.Event()
    with Sink(lambda _: 503 if not gate.is_set() and gate.wait() else 200) as sink:
        sink.let_go = gate.set
        yield sink
        gate.set()


def test_an_outage_of_220_pods_is_one_alert_through_a_crash_and_a_restart(deploy, tmp_path, dead_address, hanging):
    shop = shop_of(60, checkout=("payments", 220), search=("discovery", 20))
    shop.values[20:30, shop.where("checkout")[:40]] += 200
    shop.values[25:30, shop.where("checkout")[40:]] += 200
    with Sink() as on_call, Alertmanager(tmp_path / "alertmanager", on_call.url) as alertmanager:
        cluster = [f"http://{dead_address}/{SECRET}", alertmanager.url]
        deployment = deploy(
            notify=[{"alertmanager": cluster, "resend_every": "1s"}, {"webhook": f"{hanging.url}/{SECRET}"}],
            console_url="https://console.example/outvote/",
            hold="1s",
            session_timeout="4s",
            checkpoint_every="1h",
        )
        train(deployment, shop)
        worker, silence = deployment.start(), alertmanager.amtool("silence", "add", "team=payments", "--comment=test")
        send(deployment, shop, 0, 24)
        [held] = wait_for(lambda: alertmanager.alerts("--silenced", "team=payments"), "the silenced alert")
        assert (held["status"]["silencedBy"], held["annotations"]["series_count"]) == ([silence], "40")

        worker.stop(signal.SIGKILL)
        send(deployment, shop, 24, 30)
        worker = deployment.start()

        def grown():
            return [each for each in alertmanager.alerts("--silenced") if each["annotations"]["series_count"] == "220"]

        wait_for(grown, "the alert to grow")
        assert on_call.requests == []
        alertmanager.amtool("silence", "expire", silence)
        wait_for(on_call.documents, "the notification")

        alertmanager.stop()
        alertmanager.start()
        [alert] = wait_for(lambda: alertmanager.alerts("team=payments"), "the alert to be sent again")
        assert len(alertmanager.alerts()) == 1
        assert alert["fingerprint"] == held["fingerprint"]
        problem = alert["labels"].pop("problem")
        own = {"alertname": "OutvoteProblem", "outvote": deployment.name, "severity": "critical"}
        assert alert["labels"] == own | {"service": "checkout", "team": "payments"}
        assert alert["annotations"]["summary"].endswith("times the usual on 220 of 220 pods of checkout")
        assert alert["generatorURL"] == f"https://console.example/outvote/problems/{problem}"
        assert float(alert["annotations"]["value"]) > 200 > float(alert["annotations"]["expected"])

        send(deployment, shop, 30, 60)
        wait_for(lambda: on_call.documents()[1:], "the resolution")
        assert metric(worker, "waiting_notifications", receiver="webhook-1") == 2
        assert metric(worker, "notification_age_seconds", receiver="webhook-1") > 0
        hanging.let_go()
        wait_for(lambda: hanging.documents()[1:], "the page that waited")
        wait_for(lambda: not metric(worker, "waiting_notifications"), "the queues to empty")
        assert [(each["event"], each["late"]) for each in hanging.documents()] == [("opened", True), ("resolved", True)]
        assert len({request.headers["webhook-id"] for request in hanging.requests}) == 2
        notified = [(each["status"], each["fingerprint"]) for told in on_call.documents() for each in told["alerts"]]
        assert notified == [("firing", held["fingerprint"]), ("resolved", held["fingerprint"])]
        assert alertmanager.alerts() == []

    assert metric(worker, "notifications_total", receiver="alertmanager-1", outcome="failed") > 0
    assert "alertmanager-1 is failing, and will be retried: instance 1: cannot connect" in worker.process.output()
    keys = list(deployment.redis.scan_iter(f"{deployment.name}:shard:notifier:*"))
    stored = deployment.redis.lrange(f"{deployment.name}:shard:notifier:checkpoint", 0, -1)
    assert stored and SECRET not in repr([worker.process.output(), worker.samples(), keys, stored])


def test_a_backlog_pages_each_team_for_what_is_still_open_and_for_nothing_else(deploy):
    shop = shop_of(460, old=("a", 5), lasting=("b", 5), missed=("c", 5), shared=("d", 6), calm=("e", 19))
    for pod, team in zip(shop.where("shared")[2:], [',team="b2"', ',team="b2"', "", ""], strict=True):
        shop.names[pod] = shop.names[pod].replace(',team="d"', team)
    shop.values[20:26, shop.where("old")] += 200
    shop.values[70:, shop.where("lasting")] = float("nan")
    shop.values[100:106, shop.where("missed")] += 200
    shop.values[200:206, shop.where("missed")] += 200
    shop.values[394:402, shop.where("shared")] += 200
    with Sink() as team_b, Sink() as others:
        receivers = [{"webhook": team_b.url, "match": {"team": "b*"}}, {"webhook": others.url, "fallback": True}]
        deployment = deploy(route_by=["team"], hold="1s", fetch_bytes=1000)
        deployment.connection.ensure_topic(deployment.settings["problems_topic"], 3)
        train(deployment, shop)
        without_notify = deployment.start()
        send(deployment, shop, 0, 90)
        assert len(deployment.problems()) == 2
        without_notify.stop()
        send(deployment, shop, 90, 400)

        def told(sink, event):
            return sorted(
                (each["labels"]["service"], each["route"].get("team", ""), each["series_count"])
                for each in sink.documents()
                if each["event"] == event
            )

        first = deployment.start(notify=receivers)
        wait_for(lambda: len(told(others, "opened")) >= 2 and len(told(team_b, "opened")) >= 2, "the pages")
        deployment.start(notify=receivers)
        first.stop()
        send(deployment, shop, 400, 460)
        wait_for(lambda: len(told(others, "resolved")) >= 2 and told(team_b, "resolved"), "the resolutions")
        assert told(team_b, "opened") == [("lasting", "b", 5), ("shared", "b2", 2)]
        assert told(team_b, "resolved") == [("shared", "b2", 2)]
        assert told(others, "opened") == told(others, "resolved") == [("shared", "", 2), ("shared", "d", 2)]
        assert sum(each["severity"] == "page" for *_, each in deployment.problems().values()) == 5
