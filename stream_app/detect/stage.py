"""The detect agent's work: from a fetch of the internal topic to events, and the checkpoints behind them."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping

import msgspec

from detectors.core.points import NEVER
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.detect.checkpoint_store import Fenced
from stream_app.detect.checkpointer import Custody, Draft, Keeper
from stream_app.detect.shard import Output
from stream_app.executor import Lane
from stream_app.kafka.faust_driver import Record
from stream_app.kafka.fetching import Slice
from stream_app.model_updates import Announcer


class Detect:
    def __init__(self, config: WorkerConfig, keeper: Keeper, on_fenced: Callable[[Fenced], None]) -> None:
        self._config, self._keeper, self._on_fenced = config, keeper, on_fenced
        self.custodies: dict[int, Custody] = {}
        self.last_busy = NEVER
        self.lane = Lane("shards")  # for all that touches a shard
        self._saving: asyncio.Task[None] | None = None
        self._last_draft = 0.0

    async def take(self, numbers: Collection[int], with_history: Collection[int], announcer: Announcer) -> None:
        """Own these shards and no others. One with no state starts from the registry's current models."""
        self.custodies = {number: custody for number, custody in self.custodies.items() if number in numbers}
        for number in numbers:
            before = self.custodies.pop(number, None)
            self.custodies[number] = await self.lane.run(self._keeper.claim, number, before, number in with_history)
        if fresh := [custody for custody in self.custodies.values() if not custody.shard.topic_id]:
            news = await self.lane.run(announcer.certain_news)
            for custody in fresh:
                if custody.number in news:
                    await self.lane.run(custody.shard.change_models, news[custody.number])

    def heard(self) -> Mapping[str, int] | None:
        """The marks that have reached this worker."""
        return next((dict(custody.shard.sources.marks) for custody in self.custodies.values()), None)

    def judge(self, slices: list[Slice]) -> tuple[list[Record], Output]:
        out = Output()
        for piece in slices:
            custody = self.custodies[piece.partition.partition]
            if piece.messages and custody.shard.apply(piece.messages, out):
                custody.unsaved_since = custody.unsaved_since or time.monotonic()
                self.last_busy = now()
        topic, encode = self._config.events_topic, msgspec.json.encode
        return [Record(topic, encode(event), event.series.encode()) for event in out.events] + out.rejects, out

    async def checkpoint_if_due(self) -> None:
        """Only once Kafka has acknowledged all output. Scoring waits for the snapshot, but not for Redis."""
        if self._saving:
            if not self._saving.done():
                return
            self._saving.result()
        if custody := self._keeper.most_due(list(self.custodies.values()), self._last_draft):
            self._last_draft = time.monotonic()
            self._saving = asyncio.create_task(self._save(custody, await self.lane.run(self._keeper.draft, custody)))

    async def checkpoint(self, wanted: Callable[[Custody], bool]) -> None:
        """Save shards now, while the agent has no fetch."""
        if self._saving:
            await asyncio.shield(self._saving)
        for custody in filter(wanted, list(self.custodies.values())):
            self._saving = asyncio.create_task(self._save(custody, await self.lane.run(self._keeper.draft, custody)))
            await asyncio.shield(self._saving)

    async def verify(self) -> None:
        try:
            await asyncio.to_thread(self._keeper.verify, list(self.custodies.values()))
        except Fenced as fenced:
            self._on_fenced(fenced)

    async def _save(self, custody: Custody, draft: Draft) -> None:
        try:
            await asyncio.to_thread(self._keeper.save, custody, draft)
        except Fenced as fenced:
            self._on_fenced(fenced)
