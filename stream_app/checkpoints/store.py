"""Checkpoints in Redis. `store.lua` fences out a worker that has lost a shard without knowing."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from importlib.resources import files
from itertools import count
from typing import Any

import redis

from detectors.core.errors import OutvoteError
from stream_app.stage import LostOwnership

CHUNK_BYTES = 1 << 20  # Redis serves other clients between chunks
DRAFT_SECONDS = 600  # after which the half-written checkpoint of a dead worker is dropped

_SCRIPT = files(__package__).joinpath("store.lua").read_text()
_FENCED, _EMPTIED = -2, -1


@dataclass(frozen=True)
class Checkpoint:
    manifest: bytes
    engine: bytes


class Fenced(LostOwnership):
    """Another worker has claimed the shard."""


class Loss(Enum):
    """How Redis has lost a write that it had acknowledged."""

    EMPTIED = auto()
    ROLLED_BACK = auto()  # it is an older copy, such as a replica that was behind when it was promoted


class Store:
    """The keys of one shard, or of the correlator, for one claim of it."""

    def __init__(self, client: redis.Redis, name: str, shard: int | str) -> None:
        self._client, self._shard, self._token = client, shard, secrets.token_hex(8)
        self._owner, self._checkpoint, self._drafts = (
            f"{name}:shard:{shard}:{key}" for key in ("owner", "checkpoint", "draft:")
        )
        self._draft = self._drafts + self._token
        self._script = client.register_script(_SCRIPT)
        self._claim, self._replaced = 0, b""  # its number, and the owner that it found
        self._serials, self._acknowledged = count(2), 0  # the claim has serial 1, and each save the next

    def claim(self) -> None:
        """From here on no earlier owner can save, so what is read next is final. Works in a full Redis."""
        self._claim, self._replaced, self._acknowledged = self._run("claim")
        self._discard(self._drafts + self._replaced.decode(errors="replace").partition(":")[0])

    def verify(self) -> Loss | None:
        """Renews a claim that Redis has lost to an earlier one. Raises `Fenced`."""
        acknowledged = self._acknowledged  # a save may end while the answer is on its way
        return self._loss(self._run("verify", self._claim, self._replaced), acknowledged)

    def manifest(self) -> bytes | None:
        return next(iter(self._parts(0)), None)

    def read(self) -> Checkpoint | None:
        parts = self._parts(-1)
        return Checkpoint(parts[0], b"".join(parts[1:])) if parts else None

    def save(self, checkpoint: Checkpoint) -> Loss | None:
        """Return what had become of the last save. Raises `Fenced`."""
        engine, serial = memoryview(checkpoint.engine), next(self._serials)
        chunks = [engine[start : start + CHUNK_BYTES] for start in range(0, len(engine), CHUNK_BYTES)]
        try:
            with self._client.pipeline() as begin:
                begin.delete(self._draft)
                begin.rpush(self._draft, checkpoint.manifest)
                begin.expire(self._draft, DRAFT_SECONDS)
                begin.execute()
            for chunk in chunks:
                self._client.rpushx(self._draft, chunk)  # type: ignore[arg-type]
            found = self._run("swap", self._claim, self._replaced, serial, 1 + len(chunks))
        except redis.ResponseError:
            self._discard(self._draft)
            raise
        loss, self._acknowledged = self._loss(found, self._acknowledged), serial
        return loss

    def _run(self, function: str, *arguments: bytes | int) -> Any:
        return self._script([self._owner, self._draft, self._checkpoint], [function, self._token, *arguments])

    def _discard(self, draft: str) -> None:
        with suppress(redis.ResponseError):
            self._client.delete(draft)

    def _loss(self, found: int, acknowledged: int) -> Loss | None:
        if found == _FENCED:
            raise Fenced(f"Another worker has claimed shard {self._shard}")
        if max(found, 0) >= acknowledged:
            return None
        return Loss.EMPTIED if found == _EMPTIED else Loss.ROLLED_BACK

    def _parts(self, last: int) -> list[bytes]:
        if self._client.type(self._checkpoint) not in (b"list", b"none"):
            raise OutvoteError("the checkpoint is corrupt: its key holds something else")
        return self._client.lrange(self._checkpoint, 0, last)  # type: ignore[return-value]
