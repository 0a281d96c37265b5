"""Reading changes of mutes and feedback from Redis, and dividing them among the logs."""

from collections import defaultdict

from msgspec.structs import replace

from detectors.answers.given import Answer, Mark, Mute
from detectors.answers.lessons import taught_as
from stream_app.config import WorkerConfig
from stream_app.kafka.messages import OutgoingRecord
from stream_app.redis_calls import RedisCalls
from stream_app.wire.answers import AnswerUpdate
from stream_app.wire.blocks import RECORD
from stream_app.wire.partitioner import MAX_RECORD_BYTES, shard_of
from stream_app.wire.reports import EVIDENCE_RECORD

CORRELATOR = -1  # among the numbers of the shards


class AnswerFeed:
    """Its first updates hold every answer."""

    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        self._config, self._redis = config, redis
        self._revision: bytes | None = b""
        self._known: dict[str, Answer] = {}
        self._parts: dict[str, dict[int, Answer]] = {}  # by id, what each log is told of it

    def records(self) -> list[OutgoingRecord]:
        """What has changed since the last call. While Redis fails, nothing can have."""
        records = []
        for log, update in (self._redis.poll(self._read) or {}).items():
            for part in update.in_parts(MAX_RECORD_BYTES):
                if log == CORRELATOR:
                    records.append(
                        OutgoingRecord(self._config.evidence_topic, EVIDENCE_RECORD.encode(part), partition=0)
                    )
                else:
                    records.append(OutgoingRecord(self._config.shards_topic, RECORD.encode(part), partition=log))
        return records

    def wait_for_updates(self) -> dict[int, AnswerUpdate]:
        return self._redis.retry(self._read)

    def _read(self) -> dict[int, AnswerUpdate]:
        if self._redis.answers.revision() == self._revision:
            return {}
        cursor, self._revision, entries = self._redis.answers.read()
        before, self._known = self._known, {entry.answer.id: entry.answer for entry in entries}
        changed = {id for id, answer in self._known.items() if answer != before.get(id)}
        self._parts = {id: self._divide(each) if id in changed else self._parts[id] for id, each in self._known.items()}
        updates = {log: AnswerUpdate(cursor, [], []) for log in range(CORRELATOR, self._config.shards)}
        for id, parts in self._parts.items():
            for log, part in parts.items():
                updates[log].ids.append(id)
                updates[log].changed.extend([part] * (id in changed))
        return updates

    def _divide(self, answer: Answer) -> dict[int, Answer]:
        """A shard is told only the feedback that may be for its own series."""
        if isinstance(answer, Mute):
            return dict.fromkeys(range(CORRELATOR, self._config.shards), answer)
        marks: defaultdict[int, list[Mark]] = defaultdict(list, {CORRELATOR: list(answer.marks)})
        for mark in answer.marks:
            own = taught_as(mark.series) == mark.series
            for shard in [shard_of(mark.series, self._config.shards)] if own else range(self._config.shards):
                marks[shard].append(mark)
        return {log: replace(answer.at_once(), marks=tuple(each)) for log, each in marks.items()}
