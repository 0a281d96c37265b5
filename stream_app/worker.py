"""A worker's life: for each assignment it restores its shards, feeds the agents, and hands over."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from aiokafka import TopicPartition, errors

from detectors.durations import SECOND, parse_duration
from detectors.errors import NewerFormat, OutvoteError
from stream_app import metrics
from stream_app.agents import add_agents
from stream_app.announcing import Announcer
from stream_app.checkpoints import Fenced
from stream_app.config import WorkerConfig
from stream_app.custody import Keeper
from stream_app.detect import Detect
from stream_app.driver import App, Fetch, Position
from stream_app.faults import RETRY_SECONDS, Outage, RedisCalls, report
from stream_app.fetching import Displaced, Fetcher
from stream_app.ingest import IDLE_ROUND, ROUND, Ingest
from stream_app.positions import resume
from stream_app.topics import Layout, Topic, WrongShards, repair_topics
from training.registry import Registry

VERIFY_SECONDS = 2  # between looks at whether Redis still names this worker as its shards' owner
LAYOUT_SECONDS = 30  # between looks for a topic that was replaced too quickly for a fetch to fail

Positions = dict[TopicPartition, int]
log = logging.getLogger(__name__)


class Worker:
    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        self.config, self.app = config, App(config)
        self._redis, self._registry = redis, Registry(redis.client, config.name)
        self._ingest = Ingest(config)
        self.detect = Detect(config, Keeper(config, self._registry, redis), self._on_fenced)
        self._kafka = Outage("Kafka")
        self.ready = False
        self._progress = {"assignment": time.monotonic()}  # when each thing that must keep moving last moved
        self._working: asyncio.Task[None] | None = None
        self._deliveries: set[asyncio.Task[None]] = set()
        self._handing_over, self._leaving = asyncio.Lock(), False
        add_agents(self.app, self._ingest, self.detect)
        self.app.on_partitions_assigned.connect(self._on_assigned)
        self.app.on_partitions_revoked.connect(self._on_revoked)

    @property
    def stalled(self) -> list[str]:
        """Marks keep both agents at work even with no input, so one that stands still is stuck."""
        since = time.monotonic() - parse_duration(self.config.stall_timeout) / SECOND
        return [name for name, moved in self._progress.items() if moved < since]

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
            self.ready = False
            self.app.group.rejoin()

    async def _hand_over(self) -> None:
        """Let the agents finish their fetches, and leave the next owner all that they have done."""
        async with self._handing_over:
            self.ready = False
            self._progress = {"assignment": min(self._progress.values(), default=time.monotonic())}
            if self._working:
                self._working.cancel()
                await asyncio.wait([self._working, *self._deliveries])
                self._working = None
                await self.app.group.commit()
                await self.detect.checkpoint(lambda custody: custody.is_behind)

    async def _work(self, assigned: list[TopicPartition]) -> None:
        try:
            try:
                await self._serve(assigned)
            except BaseExceptionGroup as group:
                raise group.exceptions[0] from None
        except Displaced as change:
            log.info("Looking at the topics again: %s", change)
        except (errors.KafkaError, OutvoteError) as error:
            if isinstance(error, NewerFormat | WrongShards) or not getattr(error, "retriable", True):
                return await self.app.crash(error)
            self._kafka.begin(error)
        except Exception as error:
            return await self.app.crash(error)
        self.ready = False
        await asyncio.sleep(RETRY_SECONDS)
        return self.app.group.rejoin()

    async def _serve(self, assigned: list[TopicPartition]) -> None:
        layout = await asyncio.to_thread(repair_topics, self.config)
        topics = {topic.name: topic for topic in (*layout.inputs, layout.shards)}
        assigned = [each for each in assigned if each.partition < topics[each.topic].partitions]
        group = self.app.group
        # Kafka drops a deleted topic's offsets, and then only this worker's memory tells that there was one.
        stored = group.durable | await group.committed(assigned)
        shards = await self._take_shards(
            [each for each in assigned if each.topic == layout.shards.name], stored, layout
        )
        inputs = await self._take_inputs([each for each in assigned if each not in shards], stored, topics, layout)
        group.durable = {each: Position(offset, topics[each.topic].id) for each, offset in (shards | inputs).items()}
        await group.commit()

        log.info("Ready, with %d input partition(s) and %d shard(s)", len(inputs), len(shards))
        self.ready, self._progress = True, {}
        for stage in metrics.STAGES:
            metrics.LAG.labels(stage).set(0)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._feed("ingest", inputs, self._plan_ingest, 0 if self.config.keyed else ROUND))
            tasks.create_task(self._feed("detect", shards, self._plan_detect, 0))
            tasks.create_task(self._watch_topics(layout))
            while True:
                await asyncio.sleep(VERIFY_SECONDS)
                await self.detect.verify()

    async def _take_shards(
        self, partitions: list[TopicPartition], stored: dict[TopicPartition, Position], layout: Layout
    ) -> Positions:
        announcer = Announcer(self.config, self._registry, self._redis)
        with_history = {each.partition for each in partitions if each in stored and stored[each].offset}
        await self.detect.take([each.partition for each in partitions], with_history, announcer)
        positions = {}
        for partition, extent in (await self.app.group.extents(partitions)).items():
            shard = self.detect.custodies[partition.partition].shard
            at = Position(shard.offset, shard.topic_id) if shard.topic_id else stored.get(partition)
            positions[partition] = resume(partition, at, layout.shards, extent) if at else extent.start
            shard.topic_id, shard.offset = layout.shards.id, positions[partition]
        # The models of a fresh shard came from outside its log, so a replay must start from them.
        await self.detect.checkpoint(lambda custody: custody.saved_position is None)
        return positions

    async def _take_inputs(
        self,
        partitions: list[TopicPartition],
        stored: dict[TopicPartition, Position],
        topics: dict[str, Topic],
        layout: Layout,
    ) -> Positions:
        positions, rewound = {}, []
        for partition, extent in (await self.app.group.extents(partitions)).items():
            topic = topics[partition.topic]
            if at := stored.get(partition):
                positions[partition] = resume(partition, at, topic, extent)
                if positions[partition] < at.offset:
                    rewound.append(topic.source(partition.partition))
            else:
                positions[partition] = extent.start if self.config.start_from == "earliest" else extent.stop
        self._ingest.take(layout.inputs, partitions, rewound, Announcer(self.config, self._registry, self._redis))
        return positions

    def _plan_ingest(self, _: list[TopicPartition]) -> tuple[list[TopicPartition], int]:
        return self._ingest.wanted(self.detect.heard()), self._ingest.patience(self.detect.last_held)

    @staticmethod
    def _plan_detect(last: list[TopicPartition]) -> tuple[list[TopicPartition], int]:
        return last[1:] + last[:1], 2 * IDLE_ROUND

    async def _feed(
        self,
        stage: str,
        positions: Positions,
        plan: Callable[[list[TopicPartition]], tuple[list[TopicPartition], int]],
        least_round: int,
    ) -> None:
        """Fetch for one agent, never while it is at work: that is the back-pressure."""
        if not positions:
            return
        self._progress[stage] = time.monotonic()
        wanted, behind = list(positions), {}
        async with Fetcher(self.config, positions, self._kafka) as fetcher:
            while True:
                began = time.monotonic()
                wanted, patience = plan(wanted)
                if slices := await fetcher.fetch(wanted, patience):
                    behind |= {piece.partition: piece.behind for piece in slices}
                    metrics.LAG.labels(stage).set(sum(behind.values()))
                    delivery = asyncio.create_task(self.app.deliver(Fetch(slices)))
                    self._deliveries.add(delivery)
                    delivery.add_done_callback(self._deliveries.discard)
                    await asyncio.shield(delivery)
                    self._progress[stage] = time.monotonic()
                rest = began + least_round / SECOND - time.monotonic()
                if rest > 0 and not any(piece.behind for piece in slices):
                    await asyncio.sleep(rest)

    async def _watch_topics(self, layout: Layout) -> None:
        while True:
            await asyncio.sleep(LAYOUT_SECONDS)
            # While Kafka cannot be reached, the fetches tell of it.
            with suppress(OutvoteError):
                if await asyncio.to_thread(repair_topics, self.config) != layout:
                    raise Displaced("they have changed")
