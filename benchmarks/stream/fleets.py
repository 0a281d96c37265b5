"""A large fleet, a fleet on two workers, and a fleet that alerts all at once."""

import time

from benchmarks.stream.rig import SERIES, Rig, backlog_speed, cpu_seconds, header, megabytes, row, scored, traffic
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


def storm(rig: Rig) -> None:
    with rig.deploy() as deployment:
        worker = deployment.start()
        produce(rig.kafka, deployment.topic, traffic(SERIES, range(20), spike_share=0))
        scored(worker, 20 * SERIES)
        rounds, cpu, began = list(traffic(SERIES, range(20, 21), spike_share=1)), cpu_seconds(worker), time.monotonic()
        produce(rig.kafka, deployment.topic, rounds)
        wait_for(lambda: metric(worker, "points_total") == 21 * SERIES, "the storm")
        seconds, cpu = time.monotonic() - began, cpu_seconds(worker) - cpu
        header("Incidents opened at once", "Seconds until all are published", "CPU seconds", "Samples in /metrics")
        row(f"{metric(worker, 'open_incidents'):,.0f}", f"{seconds:.2f}", f"{cpu:.2f}", len(worker.samples()))
