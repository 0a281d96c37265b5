"""Samples per CPU-second of `outvote receive`, from HTTP to a real Kafka: `python -m benchmarks.receive`.

The time is that of the whole process, with the Kafka client's threads. Requests are shaped as Prometheus sends them:
one sample for each series, and ten labels besides the name. Set TEST_KAFKA to use a broker that is running.
"""

import os
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import psutil

from outvote.local import Kafka
from stream_app.receive.protocol import V1, V2
from tests.stream_app.receive.bodies import COUNTER, START, Sent, body, headers
from tests.stream_app.receive.programs import Receiver
from tests.support.deployment import metric

SENDERS = 4  # requests at once, as from Prometheus' shards
ROUND_SAMPLES, ROUNDS = 400_000, 5
# The protocol, the series in all, and those in a request.
CASES = [(V1, 20_000, 2_000), (V1, 20_000, 500), (V2, 20_000, 2_000), (V2, 20_000, 500), (V1, 200_000, 2_000)]


def scrape(series: int) -> list[Sent]:
    values = np.random.default_rng(0).uniform(0, 1e6, series).tolist()
    return [
        Sent(f"container_resource_{number % 50}_seconds_total", _labels(number // 50), [(START, value)], COUNTER)
        for number, value in enumerate(values)
    ]


def _labels(pod: int) -> dict[str, str]:
    return {
        "cluster": "production-eu",
        "container": "server",
        "endpoint": "https-metrics",
        "instance": f"10.0.{pod % 200}.7:10250",
        "job": "kubelet",
        "namespace": f"team-{pod % 17}",
        "node": f"ip-10-0-{pod % 200}-7",
        "pod": f"checkout-7d9f6c5b8-{pod:05x}",
        "prometheus_replica": "prometheus-k8s-0",
        "service": "kubelet",
    }


def measure(receiver: Receiver, message: str, series: int, size: int) -> tuple[float, float, float]:
    """The speed when every series is new, the median speed after that, and the megabytes of memory."""
    sent = scrape(series)
    bodies = [body(sent[start : start + size], message) for start in range(0, series, size)]
    assert receiver.process
    process, scrapes = psutil.Process(receiver.process.child.pid), ROUND_SAMPLES // series
    with (
        httpx.Client(headers=headers(message), timeout=120, trust_env=False) as http,
        ThreadPoolExecutor(SENDERS) as pool,
    ):

        def speed(scrapes: int) -> float:
            before = sum(process.cpu_times()[:2])
            list(pool.map(lambda each: http.post(receiver.url, content=each).raise_for_status(), bodies * scrapes))
            return series * scrapes / (sum(process.cpu_times()[:2]) - before)

        cold, warm = speed(1), float(np.median([speed(scrapes) for _ in range(ROUNDS)]))
    assert metric(receiver, "receive_samples_total", outcome="written") == series * (1 + ROUNDS * scrapes)
    return cold, warm, process.memory_info().rss / 2**20


def main() -> None:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka = os.environ.get("TEST_KAFKA") or stack.enter_context(Kafka(directory / "kafka")).address
        print(f"{'protocol':<10}{'series':>10}{'a request':>12}{'new series':>14}{'known series':>14}{'MB':>8}")
        for message, series, size in CASES:
            with Receiver(directory / "receiver", kafka=kafka, inputs=f'[{{"topic": "{uuid.uuid4()}"}}]') as receiver:
                cold, warm, memory = measure(receiver, message, series, size)
            version = "1.0" if message == V1 else "2.0"
            print(f"{version:<10}{series:>10,}{size:>12,}{cold:>14,.0f}{warm:>14,.0f}{memory:>8.0f}", flush=True)


if __name__ == "__main__":
    main()
