"""A worker's heartbeats: its own metrics, cut down to what a person looks at."""

import asyncio
import socket
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress

import redis

from stream_app.clock import now
from stream_app.detect.skipped import skipped_lately
from stream_app.monitoring import metrics
from stream_app.runtime.health import BEAT_SECONDS, HealthStore, Heartbeat, SkippedSeries
from stream_app.runtime.worker import Worker

RATE_BEATS = 60 // BEAT_SECONDS  # a minute, as many fleets send all their points once in one


class Heartbeats:
    def __init__(self, worker: Worker, store: HealthStore, port: int) -> None:
        self._worker, self._store, self._name = worker, store, f"{socket.gethostname()}:{port}"
        self._started, self._scored = now(), deque([(time.monotonic(), 0.0)], RATE_BEATS)
        self._beating = asyncio.create_task(self._beat())

    async def end(self) -> None:
        """For a worker that stops in good order, and so is not to be missed."""
        self._beating.cancel()
        await self._try(lambda: self._store.remove(self._name))

    async def _beat(self) -> None:
        await self._try(self._store.read)  # which drops the workers that are long gone
        while True:
            await self._worker.update_metrics()
            await self._try(lambda: self._store.write(self._heartbeat()))
            await asyncio.sleep(BEAT_SECONDS)

    async def _try(self, call: Callable[[], object]) -> None:
        with suppress(redis.RedisError):  # the stages report a Redis that fails
            await asyncio.to_thread(call)

    def _heartbeat(self) -> Heartbeat:
        samples: dict[str, dict[str, float]] = defaultdict(dict)
        for family in metrics.REGISTRY.collect():
            for sample in family.samples:
                samples[sample.name.removeprefix("outvote_")][next(iter(sample.labels.values()), "")] = sample.value

        def total(name: str) -> float:
            return sum(samples[name].values())

        def counts(name: str) -> dict[str, int]:
            return {label: int(value) for label, value in samples[name].items() if value}

        then, before = self._scored[0]
        self._scored.append((time.monotonic(), total("points_total")))
        return Heartbeat(
            worker=self._name,
            started=self._started,
            ready=self._worker.ready,
            stalled=self._worker.stalled,
            shards=int(total("shards")),
            points_per_second=(total("points_total") - before) / max(time.monotonic() - then, BEAT_SECONDS),
            memory_bytes=int(total("process_resident_memory_bytes")),
            checkpoint_age_seconds=total("checkpoint_age_seconds"),
            lag=counts("lag_messages"),
            series=counts("series"),
            incidents=counts("open_incidents"),
            skipped=counts("skipped_total"),
            rejected=counts("rejected_total"),
            faults=counts("faults_total"),
            skipped_series=[SkippedSeries(*each) for each in skipped_lately()],
        )
