"""A worker's life: for each assignment it restores its shards, feeds the agents, and hands over."""

import asyncio
import logging
import time
from contextlib import suppress

from aiokafka import TopicPartition, errors

from detectors.core.durations import SECOND, parse_duration
from detectors.core.errors import NewerFormat, OutvoteError
from stream_app.agents import add_agents
from stream_app.config import WorkerConfig
from stream_app.detect.checkpoint_store import Fenced
from stream_app.detect.checkpointer import Checkpointer
from stream_app.detect.stage import Detect
from stream_app.ingest.stage import IDLE_ROUND, ROUND, Ingest
from stream_app.kafka.faust_driver import App, Position
from stream_app.kafka.fetching import OffsetOutOfRange
from stream_app.kafka.offsets import resume
from stream_app.kafka.poll_loop import PollLoop
from stream_app.kafka.topics import Topics, WrongShards, repair_topics
from stream_app.model_updates import ModelUpdateFeed
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import RETRY_SECONDS, Downtime, RedisCalls, report
from training.store.registry import Registry

VERIFY_SECONDS = 2  # between looks at whether Redis still names this worker as its shards' owner
TOPICS_SECONDS = 30  # between looks for a topic that was replaced too quickly for a fetch to fail

Partitions = list[TopicPartition]
Stored = dict[TopicPartition, Position]
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        self.config, self.app, self.ready = config, App(config), False
        self._redis, self._registry, self._kafka = redis, Registry(redis.client, config.name), Downtime("Kafka")
        self._ingest = Ingest(config)
        self.detect = Detect(config, Checkpointer(config, self._registry, redis), self._on_fenced)
        self._poll_loops = (
            PollLoop(self.app, "ingest", self._plan_ingest, 0 if config.keyed else ROUND, self._kafka),
            PollLoop(self.app, "detect", _plan_detect, 0, self._kafka),
        )
        self._working: asyncio.Task[None] | None = None
        self._handing_over, self._leaving = asyncio.Lock(), False
        add_agents(self.app, self._ingest, self.detect)
        self.app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]
        self.app.on_partitions_revoked.connect(self._on_revoked)

    @property
    def stalled(self) -> list[str]:
        """Watermarks keep both agents at work even with no input, so one that stands still is stuck."""
        since = time.monotonic() - parse_duration(self.config.stall_timeout) / SECOND
        return [
            poll_loop.stage for poll_loop in self._poll_loops if poll_loop.moved is not None and poll_loop.moved < since
        ]

    async def leave(self) -> None:
        self._leaving = True
        await self._hand_over()

    async def _on_assigned(self, _: App, assigned: set[TopicPartition], **__: object) -> None:
        if not self._leaving:
            metrics.REBALANCES.inc()
            self._working = asyncio.create_task(self._work(sorted(assigned)))

    async def _on_revoked(self, *_: object, **__: object) -> None:
        await self._hand_over()

    def _on_fenced(self, fenced: Fenced) -> None:
        if self.ready:
            report("fenced", f"{fenced}: asking Kafka who owns it")
            self._start_over()

    def _start_over(self) -> None:
        self.ready = False
        self.app.group.rejoin()

    async def _hand_over(self) -> None:
        """Let the agents finish their fetches, and leave the next owner all that they have done."""
        async with self._handing_over:
            self.ready = False
            if self._working:
                self._working.cancel()
                await asyncio.wait([self._working])
                self._working = None
                mending = asyncio.create_task(self._mend_topics())
                try:
                    for poll_loop in self._poll_loops:
                        await poll_loop.drain()
                    await self.app.group.commit()
                finally:
                    mending.cancel()
                await self.detect.checkpoint(lambda owned: owned.is_behind)

    async def _work(self, assigned: Partitions) -> None:
        try:
            await self._serve(assigned)
        except Exception as raised:
            error = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
            if isinstance(error, OffsetOutOfRange):
                log.info("Looking at the topics again: %s", error)
            elif _is_outage(error):
                self._kafka.begin(error)
            else:
                await self.app.crash(error)
                return
        await asyncio.sleep(RETRY_SECONDS)
        self._start_over()

    async def _serve(self, assigned: Partitions) -> None:
        topics, group = await asyncio.to_thread(repair_topics, self.config), self.app.group
        assigned = [each for each in assigned if each.partition < topics[each.topic].partitions]
        # Kafka drops a deleted topic's offsets, and then only this worker's memory tells that there was one.
        stored = group.durable | await group.committed(assigned)
        shards = await self._take_shards([at for at in assigned if at.topic == topics.shards.name], stored, topics)
        inputs = await self._take_inputs([at for at in assigned if at not in shards], stored, topics)
        group.durable = {at: Position(offset, topics[at.topic].id) for at, offset in (shards | inputs).items()}
        await group.commit()

        log.info("Ready, with %d input partition(s) and %d shard(s)", len(inputs), len(shards))
        self.ready = True
        async with asyncio.TaskGroup() as tasks:
            for poll_loop, positions in zip(self._poll_loops, (inputs, shards), strict=True):
                tasks.create_task(poll_loop.feed(positions))
            tasks.create_task(self._watch_topics(topics))
            tasks.create_task(self._watch_owners())

    async def _take_shards(self, partitions: Partitions, stored: Stored, topics: Topics) -> dict[TopicPartition, int]:
        with_history = {at.partition for at in partitions if at in stored and stored[at].offset}
        await self.detect.take([at.partition for at in partitions], with_history, self._feed())
        shards = {at: self.detect.owned_shards[at.partition].shard for at in partitions}
        restored = {at: Position(shard.offset, shard.topic_id) for at, shard in shards.items() if shard.topic_id}
        positions = resume(stored | restored, await self.app.group.extents(partitions), topics, latest=False)
        for at, shard in shards.items():
            shard.offset, shard.topic_id = positions[at], topics.shards.id
        # The models of a fresh shard came from outside its log, so a replay must start from them.
        await self.detect.checkpoint(lambda owned: owned.saved_position is None)
        return positions

    async def _take_inputs(self, partitions: Partitions, stored: Stored, topics: Topics) -> dict[TopicPartition, int]:
        extents = await self.app.group.extents(partitions)
        positions = resume(stored, extents, topics, latest=self.config.start_from == "latest")
        rewound = [at for at in partitions if at in stored and positions[at] < stored[at].offset]
        sources = [topics[at.topic].source(at.partition) for at in rewound]
        self._ingest.take(topics.inputs, partitions, sources, self._feed())
        return positions

    def _feed(self) -> ModelUpdateFeed:
        return ModelUpdateFeed(self.config, self._registry, self._redis)

    def _plan_ingest(self, _: Partitions) -> tuple[Partitions, int]:
        return self._ingest.wanted(self.detect.heard()), self._ingest.patience(self.detect.last_busy)

    async def _watch_topics(self, topics: Topics) -> None:
        while True:
            await asyncio.sleep(TOPICS_SECONDS)
            # While Kafka cannot be reached, the fetches tell of it.
            with suppress(OutvoteError):
                if await asyncio.to_thread(repair_topics, self.config) != topics:
                    raise OffsetOutOfRange("they have changed")

    async def _mend_topics(self) -> None:
        """What an agent was sending to a topic that is deleted is retried until the topic is there again."""
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(OutvoteError):
                await asyncio.to_thread(repair_topics, self.config)

    async def _watch_owners(self) -> None:
        while True:
            await asyncio.sleep(VERIFY_SECONDS)
            await self.detect.verify()


def _plan_detect(last: Partitions) -> tuple[Partitions, int]:
    """Each shard is served first in its turn. Watermarks end the wait long before it is over."""
    return last[1:] + last[:1], 2 * IDLE_ROUND


def _is_outage(error: Exception) -> bool:
    if isinstance(error, errors.KafkaError):
        return error.retriable or isinstance(error, errors.KafkaTimeoutError)
    return isinstance(error, OutvoteError) and not isinstance(error, NewerFormat | WrongShards)
