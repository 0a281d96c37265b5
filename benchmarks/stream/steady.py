"""A worker over time: with nothing to do, and at a steady load."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.stream.rig import SERIES, Rig, cpu_seconds, header, megabytes, on_time, row, scored, ticks, traffic
from tests.support.deployment import metric, produce

RATE = 50_000  # points a second


def idle(rig: Rig, seconds: int = 20) -> None:
    with rig.deploy() as deployment:
        worker = deployment.start()
        produce(rig.kafka, deployment.topic, traffic(SERIES, range(2)))
        scored(worker, 2 * SERIES)
        while metric(worker, "checkpoint_age_seconds"):
            time.sleep(1)
        cpu = cpu_seconds(worker)
        time.sleep(seconds)
        header("Series", "Share of one core when idle")
        row(f"{SERIES:,}", f"{(cpu_seconds(worker) - cpu) / seconds:.1%}")


def soak(rig: Rig, minutes: int = 20) -> None:
    with rig.deploy(checkpoint_every="30s") as deployment, ThreadPoolExecutor() as pool:
        worker = deployment.start()
        producing = pool.submit(produce, rig.kafka, deployment.topic, on_time(ticks(RATE, 60 * minutes)))
        header("Minute", "Points scored", "Worker MB", "Input lag, messages", "Mean latency ms")
        began, before = time.monotonic(), (0.0, 0.0)
        for minute in range(1, minutes + 1):
            time.sleep(began + 60 * minute - 1 - time.monotonic())
            totals = metric(worker, "latency_seconds_sum"), metric(worker, "latency_seconds_count")
            mean, before = (totals[0] - before[0]) / (totals[1] - before[1]), totals
            lag = metric(worker, "lag_messages", stage="ingest")
            row(minute, f"{totals[1]:,.0f}", f"{megabytes(worker):.0f}", f"{lag:,.0f}", f"{mean * 1000:.0f}")
        producing.result()
