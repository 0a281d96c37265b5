"""Today's worker takes over from a release, on real servers: `python -m tests.stored.upgrade [COMMIT]`.

The release trains, serves, and stops with incidents open and with input unread.
"""

import io
import os
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd

from outvote.local import Kafka, Redis
from tests.support import fleet
from tests.support.deployment import Deployment, metric, wait_for

RELEASE = "57662ab"
SERIES, TRAINED = 12, 10
OUTAGE = [0, 1, 2, SERIES - 1]  # the last has no model
SILENT = 3
STOP, RESUME, END = 700, 720, 900  # steps


def check_out(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[2])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def train(deployment, folder):
    times, values = fleet.wave(range(-fleet.HISTORY, 0), TRAINED, seed=1)
    names = np.tile(fleet.names(TRAINED), len(times))
    pd.DataFrame({"series": names, "timestamp": times.ravel(), "value": values.ravel()}).to_csv(
        folder / "history.csv", index=False
    )
    # One series has members that read a window, as those have state of their own.
    (folder / "outvote.toml").write_text('[[rules]]\nmatch = "*web1\\"*"\nmembers = ["default", "knn", "sesd"]\n')
    command = ["train", "history.csv", "--name", deployment.name, "--redis", deployment.settings["redis"]]
    subprocess.run([sys.executable, "-m", "outvote", *command], cwd=folder, check=True)


def open_incidents(events):
    resolved = {event["incident"] for event in events if event["event"] == "resolved"}
    return {event["incident"]: event for event in events if event["incident"] not in resolved}


def main(commit=RELEASE):
    points = fleet.live(SERIES, END, spike_share=0)
    steps = np.arange(len(points)) // SERIES
    points.values[np.isin(points.series, OUTAGE) & (steps >= STOP - 3) & (steps < STOP + 3)] += 200
    sent = (points.series != SILENT) | (steps < STOP - 50) | (steps >= RESUME)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        kafka, redis = stack.enter_context(Kafka(folder / "kafka")), stack.enter_context(Redis(folder / "redis"))
        deployment = stack.enter_context(Deployment(folder, kafka.address, redis.url, silent_grace="1s"))
        check_out(commit, folder / "release")
        with mock.patch.dict(os.environ, PYTHONPATH=str(folder / "release")):
            train(deployment, folder)
            released = deployment.start(problems_topic=None)
        deployment.send(points[sent & (steps < STOP)])
        wait_for(lambda: metric(released, "open_incidents", kind="silent"), "the silence")
        deployment.settle()
        assert released.process.stop() == 0
        released.stop()
        formats = {deployment.redis.lindex(key, 0)[4] for key in deployment.redis.keys("*:checkpoint")}
        before = deployment.events()
        left_open = open_incidents(before)
        assert {event["series"] for event in left_open.values()} == {points.names[n] for n in (*OUTAGE, SILENT)}

        deployment.send(points[sent & (steps >= STOP) & (steps < RESUME)])
        worker = deployment.start()
        deployment.send(points[sent & (steps >= RESUME)])
        deployment.settle()
        events = deployment.events()
        assert metric(worker, "series", state="trained") == TRAINED, "every model is in use"
        assert metric(worker, "points_total") == np.count_nonzero(sent & (steps >= STOP)), "each point is scored once"
        assert not open_incidents(events).keys() & left_open.keys(), "the incidents resolve under their ids"
        assert not [event for event in events if event["event"] == "opened" and event not in before], "no other opens"
        assert metric(worker, "faults_total") == 0, worker.process.output()
    print(
        f"Took over from {commit}, format {min(formats)}: {TRAINED} models in use, {len(left_open)} incidents resolved"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
