"""The notifier's state, and keeping it in Redis."""

import asyncio
import time

import msgspec

from detectors.core.envelope import Envelope
from stream_app.checkpoints.checkpointer import Checkpointer, Owned
from stream_app.checkpoints.store import Checkpoint
from stream_app.clock import now
from stream_app.config import WorkerConfig
from stream_app.kafka.messages import Position
from stream_app.notify.ledger import Ledger, StoredLedger

SAVE_SECONDS = 2  # the most that a page waits for Redis


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    """The defaults are those of a new notifier."""

    topic_id: str = ""
    changed: int = 0
    offsets: dict[int, int] = {}  # by partition
    attended: int = 0


MANIFEST = Envelope("checkpoint", b"OVnm", Manifest)
_LEDGER = Envelope("checkpoint", b"OVnl", StoredLedger)


class State:
    def __init__(self, config: WorkerConfig, checkpoint: Checkpoint | None) -> None:
        stored = MANIFEST.decode(checkpoint.manifest) if checkpoint else Manifest()
        self.topic_id, self.offsets = stored.topic_id, stored.offsets
        self.offset = stored.changed  # a log of several partitions has no one offset, so the time orders its states
        self.attended = stored.attended  # when the receivers were last known to be kept up to date
        self.ledger = Ledger(config.notify, _LEDGER.decode(checkpoint.engine) if checkpoint else StoredLedger(), now())

    def checkpoint(self) -> Checkpoint:
        manifest = Manifest(self.topic_id, self.offset, self.offsets, self.attended)
        return Checkpoint(MANIFEST.encode(manifest), _LEDGER.encode(self.ledger.stored()))

    def new_pins(self) -> None:
        """It needs no models."""

    def forget_pins(self) -> None: ...


class StateCheckpointer(Checkpointer[State]):
    def _name(self, number: int) -> str:
        return "notifier"

    def _open(self, checkpoint: Checkpoint | None) -> State:
        return State(self._config, checkpoint)

    def _position(self, number: int, manifest: bytes) -> Position:
        stored = MANIFEST.decode(manifest)
        return Position(stored.changed, stored.topic_id)


class Keeper:
    """Saves each change at once, and not every `checkpoint_every`, as what is sent again wakes somebody again."""

    def __init__(self, checkpointer: StateCheckpointer, owned: Owned[State]) -> None:
        self._checkpointer, self._owned = checkpointer, owned
        self._saving: asyncio.Task[None] | None = None
        self._deadline = 0.0

    def note_change(self) -> None:
        owned = self._owned
        owned.state.offset = max(owned.state.offset + 1, now())
        owned.unsaved_since = owned.unsaved_since or time.monotonic()

    async def save(self) -> None:
        """Return once Redis has every change, has failed, or has taken too long. Raises `Fenced`."""
        if self._saving and self._saving.done():
            ended, self._saving = self._saving, None
            ended.result()
        if not self._saving:
            self._saving, self._deadline = asyncio.create_task(self._save()), time.monotonic() + SAVE_SECONDS
        saving = self._saving
        await asyncio.wait([saving], timeout=max(self._deadline - time.monotonic(), 0))
        if saving.done():
            saving.result()

    async def _save(self) -> None:
        checkpointer, owned = self._checkpointer, self._owned
        if not owned.is_behind:
            await asyncio.to_thread(checkpointer.verify, [owned])
        while owned.is_behind:
            pending = checkpointer.snapshot(owned)
            await asyncio.to_thread(checkpointer.save, owned, pending)
            if owned.saved_position != pending.position:
                return
            self._deadline = time.monotonic() + SAVE_SECONDS
