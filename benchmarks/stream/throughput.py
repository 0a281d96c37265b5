"""Points per CPU-second, Kafka in to Kafka out, with one JSON point in each message."""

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
from tests.stream_app.deployment import metric, produce

STEPS = 400
UNBATCHED_STEPS = 30  # producing them is slow
LIVE_RATE = 100_000  # points a second
# Each reads the start of the same topic, for some seconds.
PEERS = {
    "faust_agent": ("Idiomatic Faust agent that only parses", 60_000),
    "quix_river": ("Quix Streams with a River GaussianScorer per series", 600_000),
    "bare_aiokafka": ("Bare aiokafka that only decodes", 3_000_000),
}


def throughput(rig: Rig) -> None:
    header("Consumer", "Points per CPU-second", "Outvote is")
    with rig.deploy(checkpoint_every="5s") as deployment:
        produce(rig.kafka, deployment.topic, traffic(SERIES, range(STEPS)))
        worker = deployment.start()
        ours = backlog_speed(worker, STEPS * SERIES, 2 * SERIES)
        row(
            f"Outvote, with {metric(worker, 'checkpoint_duration_seconds_count') - 8:.0f} checkpoints",
            f"{ours:,.0f}",
            "",
        )
    for name, (title, total) in PEERS.items():
        with rig.peer(name, deployment.topic, total) as peer:
            peer.child.wait()
            last = peer.output().split()[-2:]
            if last[0] != "speed":
                raise SystemExit(f"{title} failed: {peer.last_words()}")
            row(title, f"{float(last[1]):,.0f}", f"{ours / float(last[1]):.2f} times")

    row("Outvote when the producer puts one message in each batch", f"{_unbatched(rig):,.0f}", "")
    row(f"Outvote with no backlog, at {LIVE_RATE:,} points a second", f"{_live(rig):,.0f}", "")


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
