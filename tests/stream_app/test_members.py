"""Neural members in the stream, on real servers."""

import json
import signal

import pandas as pd
import pytest
from msgspec.structs import replace

from detectors.neural import NEEDS_TORCH
from tests.support import fleet
from tests.support.deployment import metric
from tests.support.history import DAY, long_frame, outvote
from tests.support.subjects import model, needs_torch

pytestmark = needs_torch

RULES = [{"match": "web", "members": ["full"], "vote": "share"}, {"match": "db", "members": ["lstm_ae"]}]


def test_the_full_ensemble_and_an_lstm_flag_the_points_that_detect_flags(deploy, tmp_path, monkeypatch):
    deployment = deploy(rules=RULES, every_point=True)
    frame = long_frame(("web", "db"), days=5)
    point = frame.groupby("series").cumcount()
    frame.loc[(point % 150 < 4) & (point > 3 * DAY), "value"] += 150
    monkeypatch.chdir(tmp_path)
    frame[point < 3 * DAY].to_csv("history.csv", index=False)
    frame[point >= 3 * DAY].to_csv("live.csv", index=False)
    for name, value in deployment.settings.items():
        monkeypatch.setenv(f"OUTVOTE_{name.upper()}", value if isinstance(value, str) else json.dumps(value))

    outvote("train", "history.csv")
    outvote("detect", "live.csv", "--history", "history.csv", "--output", "judged.csv")
    # A crash in the middle of an incident: the next worker must find the windows as they were.
    crash = 7 * 150 + 2
    for part in (point >= 3 * DAY) & (point < crash), point >= crash:
        frame[part].to_csv("part.csv", index=False)
        outvote("send", "part.csv")
        worker = deployment.start(session_timeout="6s", checkpoint_every="1s")
        deployment.settle()
        worker.stop(signal.SIGKILL)

    events = {event["id"]: event for event in deployment.events() if event["event"] != "resolved"}.values()
    events = sorted((e for e in events if e["kind"] != "silent"), key=lambda e: (e["series"], e["timestamp"]))
    flagged = pd.read_csv("judged.csv").query("anomaly == 1").sort_values(["series", "timestamp"])
    assert flagged.series.value_counts()[["web", "db"]].min() >= 8
    assert [(event["series"], pd.Timestamp(event["timestamp"])) for event in events] == list(
        zip(flagged.series, pd.to_datetime(flagged.timestamp, utc=True), strict=True)
    )
    assert [event["score"] for event in events] == pytest.approx(flagged.score.tolist(), rel=1e-3)
    assert ["+".join(name for name, yes in event["votes"].items() if yes) for event in events] == flagged.votes.tolist()
    assert {tuple(event["votes"]) for event in events} == {
        ("iforest", "dbscan", "thymeboost", "ocsvm", "lof", "tadgan"),
        ("lstm_ae",),
    }


def test_a_worker_without_torch_names_the_remedy_and_watches_the_series_online(deploy, tmp_path, monkeypatch):
    deployment, points = deploy(), fleet.live(2, 400, spike_share=0)
    points.values[700:702] += 500
    deployment.registry.publish(replace(model("autoencoder"), series=points.names[0], end=fleet.START - 1))
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    worker = deployment.start()
    deployment.send(points)

    assert deployment.outcome() == fleet.expected(points) != {}
    assert NEEDS_TORCH in worker.process.output()
    assert metric(worker, "faults_total") > 0
