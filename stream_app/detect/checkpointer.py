"""How shards are checkpointed."""

import logging

from detectors.model import Model
from stream_app.checkpoints.checkpointer import Checkpointer
from stream_app.checkpoints.store import Checkpoint
from stream_app.detect.manifest import MANIFEST
from stream_app.detect.shard import Shard
from stream_app.kafka.messages import Position

log = logging.getLogger(__name__)


class ShardCheckpointer(Checkpointer[Shard]):
    def _name(self, number: int) -> int:
        return number

    def _open(self, checkpoint: Checkpoint | None) -> Shard:
        return Shard(self._config, self._load, checkpoint)

    def _position(self, number: int, manifest: bytes) -> Position | None:
        stored = MANIFEST.decode(manifest)
        if stored.shards == self._config.shards:
            return Position(stored.offset, stored.topic_id)
        log.warning("Shard %d starts afresh: its checkpoint is of a division into %d", number, stored.shards)
        return None

    def _load(self, wanted: list[tuple[str, int]]) -> list[Model | None]:
        return self._redis.retry(lambda: self._redis.registry.load(wanted))
