"""Time and memory of each command, run as a user runs it: `python -m benchmarks.commands [--scale 0.01] [GROUP...]`.

Memory is the peak of the sum over the command's processes. Kafka, Redis and Prometheus run beside it, uncounted.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import psutil
from msgspec.structs import replace

import outvote
from outvote.local import Kafka, Redis
from tests.support.backfill import WritablePrometheus
from tests.support.history import START, STEP, long_frame
from training.store.registry import Registry, connect

OUTVOTE = (sys.executable, "-m", "outvote")
FORTNIGHT = 4032  # points
SAMPLE_SECONDS = 0.1


class Bench:
    def __init__(self, folder: Path, scale: float) -> None:
        self.folder, self.scale = folder, scale

    def scaled(self, number: int) -> int:
        return max(1, round(number * self.scale))

    def table(self, series: int, points: int, suffix: str) -> Path:
        """Noisy daily waves, interleaved as in real traffic."""
        path = self.folder / f"{series}x{points}.{suffix}"
        step = STEP if points <= FORTNIGHT else 10
        if not path.exists():
            duckdb.execute(
                f"""COPY (SELECT 'host' || range % {series} || '.cpu' AS series,
                    {START} + range // {series} * {step} AS timestamp,
                    round(50 + 20 * sin(2 * pi() * timestamp / 86400 + range % {series})
                        + (hash(range) % 1000 + hash(-range) % 1000) / 300, 3) AS value
                FROM range({series * points})) TO '{path}'"""
            )
        return path

    def run(self, title: str, *command: object, **variables: str) -> None:
        log, peak, started = self.folder / "log", 0, time.monotonic()
        with log.open("w") as output:
            child = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, env=os.environ | variables, stdout=output, stderr=output
            )
        root, cpu = psutil.Process(child.pid), {}
        while child.poll() is None:
            with suppress(psutil.Error):
                tree = [root, *root.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in tree))
                cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in tree}
            with suppress(subprocess.TimeoutExpired):
                child.wait(SAMPLE_SECONDS)
        if child.returncode:
            sys.exit(f"{title} failed:\n{log.read_text()}")
        wall = time.monotonic() - started
        print(f"| {title} | {wall:.1f} | {sum(cpu.values()):.1f} | {peak / 1e6:,.0f} |", flush=True)


def start(bench: Bench) -> None:
    small = bench.table(1, 4000, "csv")
    bench.run("`--help`", *OUTVOTE, "--help")
    cache = str(bench.folder / "numba")
    for title in ("first run", "warm"):
        bench.run(f"`detect`, 4,000 rows, {title}", *OUTVOTE, "detect", small, "-o", "out.csv", NUMBA_CACHE_DIR=cache)
    bench.run("`detect --split 0`, 4,000 rows", *OUTVOTE, "detect", small, "--split", 0, NUMBA_CACHE_DIR=cache)


def detect(bench: Bench) -> None:
    rows = bench.scaled(10_000_000)
    for series in (1, bench.scaled(10_000)):
        for suffix, split in (("csv", 0), ("parquet", 0), ("parquet", 0.5)):
            if split and series > 1:
                continue  # all but a few seconds of it would be what `fleet` times
            table = bench.table(series, rows // series, suffix)
            title = f"`detect --split {split}`, {rows:,} rows of {series:,} series, {suffix} in and out"
            bench.run(title, *OUTVOTE, "detect", table, "--split", split, "-o", f"out.{suffix}")
    program = f"import duckdb, outvote; outvote.detect(duckdb.read_parquet('{table}').df(), split=0)"
    bench.run(f"`outvote.detect(split=0)`, {rows:,} rows of {series:,} series", sys.executable, "-c", program)


def report(bench: Bench) -> None:
    rows = bench.scaled(1_000_000)
    for series in (1, bench.scaled(1000)):
        command = ("detect", bench.table(series, rows // series, "parquet"), "--split", 0, "--report", "out.html")
        bench.run(f"`detect --split 0 --report`, {rows:,} rows of {series:,} series", *OUTVOTE, *command)


def sources(bench: Bench) -> None:
    series = bench.scaled(250)
    size, table = f"{series:,} series of {FORTNIGHT:,} points", bench.table(series, FORTNIGHT, "parquet")
    with (
        Redis(bench.folder / "redis") as redis,
        Kafka(bench.folder / "kafka") as kafka,
        WritablePrometheus(bench.folder / "prometheus") as prometheus,
    ):
        bench.run(f"`send`, {size}", *OUTVOTE, "send", table, "--kafka", kafka.address)
        lists = (
            f"SELECT series, list(timestamp * 1000 ORDER BY timestamp), list(value ORDER BY timestamp) FROM '{table}'"
        )
        found = duckdb.sql(f"{lists} GROUP BY series").fetchall()
        prometheus.write(({"__name__": "cpu", "host": name}, times, values) for name, times, values in found)
        for title, source in {
            "CSV": [bench.table(series, FORTNIGHT, "csv")],
            "JSON Lines": [bench.table(series, FORTNIGHT, "jsonl")],
            "Parquet": [table],
            "Kafka": ["kafka:metrics", "--kafka", kafka.address],
            "Prometheus": [prometheus.url, "--query", "cpu", "--since", START, "--until", START + FORTNIGHT * STEP],
        }.items():
            bench.run(f"`train` from {title}, {size}", *OUTVOTE, "train", *source, "--redis", redis.url, "--force")


def fleet(bench: Bench) -> None:
    for series in (bench.scaled(1000), bench.scaled(10_000)):
        with Redis(bench.folder / f"redis{series}") as redis:
            command = ("train", bench.table(series, FORTNIGHT, "parquet"), "--redis", redis.url)
            bench.run(f"`train`, {series:,} series of {FORTNIGHT:,} points", *OUTVOTE, *command)


def models(bench: Bench) -> None:
    series = bench.scaled(100_000)
    (model,) = outvote.fit(long_frame(["cpu"])).values()
    with Redis(bench.folder / "registry", options=["--appendonly", "no"]) as redis:
        registry = Registry(connect(redis.url), "outvote")
        for number in range(series):
            registry.publish(replace(model, series=f"host{number}.cpu"))
        bench.run(f"`models list`, {series:,} series", *OUTVOTE, "models", "list", "--redis", redis.url)


MEMBER_SETS = {group.__name__: group for group in (start, detect, report, sources, fleet, models)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(MEMBER_SETS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full sizes")
    arguments = parser.parse_args()
    print("| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    for name in arguments.groups or MEMBER_SETS:
        with TemporaryDirectory(prefix="outvote-benchmark-") as scratch:
            MEMBER_SETS[name](Bench(Path(scratch), arguments.scale))
