"""Points per CPU-second, Kafka in to Kafka out, with one JSON point in each message."""

import numpy as np

from benchmarks.stream.rig import (
    PATIENT,
    SERIES,
    Rig,
    backlog_speed,
    cpu_seconds,
    frozen,
    header,
    on_time,
    row,
    scored,
    ticks,
    traffic,
)
from tests.support.deployment import metric, produce

TURNS = 3
STEPS = 400
UNBATCHED_STEPS = 30  # producing them is slow
LIVE_RATE = 100_000  # points a second
# Each reads the start of the same topic, for some seconds.
PEERS = {
    "faust_agent": ("Idiomatic Faust agent that only parses", 60_000),
    "quix_river": ("Quix Streams with a River GaussianScorer per series", 600_000),
    "bare_aiokafka": ("Bare aiokafka that only decodes", 3_000_000),
}


def throughput(rig: Rig, turns: int = TURNS) -> None:
    """The consumers take turns on one topic, so that each meets the same moods of the machine."""
    topic = rig.deploy(series=0).topic
    produce(rig.kafka, topic, traffic(SERIES, range(STEPS)))
    speeds = [[_backlog(rig, topic), *(_peer(rig, name, topic) for name in PEERS)] for _ in range(turns)]
    header("Consumer", "Points per CPU-second, median", "Outvote is", "In each turn")
    ours, *peers = np.transpose(speeds)
    row("Outvote", f"{np.median(ours):,.0f}", "", "")
    for (title, _), theirs in zip(PEERS.values(), peers, strict=True):
        each = ", ".join(f"{ratio:.2f}" for ratio in ours / theirs)
        row(title, f"{np.median(theirs):,.0f}", f"{np.median(ours) / np.median(theirs):.2f} times", each)
    row("Outvote when the producer puts one message in each batch", f"{_unbatched(rig):,.0f}", "", "")
    row(f"Outvote with no backlog, at {LIVE_RATE:,} points a second", f"{_live(rig):,.0f}", "", "")


def _backlog(rig: Rig, topic: str) -> float:
    with rig.deploy(checkpoint_every="5s", inputs=[{"topic": topic}]) as deployment:
        speed = backlog_speed(worker := deployment.start(), STEPS * SERIES, 2 * SERIES)
        assert metric(worker, "checkpoint_duration_seconds_count") > metric(worker, "shards"), "no checkpoint was due"
        return speed


def _peer(rig: Rig, name: str, topic: str) -> float:
    title, total = PEERS[name]
    with rig.peer(name, topic, total) as peer:
        peer.child.wait()
        word, speed = peer.output().split()[-2:]
        if word != "speed":
            raise SystemExit(f"{title} failed: {peer.failure_line()}")
        return float(speed)


def _unbatched(rig: Rig) -> float:
    """The backlog is too short to time from the middle, so it builds up while the worker is frozen."""
    with rig.deploy(**PATIENT) as deployment:
        produce(rig.kafka, deployment.topic, traffic(SERIES, range(2)))
        first = scored(worker := deployment.start(), 2 * SERIES)
        with frozen([worker.process]):
            produce(rig.kafka, deployment.topic, traffic(SERIES, range(2, UNBATCHED_STEPS)), max_batch_size=1)
            cpu = cpu_seconds(worker)
        return (scored(worker, UNBATCHED_STEPS * SERIES) - first) / (cpu_seconds(worker) - cpu)


def _live(rig: Rig) -> float:
    with rig.deploy() as deployment:
        worker, rounds = deployment.start(), list(ticks(LIVE_RATE, 12))
        produce(rig.kafka, deployment.topic, on_time(rounds[:200]))
        first, cpu = scored(worker, 2 * LIVE_RATE), cpu_seconds(worker)
        produce(rig.kafka, deployment.topic, on_time(rounds[200:]))
        return (scored(worker, 12 * LIVE_RATE) - first) / (cpu_seconds(worker) - cpu)
