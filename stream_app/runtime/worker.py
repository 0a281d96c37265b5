"""A worker's life: for each assignment it restores its stages, polls Kafka for them, and hands over."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from confluent_kafka import KafkaException

from detectors.core.durations import SECOND, parse_duration
from detectors.core.errors import NewerFormat, OutvoteError
from stream_app.access.connection import REQUEST_SECONDS, KafkaRefused, cause_of
from stream_app.kafka.faust_driver import App
from stream_app.kafka.log_ends import LogEnds, OffsetLookup
from stream_app.kafka.messages import LogsChanged, Position, TopicPartition
from stream_app.kafka.poll_loop import PollLoop
from stream_app.kafka.topics import Topics, WrongShards, repair_topics
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import RETRY_SECONDS, Downtime, report
from stream_app.stage import Assignment, LostOwnership, Stage

TOPICS_SECONDS = 1  # between looks for added partitions and replaced topics, which must be well within `hold`

Partitions = list[TopicPartition]
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, app: App, stages: Sequence[Stage]) -> None:
        """`stages` are in the order of the flow."""
        self.config, self.app, self.stages, self.ready = app.config, app, stages, False
        self._kafka, self._admin = Downtime("Kafka"), self.config.admin()
        self._poll_loops = [PollLoop(app, stage) for stage in stages]
        self._working: asyncio.Task[None] | None = None
        self._handing_over, self._leaving = asyncio.Lock(), False
        self.app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]
        self.app.on_partitions_revoked.connect(self._on_revoked)

    @property
    def stalled(self) -> list[str]:
        """Watermarks keep the agents at work even with no input, so one that stands still is stuck."""
        since = time.monotonic() - parse_duration(self.config.stall_timeout) / SECOND
        return [each.stage.name for each in self._poll_loops if each.moved is not None and each.moved < since]

    async def update_metrics(self) -> None:
        for stage in self.stages:
            await stage.update_metrics()
        metrics.READY.set(self.ready)
        metrics.HEALTHY.set(not self.stalled)

    async def leave(self) -> None:
        self._leaving = True
        await self._hand_over()

    async def _on_assigned(self, _: App, assigned: set[TopicPartition], **__: object) -> None:
        if not self._leaving:
            metrics.REBALANCES.inc()
            self._working = asyncio.create_task(self._work(sorted(assigned)))

    async def _on_revoked(self, *_: object, **__: object) -> None:
        await self._hand_over()

    async def _hand_over(self) -> None:
        """Let the agents finish their fetches, and leave the next owner all that they have done."""
        async with self._handing_over:
            self.ready = False
            if self._working:
                self._working.cancel()
                await asyncio.wait([self._working])
                self._working = None
                repairing = asyncio.create_task(self._keep_repairing_topics())
                try:
                    for poll_loop in self._poll_loops:
                        await poll_loop.drain()
                    await self.app.group.commit()
                finally:
                    repairing.cancel()
                for stage in self.stages:
                    await stage.hand_over()

    async def _work(self, assigned: Partitions) -> None:
        while True:
            try:
                await self._serve(assigned)
            except Exception as raised:
                error = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
            if isinstance(error, LogsChanged):
                log.info("Looking at the topics again: %s", error)
            elif isinstance(error, LostOwnership):
                report("fenced", f"{error}: asking Kafka who owns it")
            elif _is_retriable(error):
                self._kafka.begin(cause_of(error))
            else:
                await self.app.crash(error)
                return
            began, self.ready = self.ready, False
            await asyncio.sleep(RETRY_SECONDS)
            if began or not _is_retriable(error):
                self.app.group.rejoin()
                return

    async def _serve(self, assigned: Partitions) -> None:
        topics, group = await self._topics(), self.app.group
        assigned = [each for each in assigned if each.partition < topics[each.topic].partitions]
        # Kafka drops a deleted topic's offsets, and then only this worker's memory tells that there was one.
        committed, offsets = group.durable | await group.committed(topics.partitions()), {}
        # From the end of the flow, so that no stage sends to one that is not ready.
        for stage in reversed(self.stages):
            own = [at for at in assigned if at.topic in stage.topics]
            offsets[stage] = await stage.assign(Assignment(own, committed, self._extents, topics, group, self._kafka))
        group.durable = {
            at: Position(offset, topics[at.topic].id) for own in offsets.values() for at, offset in own.items()
        }
        await group.commit()

        log.info(
            "Ready, with %s", ", ".join(f"{len(offsets[stage])} partition(s) to {stage.name}" for stage in self.stages)
        )
        self.ready, ends = True, LogEnds(list(group.durable), self._kafka)
        with ends.watching(self.config, self.config.name):
            async with asyncio.TaskGroup() as tasks:
                for stage, poll_loop in zip(self.stages, self._poll_loops, strict=True):
                    tasks.create_task(poll_loop.run(offsets[stage], ends))
                    tasks.create_task(stage.watch())
                tasks.create_task(self._watch_topics(topics))

    async def _topics(self) -> Topics:
        return await asyncio.to_thread(repair_topics, self.config, self._admin)

    async def _extents(self, partitions: Partitions) -> dict[TopicPartition, range]:
        def look() -> dict[TopicPartition, range]:
            with closing(OffsetLookup(self.config, self.config.name)) as lookup:
                return lookup.extents(partitions, REQUEST_SECONDS)

        return await asyncio.to_thread(look)

    async def _watch_topics(self, topics: Topics) -> None:
        while True:
            await asyncio.sleep(TOPICS_SECONDS)
            # While Kafka cannot be reached, the looks at the logs' ends tell of it.
            with suppress(OutvoteError, KafkaException):
                if await self._topics() != topics:
                    raise LogsChanged("they have changed")

    async def _keep_repairing_topics(self) -> None:
        """What an agent was sending to a topic that is deleted is retried until the topic is there again."""
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(OutvoteError, KafkaException):
                await self._topics()


def _is_retriable(error: Exception) -> bool:
    lasting = NewerFormat | WrongShards | KafkaRefused
    return isinstance(error, KafkaException | OutvoteError) and not isinstance(error, lasting)
