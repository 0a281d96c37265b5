"""Handing fetches to an agent, never while it is at work: that is the back-pressure."""

import asyncio
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from detectors.core.durations import SECOND
from detectors.core.points import NEVER
from stream_app.kafka.faust_driver import App, Fetch
from stream_app.kafka.log_ends import LogEnds
from stream_app.kafka.messages import Slice, TopicPartition
from stream_app.kafka.reader import Reader
from stream_app.monitoring import metrics


class Polled(Protocol):
    name: str
    fetch_bytes: int  # the most to ask of a broker at once
    min_round: int  # the least milliseconds between two fetches, unless the stage is behind
    max_wait: int  # the most milliseconds between two fetches

    def wanted(self, assigned: list[TopicPartition]) -> list[TopicPartition]: ...


class PollLoop:
    """Polls for one stage."""

    def __init__(self, app: App, stage: Polled) -> None:
        self.stage, self._app = stage, app
        self.moved: float | None = time.monotonic()  # when it last made progress; None while it has no partitions
        self._delivery: asyncio.Task[None] | None = None

    async def run(self, positions: Mapping[TopicPartition, int], ends: LogEnds) -> None:
        """Until cancelled."""
        metrics.LAG.labels(self.stage.name).set(0)
        self.moved = (self.moved or time.monotonic()) if positions else None
        if not positions:
            return
        reader = Reader(self._app.config, self._app.config.name, positions, self.stage.fetch_bytes)
        thread = ThreadPoolExecutor(1, "reader")
        try:
            await self._poll(reader, thread, ends)
        finally:
            thread.submit(reader.close)
            thread.shutdown(wait=False)

    async def _poll(self, reader: Reader, thread: ThreadPoolExecutor, ends: LogEnds) -> None:
        stage, assigned, as_of = self.stage, list(reader.positions), NEVER
        lag = metrics.LAG.labels(stage.name)
        while True:
            began, wanted = time.monotonic(), stage.wanted(assigned)
            found = await asyncio.wrap_future(thread.submit(reader.read, wanted, stage.max_wait / SECOND))
            slices = [Slice(at, got, ends.behind(at, got.end), ends.as_of(at, got.end)) for at, got in found.items()]
            lag.set(sum(piece.behind for piece in slices))
            self._delivery = asyncio.create_task(self._app.deliver(Fetch(slices)))
            await asyncio.shield(self._delivery)
            before, as_of = as_of, max(piece.as_of for piece in slices)
            # Pausing for another worker's partitions is no fault of this one.
            if as_of > before or any(found.values()) or not wanted:
                self.moved = time.monotonic()
            rest = began + stage.min_round / SECOND - time.monotonic()
            if rest > 0 and not any(piece.behind and piece.messages for piece in slices):
                await asyncio.sleep(rest)

    async def drain(self) -> None:
        """After `run` has ended, wait for the fetch that the agent still has."""
        if self._delivery:
            await self._delivery
