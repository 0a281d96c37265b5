"""A stage with state behind each of its partitions: taking that over, and when it is checkpointed."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Generic

from stream_app.checkpoints.checkpointer import Checkpointer, Owned, PendingCheckpoint, State
from stream_app.checkpoints.store import Fenced
from stream_app.config import WorkerConfig
from stream_app.kafka.messages import Position, TopicPartition
from stream_app.kafka.offsets import resume
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Assignment, Stage

VERIFY_SECONDS = 2  # between looks at whether Redis still names this worker as the owner
ARCHIVE_SECONDS = 0.25  # between writes to the archive
STATISTICS_SECONDS = 2  # if the stage is busy for longer, a scrape shows the last statistics


class CheckpointedStage(Stage, Generic[State]):
    """All that touches a state runs in the executor."""

    def __init__(
        self, config: WorkerConfig, redis: RedisCalls, name: str, topic: str, checkpointer: Checkpointer[State]
    ) -> None:
        super().__init__(config, name, [topic])
        self._config, self._redis, self._checkpointer = config, redis, checkpointer
        self._owned: dict[int, Owned[State]] = {}
        self._saving: asyncio.Task[None] | None = None
        self._last_snapshot = 0.0

    @abstractmethod
    def _take_over(self, fresh: list[Owned[State]]) -> None:
        """Before the first fetch of an assignment. The `fresh` states have no past, and need the current models."""

    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        await self._claim(assignment)
        await self.executor.run(self._take_over, [owned for owned in self._owned.values() if not owned.state.topic_id])
        states = {at: self._owned[at.partition].state for at in assignment.partitions}
        restored = {at: Position(state.offset, state.topic_id) for at, state in states.items() if state.topic_id}
        extents = await assignment.extents(assignment.partitions)
        offsets = resume({**assignment.committed, **restored}, extents, assignment.topics)
        for at, state in states.items():
            state.offset, state.topic_id = offsets[at], assignment.topics[at.topic].id
        # The models of a fresh state came from outside its log, so a replay must start from them.
        await self._checkpoint(lambda owned: owned.saved_position is None)
        return offsets

    async def checkpoint_if_due(self) -> None:
        """Only once Kafka has acknowledged all output. The agent waits for the snapshot, but not for Redis."""
        if self._saving:
            if not self._saving.done():
                return
            self._saving.result()
        if owned := self._checkpointer.most_due(list(self._owned.values()), self._last_snapshot):
            self._last_snapshot = time.monotonic()
            await self._start_saving(owned)

    async def watch(self) -> None:
        for turn in count(1):
            await asyncio.sleep(ARCHIVE_SECONDS)
            if self._redis.archiver.is_behind:
                await asyncio.to_thread(self._redis.poll, self._redis.archiver.flush)
            if not turn % round(VERIFY_SECONDS / ARCHIVE_SECONDS):
                await asyncio.to_thread(self._checkpointer.verify, list(self._owned.values()))

    async def hand_over(self) -> None:
        await self._checkpoint(lambda owned: owned.is_behind)

    async def _claim(self, assignment: Assignment) -> None:
        """Own these partitions and no others."""
        numbers = {at.partition for at in assignment.partitions}
        self._owned = {number: owned for number, owned in self._owned.items() if number in numbers}
        for at in assignment.partitions:
            before, committed = self._owned.pop(at.partition, None), assignment.committed.get(at)
            has_history = bool(committed and committed.offset)
            self._owned[at.partition] = await self.executor.run(
                self._checkpointer.claim, at.partition, before, has_history
            )

    async def _checkpoint(self, wanted: Callable[[Owned[State]], bool]) -> None:
        """Save now, while the agent has no fetch."""
        if self._saving:
            await asyncio.shield(self._saving)
        for owned in filter(wanted, list(self._owned.values())):
            await asyncio.shield(await self._start_saving(owned))

    async def _start_saving(self, owned: Owned[State]) -> asyncio.Task[None]:
        pending = await self.executor.run(self._checkpointer.snapshot, owned)
        self._saving = asyncio.create_task(self._save(owned, pending))
        return self._saving

    async def _save(self, owned: Owned[State], pending: PendingCheckpoint) -> None:
        with suppress(Fenced):  # `watch` finds that out too, and ends the assignment
            await asyncio.to_thread(self._checkpointer.save, owned, pending)
