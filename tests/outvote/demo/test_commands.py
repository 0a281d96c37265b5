import io
import subprocess
import time
import uuid
from dataclasses import replace
from functools import partial

import httpx
import psutil
import pytest
from rich.console import Console

from detectors.core.durations import HOUR
from detectors.core.errors import OutvoteError
from detectors.core.timestamps import parse_iso
from outvote.demo import run
from outvote.demo.day import last_wednesday
from outvote.demo.faults import FAULTS, Fault, Planted
from outvote.demo.producer import not_yet_sent
from outvote.demo.shop import STEP, normal_metrics
from stream_app.config import WorkerConfig
from stream_app.kafka.history_reader import read_topic
from stream_app.kafka.point_producer import send_points
from tests.support.deployment import wait_for
from tests.support.shell import OUTVOTE, environment, run_outvote, survivors

pytestmark = pytest.mark.servers


def console_is_up_to_date(address):
    status, pages = (
        httpx.get(f"{address}/api/v1/{path}", trust_env=False, timeout=60).json()
        for path in ("status", "problems?q=cart")
    )
    return parse_iso(status["now"]) - parse_iso(status["clock"]) < 3 * STEP and pages["total"] and not status["faults"]


def test_the_demo_shows_every_planted_fault_keeps_its_console_running_and_cleans_up(tmp_path, dead_address):
    # Settings that would break it, if it read them.
    (tmp_path / "outvote.toml").write_text('exclude = ["*"]')
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    variables = environment(kafka=dead_address, name="not allowed") | {"TMPDIR": str(scratch)}
    command, lines, family = [*OUTVOTE, "demo", "--seconds", "2", "--keep"], [], []
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True) as demo:
        for line in demo.stdout:
            lines.append(line)
            if line.startswith("The console is at"):
                address = line.split()[4]
            if line.startswith("Streaming"):
                family = psutil.Process(demo.pid).children(recursive=True)
            if line.startswith("Sending"):
                try:
                    wait_for(partial(console_is_up_to_date, address), "the console to reach the present")
                finally:
                    demo.terminate()
    output = "".join(lines)
    assert demo.returncode == 0, output
    assert f"{len(FAULTS)} of {len(FAULTS)} planted faults came back" in output
    assert all(fault.story in output for fault in FAULTS)
    assert f"Scored {len(last_wednesday().live):,} points" in output
    assert f"Report: {tmp_path / 'outvote-demo.html'}\n" in lines
    assert "order_queue_depth" in (tmp_path / "outvote-demo.html").read_text()
    assert family
    assert survivors(family) == []
    assert list(scratch.glob("outvote*")) == []


def test_the_demo_fails_if_a_fault_does_not_come_back(tmp_path, monkeypatch):
    day = last_wednesday()
    phantom = Planted(Fault("Never happened", day.live.names[0], HOUR, lambda values: values), day.start)
    history, live = day.history[day.history.series == 0], day.live[day.live.times < phantom.stop]
    monkeypatch.setattr(run, "last_wednesday", lambda: replace(day, history=history, live=live, planted=[phantom]))
    with pytest.raises(OutvoteError, match="missed: Never happened"):
        run.run_demo(0.1, tmp_path / "report.html", Console(file=io.StringIO()))


def test_generate_sends_the_past_once_and_then_the_present(kafka, tmp_path):
    config, topic = WorkerConfig(kafka=kafka), uuid.uuid4().hex

    def values_of(points):
        return {series.name: series.values.tolist() for series in points.by_series()}

    def sent():
        return read_topic(config, topic, config.decoder("outvote")).points

    for length in "1h", "2h":
        result = run_outvote("generate", "--history", length, "--topic", topic, cwd=tmp_path, kafka=kafka)
        assert result.returncode == 0, result.stderr
    past = sent()
    assert values_of(past) == values_of(normal_metrics(past.times[0], past.times[0] + 2 * HOUR))
    send_points(config, topic, not_yet_sent(past, config, topic))
    assert len(sent()) == len(past)

    with subprocess.Popen([*OUTVOTE, "generate", "--topic", topic], cwd=tmp_path, env=environment(kafka=kafka)) as live:
        while live.poll() is None and len(sent()) == len(past):
            time.sleep(0.2)
        live.terminate()
    assert live.returncode == 0
    assert past.times[-1] < sent().times[-1] <= past.times[-1] + 3 * STEP
