"""Reading the registry's changes. They go into the logs, so that a replay changes models at the same points."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from detectors.core.names import is_family_model
from stream_app.config import WorkerConfig
from stream_app.redis_calls import RedisCalls
from stream_app.wire.blocks import RECORD, ModelUpdate
from stream_app.wire.partitioner import MAX_RECORD_BYTES, shard_of
from training.store.registry import Shelf


class ModelUpdateFeed:
    """Starts from the beginning of the registry's feed, so its first updates name every model."""

    def __init__(self, redis: RedisCalls, registry: Shelf[Any], partitions_of: Callable[[str], Iterable[int]]) -> None:
        """`partitions_of` gives the logs that a model's changes go to."""
        self._registry, self._redis, self._partitions_of = registry, redis, partitions_of
        self._cursor = 0

    @classmethod
    def of_series(cls, config: WorkerConfig, redis: RedisCalls) -> Self:
        is_watched = config.series_filter()

        def shards_of(name: str) -> Iterable[int]:
            if is_family_model(name):
                return range(config.shards)
            return [shard_of(name, config.shards)] if is_watched(name) else []

        return cls(redis, redis.registry, shards_of)

    @classmethod
    def of_groups(cls, redis: RedisCalls) -> Self:
        return cls(redis, redis.groups, lambda _: [0])

    def updates(self) -> dict[int, ModelUpdate]:
        """By partition, what has changed since the last call. While Redis fails, nothing can have."""
        return self._redis.poll(self._read) or {}

    def wait_for_updates(self) -> dict[int, ModelUpdate]:
        return self._redis.retry(self._read)

    def _read(self) -> dict[int, ModelUpdate]:
        cursor, changes = self._registry.changes(self._cursor)
        updates: dict[int, ModelUpdate] = {}
        for series, current in changes.items():
            for partition in self._partitions_of(series):
                updates.setdefault(partition, ModelUpdate(cursor, {})).models[series] = current
        self._cursor = cursor
        return updates


def encode_update(update: ModelUpdate, encode: Callable[[ModelUpdate], bytes] = RECORD.encode) -> Iterator[bytes]:
    """One record, or as many as it takes to keep each under the broker's limit."""
    encoded = encode(update)
    if len(encoded) <= MAX_RECORD_BYTES:
        yield encoded
        return
    models = list(update.models.items())
    for half in models[: len(models) // 2], models[len(models) // 2 :]:
        yield from encode_update(ModelUpdate(update.cursor, dict(half)), encode)
