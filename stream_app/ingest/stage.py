"""The ingest stage: where in the input topics to start, and what to fetch next."""

from collections.abc import Mapping
from typing import Protocol

from aiokafka import TopicPartition

from detectors.core.durations import SECOND
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.ingest.router import IDLE_ROUND, Router
from stream_app.kafka.faust_driver import Fetch, OutgoingRecord
from stream_app.kafka.offsets import resume
from stream_app.model_updates import ModelUpdateFeed
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Assignment, Stage

ROUND = 25  # least milliseconds between fetches while points are held anyway; fewer, larger fetches cost less
BUSY_FOR = 2 * SECOND  # how long after the last point the watermarks keep moving at that rate


class LocalShards(Protocol):
    """What ingest learns of other workers' progress, from the shards of its own worker."""

    last_busy: int  # when they last got points

    def watermarks(self) -> Mapping[str, int] | None: ...


class Ingest(Stage):
    def __init__(self, config: WorkerConfig, redis: RedisCalls, shards: LocalShards) -> None:
        super().__init__("ingest", [each.topic for each in config.inputs])
        self._config, self._redis, self._shards, self._router = config, redis, shards, Router(config)
        self.min_round = 0 if config.keyed else ROUND

    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        partitions, committed, topics = assignment.partitions, assignment.committed, assignment.topics
        extents = await assignment.group.extents(partitions)
        offsets = resume(committed, extents, topics, latest=self._config.start_from == "latest")
        rewound = [at for at in partitions if at in committed and offsets[at] < committed[at].offset]
        sources = [topics[at.topic].source(at.partition) for at in rewound]
        self._router.assign(topics.inputs, partitions, sources, ModelUpdateFeed(self._config, self._redis))
        return offsets

    def plan(self, last: list[TopicPartition]) -> tuple[list[TopicPartition], int]:
        busy = not self._config.keyed and now() - max(self._router.last_point, self._shards.last_busy) < BUSY_FOR
        return self._router.wanted(self._shards.watermarks()), ROUND if busy else IDLE_ROUND

    async def route(self, fetch: Fetch) -> list[list[OutgoingRecord]]:
        return await self.executor.run(self._router.route, fetch.slices)
