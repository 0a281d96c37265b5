"""A large fleet, a fleet on two workers, and a fleet that alerts all at once."""

import json
import time

from benchmarks.stream.rig import (
    SERIES,
    Rig,
    backlog_speed,
    cpu_seconds,
    header,
    megabytes,
    row,
    scored,
    traffic,
    weighed,
)
from tests.support.deployment import metric, produce, wait_for

POINTS = 4_000_000


def scale(rig: Rig, series: int = 100_000) -> None:
    header("Series", "Points per CPU-second", "Beside the first", "Worker MB", "Seconds to restore", "MB then")
    speeds = []
    for size in SERIES, series:
        with rig.deploy(size) as deployment:
            produce(rig.kafka, deployment.topic, traffic(size, range(POINTS // size + 2)))
            worker = deployment.start()
            speeds.append(backlog_speed(worker, POINTS // size * size + 2 * size, 2 * size))
            memory = megabytes(worker)
            worker.stop()
            began = time.monotonic()
            worker.start()
            seconds = time.monotonic() - began
            assert metric(worker, "series", state="trained") == size
            speed = f"{speeds[-1]:,.0f}", f"{speeds[-1] / speeds[0]:.0%}"
            row(f"{size:,}", *speed, f"{memory:.0f}", f"{seconds:.1f}", f"{megabytes(worker):.0f}")


def balance(rig: Rig) -> None:
    with rig.deploy() as deployment:
        workers = [deployment.start(), deployment.start()]
        wait_for(lambda: all(metric(each, "shards") * metric(each, "ready") == 4 for each in workers), "the rebalance")
        before = [cpu_seconds(worker) for worker in workers]
        produce(rig.kafka, deployment.topic, traffic(SERIES, range(POINTS // SERIES)))
        scored(workers, POINTS)
        header("Worker", "Messages read", "Points scored", "CPU seconds")
        for number, (worker, cpu) in enumerate(zip(workers, before, strict=True), 1):
            shares = (f"{metric(worker, name) / POINTS:.1%}" for name in ("messages_total", "points_total"))
            row(number, *shares, f"{cpu_seconds(worker) - cpu:.1f}")


def storm(rig: Rig, series: int = 100_000) -> None:
    """Every series goes far off for three steps. A step is sent as fast as the producer can."""
    with rig.deploy(series, checkpoint_every="1h") as deployment:
        worker, calm = deployment.start(), 12
        for step in range(calm):
            produce(rig.kafka, deployment.topic, traffic(series, range(step, step + 1), spike_share=0))
        weighed(worker, calm * series)
        time.sleep(10)
        header("Point of the storm", "Seconds from its last message until weighed", "Problem events", "Worker MB")
        row("before", "", 0, f"{megabytes(worker):.0f}")
        for step in range(calm, calm + 3):
            produce(rig.kafka, deployment.topic, list(traffic(series, range(step, step + 1), spike_share=1)))
            began = time.monotonic()
            weighed(worker, (step + 1) * series)
            seconds, told = time.monotonic() - began, metric(worker, "problem_events_total")
            row(step - calm + 1, f"{seconds:.1f}", f"{told:.0f}", f"{megabytes(worker):.0f}")
        print(f"\n{metric(worker, 'open_incidents'):,.0f} incidents are open.")
        for record in deployment.records(deployment.settings["problems_topic"]):
            event = json.loads(record.value)
            print(f"{event['event']}, {event['severity']}, {len(record.value):,} bytes: {event['title']}")
