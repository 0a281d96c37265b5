"""What the stream's benchmarks share: servers, a trained fleet, its traffic, and a worker's costs."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil

from outvote.local import Kafka, Process, Redis, Worker
from tests.support import fleet
from tests.support.deployment import Deployment, metric, wait_for

SERIES = 10_000
PER_HOST = 20  # series, which are one group and one relation
PARTITIONS = 8
MODELS = 100  # distinct ones; each series has its own copy in Redis and in the worker
SPIKE_SHARE = 0.0005
TICK_SECONDS = 0.01  # a producer's linger
PATIENT = {"session_timeout": "5m", "stall_timeout": "5m"}  # for a worker that is to be `frozen`


@dataclass
class Rig:
    directory: Path
    kafka: str
    redis_url: str

    def deploy(self, series: int = SERIES, **settings: object) -> Deployment:
        """A trained fleet. Checkpoints are more frequent than by default, so that a short run has some."""
        settings = {"shards": 8, "checkpoint_every": "10s", **settings}
        deployment = Deployment(self.directory, self.kafka, self.redis_url, PARTITIONS, **settings)
        for seed in range(MODELS):
            deployment.train(fleet.names(series, PER_HOST)[seed::MODELS], seed)
        if series:
            deployment.train_groups(series, PER_HOST)
        return deployment

    def peer(self, name: str, *arguments: object) -> Process:
        command = [sys.executable, str(Path(__file__).with_name("peers.py")), name, self.kafka, *map(str, arguments)]
        return Process(command, self.directory / f"{name}.log")

    @contextmanager
    def own_core(self, measured: list[Process]) -> Iterator[None]:
        """Keep one core for what is measured, and the servers and the load generator off it, as in production."""
        cores, me = os.sched_getaffinity(0), psutil.Process()
        kept, ids = {max(cores)}, {process.child.pid for process in measured}
        for process in me, *me.children():
            _confine(process, kept if process.pid in ids else cores - kept or kept)
        try:
            yield
        finally:
            for process in me, *me.children():
                _confine(process, cores)


@contextmanager
def frozen(processes: Iterable[Process]) -> Iterator[None]:
    with ExitStack() as stack:
        for process in processes:
            process.child.send_signal(signal.SIGSTOP)
            stack.callback(process.child.send_signal, signal.SIGCONT)
        yield


def _confine(process: psutil.Process, cores: set[int]) -> None:
    for thread in process.threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


@contextmanager
def open_rig() -> Iterator[Rig]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="outvote-benchmark-")))
        kafka, redis = stack.enter_context(Kafka(directory / "kafka")), stack.enter_context(Redis(directory / "redis"))
        stack.callback(kafka.stop, signal.SIGKILL)
        stack.callback(redis.stop, signal.SIGKILL)
        yield Rig(directory, kafka.address, redis.url)


def _messages(names: Sequence[str], step: int, random: np.random.Generator, spike_share: float) -> list[bytes]:
    """One JSON message for each series."""
    times, values = fleet.wave([step], len(names), random, spike_share)
    second, encode = int(times[0, 0]) // 1000, msgspec.json.encode
    pairs = zip(names, values[0].tolist(), strict=True)
    return [encode({"series": name, "timestamp": second, "value": value}) for name, value in pairs]


def keyed(messages: list[bytes]) -> dict[int, list[bytes]]:
    return {partition: messages[partition::PARTITIONS] for partition in range(PARTITIONS)}


def traffic(series: int, steps: range, spike_share: float = SPIKE_SHARE) -> Iterator[dict[int, list[bytes]]]:
    names, random = fleet.names(series, PER_HOST), np.random.default_rng(steps.start)
    return (keyed(_messages(names, step, random, spike_share)) for step in steps)


def ticks(rate: int, seconds: float, spike_share: float = SPIKE_SHARE) -> Iterator[dict[int, list[bytes]]]:
    """The fleet's traffic, cut into what a producer sends every `TICK_SECONDS` at this many points a second."""
    names, size, random = fleet.names(SERIES, PER_HOST), round(rate * TICK_SECONDS), np.random.default_rng(0)
    for number in range(round(seconds / TICK_SECONDS)):
        step, first = divmod(number * size, SERIES)
        yield keyed(_messages(names[first : first + size], step, random, spike_share))


def on_time(rounds: Iterable[dict[int, list[bytes]]]) -> Iterator[dict[int, list[bytes]]]:
    began = time.monotonic()
    for number, each in enumerate(rounds):
        time.sleep(max(began + number * TICK_SECONDS - time.monotonic(), 0))
        yield each


def cpu_seconds(worker: Worker) -> float:
    times = psutil.Process(worker.process.child.pid).cpu_times()
    return times.user + times.system


def megabytes(worker: Worker) -> float:
    return psutil.Process(worker.process.child.pid).memory_info().rss / 1e6


def scored(workers: Worker | list[Worker], at_least: float) -> float:
    """Wait until this many points are scored, scraping seldom, as scrapes count towards the worker's CPU time."""

    def enough() -> float:
        points = metric(workers, "points_total")
        time.sleep(0.4 * (points < at_least))
        return points * (points >= at_least)

    return wait_for(enough, f"{at_least:,} points", 600)


def weighed(workers: Worker | list[Worker], at_least: float) -> None:
    """Wait until the correlator has had this many points."""
    wait_for(lambda: metric(workers, "evidence_total") >= at_least or time.sleep(0.4), "the correlator", 600)


def backlog_speed(worker: Worker, total: int, skipped: int) -> float:
    """Points per CPU-second, from when `skipped` messages have been read until all are scored and weighed.

    Points that have been read by then do not count, although those that are still held have yet to be paid for.
    """
    wait_for(lambda: metric(worker, "messages_total") >= skipped, "the first messages")
    cpu, first = cpu_seconds(worker), metric(worker, "messages_total")
    points = scored(worker, total) - first
    if any(sample.name == "outvote_evidence_total" for sample in worker.samples()):
        weighed(worker, total)
    return points / (cpu_seconds(worker) - cpu)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")
