"""Claiming a shard and restoring it, and checkpointing it often enough at a bounded cost."""

import logging
import time
from dataclasses import dataclass, field

from detectors.core.durations import SECOND, parse_duration
from detectors.core.errors import NewerFormat, OutvoteError
from detectors.model import Model
from stream_app.config import WorkerConfig
from stream_app.detect.checkpoint_store import Checkpoint, Loss, Store
from stream_app.detect.manifest import Manifest
from stream_app.detect.shard import Shard
from stream_app.monitoring import metrics
from stream_app.monitoring.faults import RETRY_SECONDS, report
from stream_app.redis_calls import RedisCalls

CHECKPOINT_SHARE = 0.03  # of a worker's time at most: larger state is saved less often
IDLE_SECONDS = 3600  # a shard that gets only watermarks is saved this often, to keep its offset within the retention

_LOSSES = {
    Loss.EMPTIED: (
        "redis_emptied",
        "Redis has lost its data: saving the shards again. Train again to restore the models",
    ),
    Loss.ROLLED_BACK: (
        "redis_rolled_back",
        "Redis has lost its latest writes: saving the shards again. Train again if models were published just before",
    ),
}
log = logging.getLogger(__name__)


@dataclass
class PendingCheckpoint:
    """A checkpoint on its way to Redis."""

    checkpoint: Checkpoint
    position: tuple[str, int]
    versions: dict[str, list[int]] | None  # to pin, if they have changed
    unsaved_since: float | None
    began: float


@dataclass
class OwnedShard:
    """One shard while this worker owns it. Times are seconds of the monotonic clock."""

    number: int
    shard: Shard
    store: Store
    saved_position: tuple[str, int] | None = None  # topic id and offset of the checkpoint; None if Redis has none
    saved_at: float = field(default_factory=time.monotonic)
    unsaved_since: float | None = None
    cpu_seconds: float = 0.0  # that its last checkpoint took
    retry_at: float = 0.0  # after a checkpoint that failed

    @property
    def is_behind(self) -> bool:
        """Whether the next owner would have more than watermarks to replay."""
        return bool(self.shard.topic_id) and (self.unsaved_since is not None or self.saved_position is None)

    def has_reached(self, stored: Manifest) -> bool:
        """Whether the state in memory is as good as this checkpoint, or better."""
        same_log = stored.topic_id == self.shard.topic_id
        return (stored.topic_id, stored.offset) == self.saved_position or (
            same_log and stored.offset <= self.shard.offset
        )


class Checkpointer:
    """Its methods block, and those that touch a shard belong in the detect stage's executor."""

    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        self._config, self._registry, self._redis = config, redis.registry, redis
        self._interval = parse_duration(config.checkpoint_every) / SECOND

    def claim(self, number: int, before: OwnedShard | None, has_history: bool) -> OwnedShard:
        """Fence out earlier owners, and take up the latest state. A shard that has none has no `topic_id`."""
        store = Store(self._redis.client, self._config.name, number)
        self._redis.retry(store.claim)
        try:
            stored = self._redis.retry(store.manifest)
            if stored and stored.shards != self._config.shards:
                log.warning("Shard %d starts afresh: its checkpoint is of a division into %d", number, stored.shards)
                return OwnedShard(number, Shard(self._config, self._load), store)
            if not stored and (before.saved_position if before else has_history):
                report("redis_emptied", f"Shard {number} has no checkpoint in Redis")
            if before and (not stored or before.has_reached(stored)):
                before.store, before.shard.models.changed = store, True
                if not stored or (stored.topic_id, stored.offset) != before.saved_position:
                    before.saved_position = None
                return before
            shard = Shard(self._config, self._load, self._redis.retry(store.read))
            return OwnedShard(number, shard, store, (shard.topic_id, shard.offset) if stored else None)
        except NewerFormat:
            raise
        except OutvoteError as error:
            report("checkpoint_corrupt", f"Shard {number} goes on without its checkpoint: {error}")
            return OwnedShard(number, before.shard if before else Shard(self._config, self._load), store)

    def _load(self, wanted: list[tuple[str, int]]) -> list[Model | None]:
        return self._redis.retry(lambda: self._registry.load(wanted))

    def most_due(self, owned_shards: list[OwnedShard], last_began: float) -> OwnedShard | None:
        """Checkpoints are spread over the interval, so that their pauses do not add up."""
        clock = time.monotonic()
        interval = max(self._interval, sum(each.cpu_seconds for each in owned_shards) / CHECKPOINT_SHARE)
        for each in sorted(owned_shards, key=lambda each: max(each.saved_at, each.retry_at)):
            if clock < each.retry_at:
                continue
            if each.saved_position is None and clock - last_began > RETRY_SECONDS:
                return each
            age, spaced = clock - each.saved_at, clock - last_began >= interval / (2 * len(owned_shards))
            if spaced and age >= (IDLE_SECONDS if each.unsaved_since is None else interval):
                return each
        return None

    def snapshot(self, owned: OwnedShard) -> PendingCheckpoint:
        """Only when Kafka has acknowledged all of the shard's output."""
        began, cpu, shard = time.monotonic(), time.thread_time(), owned.shard
        versions = shard.models.versions(shard.engine) if shard.models.changed else None
        pending = PendingCheckpoint(
            shard.checkpoint(), (shard.topic_id, shard.offset), versions, owned.unsaved_since, began
        )
        shard.models.changed, owned.unsaved_since = False, None
        owned.cpu_seconds = time.thread_time() - cpu
        return pending

    def save(self, owned: OwnedShard, pending: PendingCheckpoint) -> None:
        """May run beside the shard's further work. Raises `Fenced`."""
        cpu = time.thread_time()

        def write() -> list[Loss | None]:
            loss = owned.store.save(pending.checkpoint)
            if pending.versions is not None:
                self._registry.pin(f"shard-{owned.number}", pending.versions)
            return [loss]

        written = self._redis.attempt(write)
        owned.cpu_seconds += time.thread_time() - cpu
        if not written:
            owned.shard.models.changed, owned.unsaved_since = True, pending.unsaved_since or pending.began
            owned.retry_at = time.monotonic() + owned.cpu_seconds / CHECKPOINT_SHARE
            return
        # The pins may have been lost too, and these were not written.
        if written[0] and pending.versions is None:
            _save_again([owned], written[0])
            return
        owned.saved_position, owned.saved_at = pending.position, pending.began
        metrics.CHECKPOINT_SECONDS.observe(time.monotonic() - pending.began)

    def verify(self, owned_shards: list[OwnedShard]) -> None:
        """Have each shard saved at once whose last checkpoint Redis has lost. Raises `Fenced`."""
        losses = self._redis.attempt(lambda: [(each, each.store.verify()) for each in owned_shards]) or []
        for kind in Loss:
            _save_again([each for each, loss in losses if loss == kind], kind)


def _save_again(owned_shards: list[OwnedShard], loss: Loss) -> None:
    if any(each.saved_position for each in owned_shards):
        report(*_LOSSES[loss])
    for each in owned_shards:
        each.saved_position, each.shard.models.changed = None, True
