"""Shards' checkpoints in Redis. An owner token fences out a worker that has lost a shard without knowing."""

import secrets
from dataclasses import dataclass

import redis

from detectors.core.errors import OutvoteError
from stream_app.detect.manifest import MANIFEST, Manifest
from stream_app.stage import LostOwnership

CHUNK_BYTES = 1 << 20  # Redis serves other clients between chunks
DRAFT_SECONDS = 600  # after which the half-written checkpoint of a dead worker is dropped

# A missing owner means that Redis was emptied, and whoever saves first takes the shard.
_SWAP = """
local owner, draft, checkpoint, token, parts = KEYS[1], KEYS[2], KEYS[3], ARGV[1], tonumber(ARGV[2])
if (redis.call('GET', owner) or token) ~= token then
  redis.call('DEL', draft)
  return 0
end
if redis.call('LLEN', draft) ~= parts then
  return redis.error_reply('a checkpoint was lost while it was being written')
end
redis.call('SET', owner, token)
redis.call('RENAME', draft, checkpoint)
redis.call('PERSIST', checkpoint)
return 1
"""


@dataclass(frozen=True)
class Checkpoint:
    manifest: bytes
    engine: bytes


class Fenced(LostOwnership):
    """Another worker has claimed the shard."""


class Store:
    """One shard's keys. The checkpoint is a list: its manifest, and then the engine's snapshot in chunks."""

    def __init__(self, client: redis.Redis, name: str, shard: int) -> None:
        self._client, self._shard, self._token = client, shard, secrets.token_hex(8).encode()
        self._owner, self._checkpoint = f"{name}:shard:{shard}:owner", f"{name}:shard:{shard}:checkpoint"
        self._draft = f"{name}:shard:{shard}:draft:{self._token.decode()}"
        self._swap = client.register_script(_SWAP)

    def claim(self) -> None:
        """From here on no earlier owner can save, so what is read next is final."""
        self._client.set(self._owner, self._token)

    def is_claimed(self) -> bool:
        """False once Redis has been emptied."""
        owner = self._client.get(self._owner)
        if owner not in (None, self._token):
            raise self._fenced()
        return owner is not None

    def manifest(self) -> Manifest | None:
        parts = self._parts(0)
        return MANIFEST.decode(parts[0]) if parts else None

    def read(self) -> Checkpoint | None:
        parts = self._parts(-1)
        return Checkpoint(parts[0], b"".join(parts[1:])) if parts else None

    def save(self, checkpoint: Checkpoint) -> None:
        engine = memoryview(checkpoint.engine)
        chunks = [engine[start : start + CHUNK_BYTES] for start in range(0, len(engine), CHUNK_BYTES)]
        with self._client.pipeline() as begin:
            begin.delete(self._draft)
            begin.rpush(self._draft, checkpoint.manifest)
            begin.expire(self._draft, DRAFT_SECONDS)
            begin.execute()
        for chunk in chunks:
            self._client.rpushx(self._draft, chunk)  # type: ignore[arg-type]
        if not self._swap([self._owner, self._draft, self._checkpoint], [self._token, 1 + len(chunks)]):
            raise self._fenced()

    def _parts(self, last: int) -> list[bytes]:
        if self._client.type(self._checkpoint) not in (b"list", b"none"):
            raise OutvoteError("the checkpoint is corrupt: its key holds something else")
        return self._client.lrange(self._checkpoint, 0, last)  # type: ignore[return-value]

    def _fenced(self) -> Fenced:
        return Fenced(f"Another worker has claimed shard {self._shard}")
