"""`outvote train`, and `outvote models` on what it stored."""

import json
import signal
import time
from uuid import uuid4

import numpy as np
import psutil
import pytest

from detectors.core.errors import OutvoteError
from outvote.local import Process
from tests.support.history import DAY, long_frame, outvote
from tests.support.shell import OUTVOTE, survivors
from training.job import run
from training.store.registry import Registry, connect


@pytest.fixture(autouse=True)
def registry(tmp_path, monkeypatch, redis_url):
    name = uuid4().hex
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OUTVOTE_REDIS", redis_url)
    monkeypatch.setenv("OUTVOTE_NAME", name)
    long_frame(days=4).to_csv("history.csv", index=False)
    return Registry(connect(redis_url), name)


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.running and time.monotonic() < deadline, process.output()
        time.sleep(0.02)


def test_models_are_stored_listed_shown_rolled_back_and_deleted(registry):
    assert "no models yet" in outvote("models", "list").stderr
    assert outvote("train", "history.csv").stdout == "Fitted 2 models.\n"
    outvote("train", "history.csv", "--match", "w*", "--members", "lof", "--force")
    listed = [line.split()[:2] for line in outvote("models", "list").stdout.splitlines()]
    assert listed == [["series", "version"], ["db", "1"], ["web", "2"]]
    (web,) = json.loads(outvote("models", "list", "w*", "--json").stdout)
    assert (web["members"], web["periods"], web["start"]) == (["lof"], ["1d"], "2026-01-01T00:00:00Z")

    shown = outvote("models", "show", "web").stdout
    assert all(word in shown for word in ("trend", "periods", "1d", "lof", "weight", "2026-01-04T23:55:00Z"))
    assert json.loads(outvote("models", "show", "web", "--version", 1, "--json").stdout)["kept_versions"] == [1, 2]

    assert outvote("models", "rollback", "web").stdout == "web now has version 1.\n"
    with pytest.raises(OutvoteError, match="'wbe' has no model"):
        outvote("models", "delete", "db", "wbe")
    outvote("models", "delete", "--match", "d?")
    assert registry.catalogue() == {"web": 1}


def test_a_worse_refit_needs_force(registry):
    outvote("train", "history.csv")
    result = outvote("train", "history.csv", "--since", "2026-01-04T12:00")
    assert "web keeps its current model" in result.stderr
    assert registry.catalogue() == {"db": 1, "web": 1}
    outvote("train", "history.csv", "--since", "2026-01-04T12:00", "--force")
    assert registry.get("web").points == DAY // 2


def test_a_failed_series_fails_the_command_but_not_the_others(registry, monkeypatch):
    monkeypatch.setattr(
        run, "fit", lambda series, *rest, fit=run.fit: fit(series, *rest) if series.name == "web" else 1 / 0
    )
    summary = json.loads(outvote("train", "history.csv", "--json", status=1).stdout)
    assert summary["problems"] == [
        {"series": "db", "result": "failed", "reason": "ZeroDivisionError: division by zero"}
    ]
    assert registry.catalogue() == {"web": 1}


def test_points_from_a_clock_that_ran_ahead_do_not_put_a_model_off(registry):
    frame = long_frame(days=4)
    last = np.sort(frame["timestamp"].unique())[-41:]
    frame.loc[frame["timestamp"] > last[0], "timestamp"] += int(time.time()) - last[0] + 3 * 86_400
    frame.to_csv("ahead.csv", index=False)
    assert "Leaving out 80 points dated after this machine's clock" in outvote("train", "ahead.csv").stderr
    assert registry.get("web").end == 1000 * last[0]
    with pytest.raises(OutvoteError, match=r"every point is dated after this machine's clock.*--input-timezone"):
        outvote("train", "ahead.csv", "--since", int(time.time()))


def test_a_report_shows_the_stored_models(tmp_path):
    outvote("train", "history.csv", "--report", "report.html")
    assert "<html" in (tmp_path / "report.html").read_text()


def test_every_round_picks_up_new_series_and_outlasts_a_bad_one(registry, tmp_path):
    def swap(text):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace("history.csv")

    with Process([*OUTVOTE, "train", tmp_path / "history.csv", "--every", "200ms"], tmp_path / "log") as process:
        wait_for(lambda: registry.current(["web"]) >= [2], process)
        swap("")
        wait_for(lambda: "This round failed" in process.output(), process)
        swap(long_frame(["new"], days=2).to_csv(index=False))
        wait_for(lambda: "new" in registry.catalogue(), process)
        assert process.stop() == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_whole_models_and_no_process(registry, tmp_path, how):
    long_frame([f"s{number}" for number in range(2000)], days=1).to_csv("many.csv", index=False)
    with Process([*OUTVOTE, "train", tmp_path / "many.csv", "--jobs", "2"], tmp_path / "log") as process:
        wait_for(registry.catalogue, process)
        pool = psutil.Process(process.child.pid).children(recursive=True)
        process.child.send_signal(how)
        assert process.child.wait(60) != 0
        assert pool
        assert not survivors(pool)
        assert "Traceback" not in process.output()
    stored = registry.catalogue()
    assert len(stored) < 2000
    assert [model.series for model in registry.load(list(stored.items()))] == list(stored)
