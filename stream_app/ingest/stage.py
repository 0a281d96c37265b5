"""The ingest stage: where in the input topics to start, and what to fetch next."""

from collections.abc import Mapping
from typing import Protocol

from detectors.core.durations import parse_duration
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.ingest.router import Router
from stream_app.ingest.watermarks import Watermarks
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.messages import OutgoingRecord, Position, TopicPartition
from stream_app.kafka.offsets import resume
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Assignment, Stage
from stream_app.updates.answers import AnswerFeed
from stream_app.updates.models import ModelUpdateFeed

ROUND = 25  # least milliseconds between fetches of unkeyed input; fewer, larger fetches cost less
IDLE_ROUND = 100, 500  # bounds of the milliseconds between watermarks with no points, which set an idle worker's cost


class LocalShards(Protocol):
    """What ingest learns of other workers' progress, from the shards of its own worker."""

    def watermarks(self) -> Mapping[str, int] | None: ...


class Ingest(Stage):
    def __init__(self, config: WorkerConfig, redis: RedisCalls, shards: LocalShards) -> None:
        super().__init__(config, "ingest", [each.topic for each in config.inputs])
        self._config, self._redis, self._shards = config, redis, shards
        self._hold = parse_duration(config.hold)
        self.fetch_bytes, self.min_round = config.fetch_bytes, 0 if config.keyed else ROUND
        self.max_wait = sorted([*IDLE_ROUND, self._hold // 2])[1]
        self._router = Router(config, self.max_wait)

    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        partitions, topics = assignment.partitions, assignment.topics
        committed = {**assignment.committed, **await self._skip_the_past(assignment)}
        offsets = resume(committed, await assignment.extents(partitions), topics)
        rewound = [at for at in partitions if at in committed and offsets[at] < committed[at].offset]
        limit = self._config.max_held_points
        self._watermarks = Watermarks(topics.inputs, partitions, self._hold, limit, assignment.kafka)
        sources = [topics[at.topic].source(at.partition) for at in rewound]
        feeds = ModelUpdateFeed.of_series(self._config, self._redis), AnswerFeed(self._config, self._redis)
        self._router.assign(self._watermarks, sources, *feeds)
        return offsets

    async def _skip_the_past(self, assignment: Assignment) -> dict[TopicPartition, Position]:
        """Start at the ends of the topics that were never read, all partitions at once: any later one is read whole."""
        read = {at.topic for at in assignment.committed}
        read |= {source.split("/")[0] for source in self._shards.watermarks() or ()}  # outlasts the group's offsets
        if self._config.start_from != "latest" or not (new := {at.topic for at in assignment.partitions} - read):
            return {}
        extents = await assignment.extents(assignment.topics.partitions(*new))
        ends = {at: Position(extent.stop, assignment.topics[at.topic].id) for at, extent in extents.items()}
        await assignment.group.store(ends)
        return ends

    def wanted(self, assigned: list[TopicPartition]) -> list[TopicPartition]:
        unpaused = self._watermarks.wanted(self._shards.watermarks(), now())
        return assigned if self._config.keyed else unpaused

    async def route(self, fetch: Fetch) -> tuple[list[list[OutgoingRecord]], list[OutgoingRecord]]:
        return await self.executor.run(self._router.route, fetch.slices)
