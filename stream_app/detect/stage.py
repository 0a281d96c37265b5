"""The detect stage: the shards that this worker owns, their events, and their evidence for the correlator."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec
import numpy as np

from stream_app.checkpoints.checkpointer import Owned
from stream_app.checkpoints.stage import STATISTICS_SECONDS, CheckpointedStage
from stream_app.config import WorkerConfig
from stream_app.detect.checkpointer import ShardCheckpointer
from stream_app.detect.shard import Output, Shard
from stream_app.detect.statistics import ShardStatistics
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.messages import Messages, OutgoingRecord, Slice
from stream_app.redis_calls import RedisCalls
from stream_app.updates.answers import AnswerFeed
from stream_app.updates.models import ModelUpdateFeed
from stream_app.wire.blocks import RECORD, Block, Columns, Progress, Run
from stream_app.wire.reports import encode_reports

IDLE_REPORT_SECONDS = 0.4  # the least between two reports that have nothing but watermarks


class Detect(CheckpointedStage[Shard]):
    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        super().__init__(config, redis, "detect", config.shards_topic, ShardCheckpointer(config, redis))
        self._reported = 0.0

    async def prepare(self) -> None:
        """Compile now what a point goes through, so that no shard waits for Numba."""
        point = Columns(*(np.zeros(1, kind) for kind in Columns.TYPES))
        progress = Progress((), {"source": 1}, True, [])
        block = Block(progress, ["series"], [Run("source", 0)], point.pack(), bytes(4), bytes(8))
        messages = Messages([RECORD.encode(block)], point.times, point.times, 1)
        await self.executor.run(Shard(self._config, lambda _: ()).apply, messages, Output())

    def watermarks(self) -> Mapping[str, int] | None:
        """Those that have reached this worker, if it owns a shard."""
        return next((dict(owned.state.sources.watermarks) for owned in self._owned.values()), None)

    async def score(self, fetch: Fetch) -> tuple[list[OutgoingRecord], Output]:
        return await self.executor.run(self._score, fetch.slices)

    async def update_metrics(self) -> None:
        owned = list(self._owned.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(STATISTICS_SECONDS):
                statistics = await self.executor.run(ShardStatistics.of, owned, self._config)
            statistics.publish(owned, self._config.max_exported_series)

    def _take_over(self, fresh: list[Owned[Shard]]) -> None:
        for owned in self._owned.values():
            owned.state.forwarder.announce_again()  # the correlator may have lost its state
        updates = ModelUpdateFeed.of_series(self._config, self._redis).wait_for_updates() if fresh else {}
        answers = AnswerFeed(self._config, self._redis).wait_for_updates() if fresh else {}
        for owned in fresh:
            owned.state.change_answers(answers[owned.number])
            if owned.number in updates:
                owned.state.change_models(updates[owned.number], Output())

    def _score(self, slices: list[Slice]) -> tuple[list[OutgoingRecord], Output]:
        out, starts = Output(), {number: owned.state.offset for number, owned in self._owned.items()}
        for piece in slices:
            owned = self._owned[piece.partition.partition]
            if piece.messages and owned.state.apply(piece.messages, out):
                owned.unsaved_since = owned.unsaved_since or time.monotonic()
        if out.events:
            self._redis.archiver.add_incidents(out.events)
        config, encode = self._config, msgspec.json.encode
        records = []
        if out.forwarded or time.monotonic() - self._reported >= IDLE_REPORT_SECONDS:
            standings = {number: owned.state.standing(starts[number]) for number, owned in self._owned.items()}
            reports, self._reported = encode_reports(out.forwarded, standings), time.monotonic()
            records += [OutgoingRecord(config.evidence_topic, value, partition=0) for value in reports]
        records += [OutgoingRecord(config.events_topic, encode(event), event.series.encode()) for event in out.events]
        for shard in range(config.shards):
            records += [OutgoingRecord(config.shards_topic, value, partition=shard) for value in out.notices]
        return records, out
