"""Today's worker beside the last release's, in turns on one backlog."""

import json
import os
import subprocess
import sys
from unittest import mock

import numpy as np

from benchmarks.stream.rig import MODELS, PER_HOST, SERIES, Rig, backlog_speed, header, row, traffic
from benchmarks.stream.throughput import STEPS, TURNS
from tests.stored.upgrade import RELEASE, check_out
from tests.support import fleet
from tests.support.deployment import produce

# Run by the release, which cannot read today's models.
TRAIN = """
import json, sys
from tests.stream_app import fleet
from training.registry import Registry, connect
names = json.load(sys.stdin)
for name in sys.argv[2:]:
    registry = Registry(connect(sys.argv[1]), name)
    for number, series in enumerate(names):
        registry.publish(fleet.model(series, number % {MODELS}))
"""


def release(rig: Rig, turns: int = TURNS) -> None:
    check_out(RELEASE, folder := rig.directory / "release")
    topic, settings = rig.deploy(series=0).topic, {"checkpoint_every": "5s"}
    produce(rig.kafka, topic, traffic(SERIES, range(STEPS)))
    released = [rig.deploy(series=0, inputs=[{"topic": topic}], **settings) for _ in range(turns)]
    program = TRAIN.format(MODELS=MODELS)
    subprocess.run(
        [sys.executable, "-c", program, rig.redis_url, *(each.name for each in released)],
        cwd=folder,
        input=json.dumps(fleet.names(SERIES, PER_HOST)).encode(),
        check=True,
    )
    speeds = []
    for deployment in released:
        with deployment, mock.patch.dict(os.environ, PYTHONPATH=str(folder)):
            before = backlog_speed(deployment.start(problems_topic=None), STEPS * SERIES, 2 * SERIES)
        with rig.deploy(inputs=[{"topic": topic}], **settings) as deployment:
            speeds.append([before, backlog_speed(deployment.start(), STEPS * SERIES, 2 * SERIES)])
    before, today = np.transpose(speeds)
    header("Worker", "Points per CPU-second, median", "Today's is", "In each turn")
    row("Today's", f"{np.median(today):,.0f}", "", "")
    each = ", ".join(f"{ratio:.2f}" for ratio in today / before)
    row(RELEASE, f"{np.median(before):,.0f}", f"{np.median(today) / np.median(before):.2f} times", each)
