"""Fetching for the agents, never while they are at work: that is the back-pressure."""

import asyncio
import time
from collections.abc import Callable, Mapping

from aiokafka import TopicPartition

from detectors.core.durations import SECOND
from stream_app.kafka.faust_driver import App, Fetch
from stream_app.kafka.fetching import Fetcher
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import Downtime

Plan = Callable[[list[TopicPartition]], tuple[list[TopicPartition], int]]
"""From the partitions of the last fetch to those of the next, and the milliseconds that it may wait."""


class PollLoop:
    """Polls for one stage."""

    def __init__(self, app: App, stage: str, plan: Plan, min_round: int, downtime: Downtime) -> None:
        self.stage, self._app, self._plan, self._min_round, self._downtime = stage, app, plan, min_round, downtime
        self.moved: float | None = time.monotonic()  # when it last made progress; None while it has no partitions
        self._delivery: asyncio.Task[None] | None = None

    async def run(self, positions: Mapping[TopicPartition, int]) -> None:
        """Until cancelled."""
        lag = metrics.LAG.labels(self.stage)
        lag.set(0)
        self.moved = (self.moved or time.monotonic()) if positions else None
        if not positions:
            return
        wanted, behind = list(positions), dict.fromkeys(positions, 0)
        async with Fetcher(self._app.config, positions, self._downtime) as fetcher:
            while True:
                began = time.monotonic()
                wanted, wait = self._plan(wanted)
                if slices := await fetcher.fetch(wanted, wait):
                    behind |= {piece.partition: piece.behind for piece in slices}
                    lag.set(sum(behind.values()))
                    self._delivery = asyncio.create_task(self._app.deliver(Fetch(slices)))
                    await asyncio.shield(self._delivery)
                # Pausing for another worker's partitions is no fault of this one.
                if slices or not wanted:
                    self.moved = time.monotonic()
                rest = began + self._min_round / SECOND - time.monotonic()
                if rest > 0 and not any(piece.behind for piece in slices):
                    await asyncio.sleep(rest)

    async def drain(self) -> None:
        """After `run` has ended, wait for the fetch that the agent still has."""
        if self._delivery:
            await self._delivery
