"""Claiming a partition and restoring its state, and checkpointing it often enough at a bounded cost."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from detectors.core.durations import SECOND, parse_duration
from detectors.core.errors import NewerFormat, OutvoteError
from stream_app.checkpoints.store import Checkpoint, Loss, Store
from stream_app.config import WorkerConfig
from stream_app.kafka.messages import Position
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


class LogState(Protocol):
    """What is made of one partition's log, up to an offset."""

    topic_id: str
    offset: int

    def checkpoint(self) -> Checkpoint: ...

    def new_pins(self) -> dict[str, list[int]] | None:
        """The versions of models that a checkpoint needs the registry to keep, if they have changed."""

    def forget_pins(self) -> None:
        """Take them for changed, as the registry may not have them."""


State = TypeVar("State", bound=LogState)


@dataclass
class PendingCheckpoint:
    """A checkpoint on its way to Redis."""

    checkpoint: Checkpoint
    position: Position
    versions: dict[str, list[int]] | None  # to pin, if they have changed
    unsaved_since: float | None
    began: float


@dataclass
class Owned(Generic[State]):
    """One partition's state while this worker owns it. Times are seconds of the monotonic clock."""

    number: int
    state: State
    store: Store
    saved_position: Position | None = None  # of the checkpoint; None if Redis has none
    saved_at: float = field(default_factory=time.monotonic)
    unsaved_since: float | None = None
    cpu_seconds: float = 0.0  # that its last checkpoint took
    retry_at: float = 0.0  # after a checkpoint that failed

    @property
    def is_behind(self) -> bool:
        """Whether the next owner would have more than watermarks to replay."""
        return bool(self.state.topic_id) and (self.unsaved_since is not None or self.saved_position is None)

    def has_reached(self, stored: Position) -> bool:
        """Whether the state in memory is as good as this checkpoint, or better."""
        same_log = stored.topic_id == self.state.topic_id
        return stored == self.saved_position or (same_log and stored.offset <= self.state.offset)


class Checkpointer(ABC, Generic[State]):
    """Its methods block, and those that touch a state belong in its stage's executor."""

    def __init__(self, config: WorkerConfig, redis: RedisCalls) -> None:
        self._config, self._redis = config, redis
        self._interval = parse_duration(config.checkpoint_every) / SECOND

    @abstractmethod
    def _name(self, number: int) -> int | str:
        """What the keys in Redis and the log call a partition's state."""

    @abstractmethod
    def _open(self, checkpoint: Checkpoint | None) -> State: ...

    @abstractmethod
    def _position(self, number: int, manifest: bytes) -> Position | None:
        """None if the checkpoint is of no use with today's settings."""

    def claim(self, number: int, before: Owned[State] | None, has_history: bool) -> Owned[State]:
        """Fence out earlier owners, and take up the latest state. One that is new has no `topic_id`."""
        name = self._name(number)
        store = Store(self._redis.client, self._config.name, name)
        self._redis.retry(store.claim)
        try:
            manifest = self._redis.retry(store.manifest)
            stored = self._position(number, manifest) if manifest else None
            if manifest and not stored:
                return Owned(number, self._open(None), store)
            if not stored and (before.saved_position if before else has_history):
                report("redis_emptied", f"Shard {name} has no checkpoint in Redis")
            if before and (not stored or before.has_reached(stored)):
                before.store = store
                before.state.forget_pins()
                if stored != before.saved_position:
                    before.saved_position = None
                return before
            state = self._open(self._redis.retry(store.read))
            return Owned(number, state, store, Position(state.offset, state.topic_id) if stored else None)
        except NewerFormat:
            raise
        except OutvoteError as error:
            report("checkpoint_corrupt", f"Shard {name} goes on without its checkpoint: {error}")
            return Owned(number, before.state if before else self._open(None), store)

    def most_due(self, all_owned: list[Owned[State]], last_began: float) -> Owned[State] | None:
        """Checkpoints are spread over the interval, so that their pauses do not add up."""
        clock = time.monotonic()
        interval = max(self._interval, sum(each.cpu_seconds for each in all_owned) / CHECKPOINT_SHARE)
        for each in sorted(all_owned, key=lambda each: max(each.saved_at, each.retry_at)):
            if clock < each.retry_at:
                continue
            if each.saved_position is None and clock - last_began > RETRY_SECONDS:
                return each
            age, spaced = clock - each.saved_at, clock - last_began >= interval / (2 * len(all_owned))
            if spaced and age >= (IDLE_SECONDS if each.unsaved_since is None else interval):
                return each
        return None

    def snapshot(self, owned: Owned[State]) -> PendingCheckpoint:
        """Only when Kafka has acknowledged all of the state's output."""
        began, cpu, state = time.monotonic(), time.thread_time(), owned.state
        position = Position(state.offset, state.topic_id)
        pending = PendingCheckpoint(state.checkpoint(), position, state.new_pins(), owned.unsaved_since, began)
        owned.unsaved_since, owned.cpu_seconds = None, time.thread_time() - cpu
        return pending

    def save(self, owned: Owned[State], pending: PendingCheckpoint) -> None:
        """May run beside the state's further work. Raises `Fenced`."""
        cpu = time.thread_time()

        def write() -> list[Loss | None]:
            self._redis.archiver.flush()
            loss = owned.store.save(pending.checkpoint)
            if pending.versions is not None:
                self._redis.registry.pin(f"shard-{owned.number}", pending.versions)
            return [loss]

        written = self._redis.attempt(write)
        owned.cpu_seconds += time.thread_time() - cpu
        if not written:
            owned.state.forget_pins()
            owned.unsaved_since = pending.unsaved_since or pending.began
            owned.retry_at = time.monotonic() + owned.cpu_seconds / CHECKPOINT_SHARE
            return
        # The pins may have been lost too, and these were not written.
        if written[0] and pending.versions is None:
            _save_again([owned], written[0])
            return
        owned.saved_position, owned.saved_at = pending.position, pending.began
        metrics.CHECKPOINT_SECONDS.observe(time.monotonic() - pending.began)

    def verify(self, all_owned: list[Owned[State]]) -> None:
        """Have each shard saved at once whose last checkpoint Redis has lost. Raises `Fenced`."""
        losses = self._redis.attempt(lambda: [(each, each.store.verify()) for each in all_owned]) or []
        for kind in Loss:
            _save_again([each for each, loss in losses if loss == kind], kind)


def _save_again(all_owned: list[Owned[State]], loss: Loss) -> None:
    if any(each.saved_position for each in all_owned):
        report(*_LOSSES[loss])
    for each in all_owned:
        each.saved_position = None
        each.state.forget_pins()
