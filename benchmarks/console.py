"""The console's answers and screens: `python -m benchmarks.console [SERIES [PROBLEMS [MINUTES]]]`.

By default there are 100,000 series with a point a minute for 300 minutes, which fills the journal, and 10,000 past
problems. 200 more are open, one of them on 2,000 series. All is generated, and goes straight to Kafka and Redis.
"""

import shutil
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
from confluent_kafka import Producer
from playwright.sync_api import sync_playwright

from benchmarks.stream.rig import header, row
from detectors.core.durations import DAY, MINUTE
from detectors.core.names import keys_of, series_name
from detectors.problems.record import ProblemRecord
from outvote.local import Kafka, Redis, WebConsole
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.kafka.topics import prepare_topics
from stream_app.wire.reports import Forwarded, encode_reports
from tests.outvote.console.archives import record, store, verdicts
from tests.support.deployment import wait_for
from training.store.archive import Archive
from training.store.registry import connect

METRICS, PODS = 50, 40  # of a pod, and of a service
OPEN, RUNS = 200, 5


def fleet_names(series: int) -> list[str]:
    pods = [(f"service{pod // PODS}", f"service{pod // PODS}-{pod % PODS}") for pod in range(series // METRICS)]
    labels = [{"service": service, "pod": pod, "namespace": "production"} for service, pod in pods]
    return [series_name(f"http_metric_{metric}_seconds", each) for each in labels for metric in range(METRICS)]


def fill(config: WorkerConfig, names: list[str], past: int, minutes: int) -> list[ProblemRecord]:
    """Return the open problems, the widest first."""
    random, clock, keys = np.random.default_rng(0), now() // MINUTE * MINUTE, keys_of(names)

    def some(age: int, length: int, is_open: bool) -> ProblemRecord:
        first, count = random.integers(len(names) - 200), random.choice([1, 3, 10, 200], p=[0.5, 0.3, 0.18, 0.02])
        severity = "page" if random.random() < 0.1 else "notice"
        return record(names[first : first + count], clock - age * MINUTE, length * MINUTE, severity, is_open)

    ages = random.integers(5, 40, OPEN - 1).tolist()
    opened = [record(names[:2000], clock - 20 * MINUTE, 20 * MINUTE, is_open=True)]
    opened += [some(age, age, True) for age in ages]
    ended = [some(age, 20, False) for age in random.integers(60, 35 * DAY // MINUTE, past).tolist()]
    store(Archive(connect(config.redis), config.name), [*ended, *opened], clock)

    prepare_topics(config, config.admin())
    producer = Producer(config.librdkafka_options())
    for age in range(minutes)[::-1]:
        at = clock - age * MINUTE
        off = [each.worst.series for one in opened for each in one.series if each.since <= at]
        evidence, details = verdicts(keys, at, random, off)
        for value in encode_reports(Forwarded(names * (age % 10 == 0), [evidence], [details]), {}):
            producer.produce(config.evidence_topic, value, partition=0, timestamp=at)
        producer.flush()
    return opened


@contextmanager
def crowded(series: int, past: int, minutes: int) -> Iterator[tuple[WorkerConfig, WebConsole, list[ProblemRecord]]]:
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory()))
        redis, kafka = stack.enter_context(Redis(root / "redis")), stack.enter_context(Kafka(root / "kafka"))
        stack.callback(kafka.stop, signal.SIGKILL)
        config = WorkerConfig(kafka=kafka.address, redis=redis.url)
        opened = fill(config, fleet_names(series), past, minutes)
        yield (
            config,
            stack.enter_context(
                WebConsole(root / "console", kafka=config.kafka, redis=config.redis, max_series=series)
            ),
            opened,
        )


def timed(name: str, work: Callable[[], object]) -> None:
    seconds = []
    for _ in range(RUNS):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    row(name, f"{statistics.median(seconds) * 1000:,.0f} ms", f"{max(seconds) * 1000:,.0f} ms")


def measure(config: WorkerConfig, console: WebConsole, opened: list[ProblemRecord]) -> None:
    assert console.process
    base, process, began = f"http://{console.address}", psutil.Process(console.process.child.pid), time.monotonic()
    http, wide = httpx.Client(base_url=f"{base}/api/v1", trust_env=False, timeout=60), opened[0].latest
    series = wide.top[0].series

    def get(path: str, **parameters: str | int) -> dict:
        return http.get(path, params=parameters).raise_for_status().json()

    wait_for(lambda: (journal := get("/health")["journal"])["bytes"] and not journal["loading"], "the journal", 900)
    journal, used = get("/health")["journal"], sum(process.cpu_times()[:2])
    print(f"Read {journal['bytes'] / 1e6:,.0f} MB in {time.monotonic() - began:.0f} s, with {used:.0f} s of CPU.\n")

    header("Call or screen", "Median", "Slowest")
    calls = {
        "status": lambda: get("/status"),
        "problems": lambda: get("/problems", sparklines="true"),
        "problems by label": lambda: get("/problems", q="service=service7"),
        "timeline of 35 days": lambda: get("/timeline", since="35d"),
        "a problem of 2,000 series": lambda: get(f"/problems/{wide.problem}"),
        "its charts": lambda: get(f"/problems/{wide.problem}/charts"),
        "series by score": lambda: get("/series", sparklines="true"),
        "series by words": lambda: get("/series", q="metric_7 namespace=production seconds"),
        "series by glob": lambda: get("/series", match='*pod="service7-*'),
        "a series' chart": lambda: get("/series/chart", series=series),
        "an explanation": lambda: get("/series/explanation", series=series, at=wide.timestamp),
        "feedback": lambda: http.post("/feedback", json={"word": "real", "about": wide.problem}).raise_for_status(),
        "health": lambda: get("/health"),
    }
    for name, call in calls.items():
        timed(f"API: {name}", call)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def load(path: str) -> None:
            page.goto(base + path)
            page.wait_for_function("() => document.querySelector('main:not([aria-busy]) h1')")

        screens = {"problems": "/", "problems of 35 days": "/?last=35d", "a problem": f"/problems/{wide.problem}"}
        screens |= {"series": "/series", "a series": str(httpx.URL("/series", params={"name": series}))}
        for name, path in (screens | {"answers": "/answers", "health": "/health"}).items():
            timed(f"Screen: {name}", lambda path=path: load(path))  # type: ignore[misc]

        load("/")
        archive, ids = Archive(connect(config.redis), config.name), [each.latest.problem for each in opened]

        def appear() -> None:
            new = record([series], now(), MINUTE, is_open=True)
            store(archive, [new], now(), ids)
            page.wait_for_function(f"() => document.querySelector('#open a[href$=\"{new.latest.problem}\"]')")

        timed("A new problem, from Redis to the screen", appear)
    memory = process.memory_info()
    print(f"\nThe console's own memory is {(memory.rss - memory.shared) / 1e6:,.0f} MB.")


def main() -> None:
    sizes = [*map(int, sys.argv[1:]), *[100_000, 10_000, 300][len(sys.argv) - 1 :]]
    with crowded(*sizes) as (config, console, opened):
        measure(config, console, opened)


if __name__ == "__main__":
    main()
