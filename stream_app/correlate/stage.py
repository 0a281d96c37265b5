"""The correlate stage. Its topic has one partition, so one worker of the deployment runs the correlator."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from detectors.core.durations import SECOND
from detectors.groups.model import GroupModel
from detectors.problems.events import ProblemEvent
from stream_app.checkpoints.checkpointer import Checkpointer, Owned
from stream_app.checkpoints.stage import STATISTICS_SECONDS, CheckpointedStage
from stream_app.checkpoints.store import Checkpoint
from stream_app.config import WorkerConfig
from stream_app.correlate import statistics
from stream_app.correlate.correlation import MANIFEST, Correlation, Output
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.messages import OutgoingRecord, Position, Slice, TopicPartition
from stream_app.redis_calls import RedisCalls
from stream_app.stage import Assignment
from stream_app.updates.answers import CORRELATOR, AnswerFeed
from stream_app.updates.models import ModelUpdateFeed, encode_update
from stream_app.wire.reports import EVIDENCE_RECORD


class Progress(NamedTuple):
    """How far the correlator has come. The times are those of Kafka's records."""

    watermark: int  # all that was produced by then has been reported to it
    stamp: int  # all that has been reported was produced by then
    open_problems: list[ProblemEvent]


class CorrelationCheckpointer(Checkpointer[Correlation]):
    def _name(self, number: int) -> str:
        return "correlator"

    def _open(self, checkpoint: Checkpoint | None) -> Correlation:
        return Correlation(self._config, self._load, checkpoint)

    def _position(self, number: int, manifest: bytes) -> Position:
        stored = MANIFEST.decode(manifest)
        return Position(stored.offset, stored.topic_id)

    def _load(self, wanted: list[tuple[str, int]]) -> list[GroupModel | None]:
        return self._redis.retry(lambda: self._redis.groups.load(wanted))


class Correlate(CheckpointedStage[Correlation]):
    min_round = SECOND // 5

    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        super().__init__(config, redis, "correlate", config.evidence_topic, CorrelationCheckpointer(config, redis))

    async def prepare(self) -> None:
        await self.executor.run(Correlation(self._config, lambda _: ()).compile)

    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        """A topic that was created with more partitions has its records in the first."""
        first = [at for at in assignment.partitions if not at.partition]
        return await super().assign(replace(assignment, partitions=first))

    async def correlate(self, fetch: Fetch) -> tuple[list[OutgoingRecord], Output]:
        return await self.executor.run(self._correlate, *fetch.slices)

    def progress(self) -> Progress:
        """Only between two fetches."""
        correlation = self._owned[0].state
        return Progress(*correlation.buffer.reported(), correlation.correlator.open_problems)

    async def update_metrics(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(STATISTICS_SECONDS):
                correlation = self._owned[0].state if self._owned else None
                await self.executor.run(statistics.publish, correlation, self._config.max_exported_series)

    def _take_over(self, fresh: list[Owned[Correlation]]) -> None:
        self._feed = ModelUpdateFeed.of_groups(self._redis)
        for owned in fresh:
            owned.state.change_answers(AnswerFeed(self._config, self._redis).wait_for_updates()[CORRELATOR])
            for update in self._feed.wait_for_updates().values():
                owned.state.change_models(update)

    def _correlate(self, piece: Slice) -> tuple[list[OutgoingRecord], Output]:
        """Changes of model go through the log, so that a replay makes them at the same place."""
        config, owned = self._config, self._owned[0]
        out = Output()
        if piece.messages and owned.state.apply(piece.messages, out):
            owned.unsaved_since = owned.unsaved_since or time.monotonic()
            self._redis.archiver.add_problems(out.records, owned.state.standing())
        encode = msgspec.json.encode
        records = [OutgoingRecord(config.problems_topic, encode(each), each.problem.encode()) for each in out.events]
        for update in self._feed.updates().values():
            values = encode_update(update, EVIDENCE_RECORD.encode)
            records += [OutgoingRecord(config.evidence_topic, value, partition=0) for value in values]
        return records, out
