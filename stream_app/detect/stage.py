"""The detect agent's work: from a fetch of the internal topic to events, and the checkpoints behind them."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping

import msgspec

from detectors.core.points import NEVER
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.detect.checkpoint_store import Fenced
from stream_app.detect.checkpointer import Checkpointer, OwnedShard, PendingCheckpoint
from stream_app.detect.shard import Output
from stream_app.executor import SerialExecutor
from stream_app.kafka.faust_driver import OutgoingRecord
from stream_app.kafka.fetching import Slice
from stream_app.model_updates import ModelUpdateFeed


class Detect:
    def __init__(self, config: WorkerConfig, checkpointer: Checkpointer, on_fenced: Callable[[Fenced], None]) -> None:
        self._config, self._checkpointer, self._on_fenced = config, checkpointer, on_fenced
        self.owned_shards: dict[int, OwnedShard] = {}
        self.last_busy = NEVER
        self.executor = SerialExecutor("shards")  # for all that touches a shard
        self._saving: asyncio.Task[None] | None = None
        self._last_draft = 0.0

    async def take(self, numbers: Collection[int], with_history: Collection[int], feed: ModelUpdateFeed) -> None:
        """Own these shards and no others. One with no state starts from the registry's current models."""
        self.owned_shards = {number: owned for number, owned in self.owned_shards.items() if number in numbers}
        for number in numbers:
            before = self.owned_shards.pop(number, None)
            self.owned_shards[number] = await self.executor.run(
                self._checkpointer.claim, number, before, number in with_history
            )
        if fresh := [owned for owned in self.owned_shards.values() if not owned.shard.topic_id]:
            updates = await self.executor.run(feed.updates_with_retry)
            for owned in fresh:
                if owned.number in updates:
                    await self.executor.run(owned.shard.change_models, updates[owned.number])

    def heard(self) -> Mapping[str, int] | None:
        """The watermarks that have reached this worker."""
        return next((dict(owned.shard.sources.watermarks) for owned in self.owned_shards.values()), None)

    def judge(self, slices: list[Slice]) -> tuple[list[OutgoingRecord], Output]:
        out = Output()
        for piece in slices:
            owned = self.owned_shards[piece.partition.partition]
            if piece.messages and owned.shard.apply(piece.messages, out):
                owned.unsaved_since = owned.unsaved_since or time.monotonic()
                self.last_busy = now()
        topic, encode = self._config.events_topic, msgspec.json.encode
        return [OutgoingRecord(topic, encode(event), event.series.encode()) for event in out.events] + out.rejects, out

    async def checkpoint_if_due(self) -> None:
        """Only once Kafka has acknowledged all output. Scoring waits for the snapshot, but not for Redis."""
        if self._saving:
            if not self._saving.done():
                return
            self._saving.result()
        if owned := self._checkpointer.most_due(list(self.owned_shards.values()), self._last_draft):
            self._last_draft = time.monotonic()
            self._saving = asyncio.create_task(
                self._save(owned, await self.executor.run(self._checkpointer.draft, owned))
            )

    async def checkpoint(self, wanted: Callable[[OwnedShard], bool]) -> None:
        """Save shards now, while the agent has no fetch."""
        if self._saving:
            await asyncio.shield(self._saving)
        for owned in filter(wanted, list(self.owned_shards.values())):
            self._saving = asyncio.create_task(
                self._save(owned, await self.executor.run(self._checkpointer.draft, owned))
            )
            await asyncio.shield(self._saving)

    async def verify(self) -> None:
        try:
            await asyncio.to_thread(self._checkpointer.verify, list(self.owned_shards.values()))
        except Fenced as fenced:
            self._on_fenced(fenced)

    async def _save(self, owned: OwnedShard, draft: PendingCheckpoint) -> None:
        try:
            await asyncio.to_thread(self._checkpointer.save, owned, draft)
        except Fenced as fenced:
            self._on_fenced(fenced)
