"""The stream with no faults, on real servers."""

import json
import signal

import httpx
import numpy as np
import pandas as pd

from detectors.core.durations import DAY
from tests.support import fleet
from tests.support.deployment import metric, produce, wait_for
from tests.support.history import long_frame, outvote
from tests.support.shell import only_error, run_outvote

A_DAY = DAY // fleet.STEP


def test_the_streams_alerts_are_those_of_detect_with_history(deploy, tmp_path, monkeypatch):
    deployment = deploy()
    frame = long_frame(("web", "db", "cache"), days=9)
    history = frame.timestamp < frame.timestamp.min() + 7 * 86_400
    frame.loc[~history & (np.random.default_rng(0).random(len(frame)) < 0.01), "value"] += 50
    frame[history].to_csv(tmp_path / "history.csv", index=False)
    frame[~history].to_csv(tmp_path / "live.csv", index=False)
    monkeypatch.chdir(tmp_path)
    for name, value in deployment.settings.items():
        monkeypatch.setenv(f"OUTVOTE_{name.upper()}", value if isinstance(value, str) else json.dumps(value))

    outvote("train", "history.csv")
    outvote("send", "live.csv")
    deployment.start()
    outvote("detect", "live.csv", "--history", "history.csv", "--output", "judged.csv")

    deployment.settle()
    events = [event for event in deployment.events() if event["event"] != "resolved" and event["kind"] != "silent"]
    alerts = pd.read_csv("judged.csv").query("alert == 1")
    assert len(alerts) > 5
    assert sorted((event["series"], pd.Timestamp(event["timestamp"])) for event in events) == sorted(
        zip(alerts.series, pd.to_datetime(alerts.timestamp, utc=True), strict=True)
    )
    assert {event["model_version"] for event in events} == {1}


def test_an_unkeyed_backlog_and_then_live_points_are_put_in_order_by_one_worker(deploy):
    deployment, points = deploy(), fleet.live(400, A_DAY + 40)
    models = deployment.train(points.names[:300])
    backlog = A_DAY * 400
    deployment.send(points[:backlog])
    worker = deployment.start()
    deployment.send(points[backlog:])

    assert deployment.outcome() == fleet.expected(*models, points) != {}
    assert metric(worker, "points_total") == len(points)
    assert metric(worker, "early_releases_total") == 0
    assert not [event for event in deployment.events() if event["kind"] == "silent"]


def test_an_unkeyed_backlog_and_then_live_points_are_put_in_order_by_two_workers(deploy):
    deployment, points = deploy(session_timeout="60s"), fleet.live(400, A_DAY + 40)
    models = deployment.train(points.names)
    workers = [deployment.start(), deployment.start()]
    wait_for(lambda: [metric(worker, "shards") * metric(worker, "ready") for worker in workers] == [2, 2], "balance")
    backlog = A_DAY * 400
    for worker in workers:
        worker.process.child.send_signal(signal.SIGSTOP)
    deployment.send(points[:backlog])
    for worker in workers:
        worker.process.child.send_signal(signal.SIGCONT)
    deployment.send(points[backlog:])

    assert deployment.outcome() == fleet.expected(*models, points)
    shares = [metric(worker, "points_total") / len(points) for worker in workers]
    assert sum(shares) == 1 and 0.4 < shares[0] < 0.6


def test_models_are_reloaded_rolled_back_and_deleted_across_a_clean_restart(deploy):
    deployment, points = deploy(), fleet.live(10, 500, spike_share=0.02)
    parts = [points[start : start + 1000] for start in range(0, len(points), 1000)]
    worker = deployment.start()
    story = first = deployment.train(points.names)
    deployment.send(parts[0])
    deployment.settle()
    story = [*story, parts[0], *deployment.train(points.names, seed=1), parts[1]]
    deployment.send(parts[1])
    deployment.settle()
    for name in points.names:
        deployment.registry.rollback(name)
    deployment.send(parts[2])
    story += [*first, parts[2]]

    assert worker.process.stop() == 0
    worker.start()
    deployment.send(parts[3])
    deployment.settle()
    for name in points.names:
        deployment.registry.delete(name)
    deployment.send(parts[4])

    assert deployment.outcome() == fleet.expected(*story, parts[3], *points.names, parts[4])
    events = deployment.events()
    assert len({event["id"] for event in events}) == len(events), "a clean stop repeats nothing"
    assert {event["model_version"] for event in events} == {1, 2, None}


def test_every_point_is_accounted_for_and_rejects_keep_their_bytes_and_origin(deploy):
    deployment = deploy(partitions=1, shards=1, exclude=["debug.*"], max_series=2, max_name_length=20, keyed=True)
    influx = f"{deployment.name}-influx"
    worker = deployment.start(inputs=[{"topic": deployment.topic}, {"topic": influx, "format": "influx"}])

    def point(series, second, value=1.5):
        return json.dumps({"series": series, "timestamp": fleet.START // 1000 + second, "value": value}).encode()

    good = [point("a", 10), point("a", 20), b"[%s,%s]" % (point("b", 10), point("b", 20))]
    skipped = [point("a", 20), point("a", 5), point("a", 30, None), point("debug.x", 10)]
    bad = [b"\xff not JSON", point("n" * 21, 10), point("third", 10)]
    produce(deployment.kafka, deployment.topic, [{0: good + skipped}])
    wait_for(lambda: metric(worker, "points_total"), "the first series")
    produce(deployment.kafka, deployment.topic, [{0: bad}])
    produce(deployment.kafka, influx, [{0: [point("a", 40)]}])
    wait_for(lambda: metric(worker, "rejected_total") == 4, "the rejects")
    deployment.settle()

    assert metric(worker, "messages_total") == 11
    assert metric(worker, "points_total") == metric(worker, "skipped_total") == 4
    for reason in "repeated", "late", "missing", "filtered":
        assert metric(worker, "skipped_total", reason=reason) == 1
    rejects = {}
    for record in deployment.records(deployment.settings["rejects_topic"]):
        headers = {name: value.decode() for name, value in record.headers}
        rejects[headers["topic"], headers["partition"], headers["offset"], headers["reason"]] = record.value, headers
    assert rejects[deployment.topic, "0", "7", "format"][0] == bad[0]
    assert rejects[deployment.topic, "0", "8", "name"][0] == bad[1]
    assert json.loads(rejects[deployment.topic, "0", "9", "series_limit"][0])["series"] == "third"
    assert "`format` setting" in rejects[influx, "0", "0", "format"][1]["detail"]


def test_two_deployments_keep_apart_and_show_incidents_in_bounded_metrics(deploy):
    points = fleet.live(6, 60, spike_share=0)
    points.values[-12:-1] += 60 * (np.arange(11) % 6 < 5)
    ours = deploy(max_exported_series=3, export_series=["*"], every_point=True)
    theirs = deploy(inputs=[{"topic": ours.topic}], silent_after=0)
    ours.train(points.names)
    worker, other = ours.start(), theirs.start()
    ours.send(points)
    ours.settle()
    wait_for(lambda: metric(other, "points_total") == len(points), "the other deployment")

    assert metric(worker, "points_total") == metric(worker, "latency_seconds_count") == len(points)
    assert (metric(worker, "series", state="trained"), metric(other, "series", state="trained")) == (6, 0)
    assert metric(worker, "open_incidents") == metric(worker, "incidents_total") == 5
    assert metric(worker, "incident_open") == 3
    assert len({sample.labels["series"] for sample in worker.samples() if "series" in sample.labels}) == 3
    assert metric(worker, "value") > metric(worker, "upper") > metric(worker, "expected") > metric(worker, "lower")
    assert metric(worker, "votes_total") > 0
    assert len(ours.events()) == 10, "each flagged point"
    with httpx.Client(base_url=f"http://{worker.address}", trust_env=False) as web:
        answers = {path: web.get(path).status_code for path in ("/healthz", "/readyz", "/", "/table/", "/partitioner/")}
    assert list(answers.values()) == [200, 200, 404, 404, 404]


def test_a_series_that_stops_goes_silent_and_comes_back(deploy):
    deployment, points = deploy(silent_grace="300ms"), fleet.live(8, 61, spike_share=0)
    deployment.train(points.names)
    worker = deployment.start()
    step = np.arange(len(points)) // 8
    deployment.send(points[(step < 60) & ((points.series != 3) | (step < 40))])
    wait_for(lambda: metric(worker, "incident_open", series=points.names[3], kind="silent"), "the silence")
    deployment.send(points[step == 60])
    deployment.settle()

    opened, resolved = [event for event in deployment.events() if event["kind"] == "silent"]
    assert (opened["series"], opened["event"], resolved["event"]) == (points.names[3], "opened", "resolved")
    assert opened["incident"] == resolved["incident"] and opened["score"] >= 1


def test_a_changed_number_of_shards_is_refused_with_the_remedy(deploy, tmp_path):
    deployment = deploy()
    deployment.connection.ensure_topic(deployment.shards_topic, 3)
    settings = {name: deployment.settings[name] for name in ("name", "kafka", "redis", "events_topic", "rejects_topic")}
    inputs = json.dumps(deployment.settings["inputs"])
    line = only_error(run_outvote("serve", "--port", "0", cwd=tmp_path, inputs=inputs, **settings))
    assert "Set shards = 3" in line and f"delete the topic {deployment.shards_topic}" in line
