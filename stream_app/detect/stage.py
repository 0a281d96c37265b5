"""The detect stage: the shards that this worker owns, their events, and when they are checkpointed."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import msgspec
import numpy as np

from stream_app.config import WorkerConfig
from stream_app.detect.checkpoint_store import Fenced
from stream_app.detect.checkpointer import Checkpointer, OwnedShard, PendingCheckpoint
from stream_app.detect.shard import Output, Shard
from stream_app.detect.statistics import ShardStatistics
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.messages import Messages, OutgoingRecord, Position, Slice, TopicPartition
from stream_app.kafka.offsets import resume
from stream_app.model_updates import ModelUpdateFeed
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Assignment, Stage
from stream_app.wire.blocks import RECORD, Block, Columns, Progress, Run

VERIFY_SECONDS = 2  # between looks at whether Redis still names this worker as its shards' owner
STATISTICS_SECONDS = 2  # if the shards are busy for longer, a scrape shows the last statistics


class Detect(Stage):
    """All that touches a shard runs in the executor."""

    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        super().__init__(config, "detect", [config.shards_topic])
        self._config, self._redis, self._checkpointer = config, redis, Checkpointer(config, redis)
        self._owned: dict[int, OwnedShard] = {}
        self._saving: asyncio.Task[None] | None = None
        self._last_snapshot = 0.0

    async def prepare(self) -> None:
        """Compile now what a point goes through, so that no shard waits for Numba."""
        point = Columns(*(np.zeros(1, kind) for kind in Columns.TYPES))
        progress = Progress((), {"source": 1}, True, [])
        block = Block(progress, ["series"], [Run("source", 0)], point.pack(), bytes(4), bytes(8))
        messages = Messages([RECORD.encode(block)], point.times, point.times, 1)
        await self.executor.run(Shard(self._config, lambda _: ()).apply, messages, Output())

    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        await self._claim(assignment)
        shards = {at: self._owned[at.partition].shard for at in assignment.partitions}
        restored = {at: Position(shard.offset, shard.topic_id) for at, shard in shards.items() if shard.topic_id}
        extents = await assignment.extents(assignment.partitions)
        offsets = resume({**assignment.committed, **restored}, extents, assignment.topics)
        for at, shard in shards.items():
            shard.offset, shard.topic_id = offsets[at], assignment.topics.shards.id
        # The models of a fresh shard came from outside its log, so a replay must start from them.
        await self._checkpoint(lambda owned: owned.saved_position is None)
        return offsets

    def watermarks(self) -> Mapping[str, int] | None:
        """Those that have reached this worker, if it owns a shard."""
        return next((dict(owned.shard.sources.watermarks) for owned in self._owned.values()), None)

    async def score(self, fetch: Fetch) -> tuple[list[OutgoingRecord], Output]:
        return await self.executor.run(self._score, fetch.slices)

    async def checkpoint_if_due(self) -> None:
        """Only once Kafka has acknowledged all output. Scoring waits for the snapshot, but not for Redis."""
        if self._saving:
            if not self._saving.done():
                return
            self._saving.result()
        if owned := self._checkpointer.most_due(list(self._owned.values()), self._last_snapshot):
            self._last_snapshot = time.monotonic()
            await self._start_saving(owned)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(VERIFY_SECONDS)
            await asyncio.to_thread(self._checkpointer.verify, list(self._owned.values()))

    async def hand_over(self) -> None:
        await self._checkpoint(lambda owned: owned.is_behind)

    async def update_metrics(self) -> None:
        owned = list(self._owned.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(STATISTICS_SECONDS):
                statistics = await self.executor.run(ShardStatistics.of, owned, self._config)
            statistics.publish(owned, self._config.max_exported_series)

    async def _claim(self, assignment: Assignment) -> None:
        """Own these shards and no others. One with no state starts from the registry's current models."""
        numbers = {at.partition for at in assignment.partitions}
        self._owned = {number: owned for number, owned in self._owned.items() if number in numbers}
        for at in assignment.partitions:
            before, committed = self._owned.pop(at.partition, None), assignment.committed.get(at)
            has_history = bool(committed and committed.offset)
            self._owned[at.partition] = await self.executor.run(
                self._checkpointer.claim, at.partition, before, has_history
            )
        if fresh := [owned for owned in self._owned.values() if not owned.shard.topic_id]:
            updates = await self.executor.run(ModelUpdateFeed(self._config, self._redis).wait_for_updates)
            for owned in fresh:
                if owned.number in updates:
                    await self.executor.run(owned.shard.change_models, updates[owned.number])

    def _score(self, slices: list[Slice]) -> tuple[list[OutgoingRecord], Output]:
        out = Output()
        for piece in slices:
            owned = self._owned[piece.partition.partition]
            if piece.messages and owned.shard.apply(piece.messages, out):
                owned.unsaved_since = owned.unsaved_since or time.monotonic()
        topic, encode = self._config.events_topic, msgspec.json.encode
        records = [OutgoingRecord(topic, encode(event), event.series.encode()) for event in out.events]
        for shard in range(self._config.shards):
            records += [OutgoingRecord(self._config.shards_topic, value, partition=shard) for value in out.notices]
        return records, out

    async def _checkpoint(self, wanted: Callable[[OwnedShard], bool]) -> None:
        """Save shards now, while the agent has no fetch."""
        if self._saving:
            await asyncio.shield(self._saving)
        for owned in filter(wanted, list(self._owned.values())):
            await asyncio.shield(await self._start_saving(owned))

    async def _start_saving(self, owned: OwnedShard) -> asyncio.Task[None]:
        pending = await self.executor.run(self._checkpointer.snapshot, owned)
        self._saving = asyncio.create_task(self._save(owned, pending))
        return self._saving

    async def _save(self, owned: OwnedShard, pending: PendingCheckpoint) -> None:
        with suppress(Fenced):  # `watch` finds that out too, and ends the assignment
            await asyncio.to_thread(self._checkpointer.save, owned, pending)
