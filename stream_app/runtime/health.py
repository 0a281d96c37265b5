"""How each worker stands, in a hash in Redis, so that the console can show them all with no address of any."""

from typing import Any

import msgspec
import redis

from detectors.core.durations import MINUTE, SECOND
from detectors.core.envelope import Envelope
from detectors.core.errors import OutvoteError

BEAT_SECONDS = 5
KEPT = 10 * MINUTE  # a worker that has died is listed for this long


class SkippedSeries(msgspec.Struct, frozen=True):
    series: str
    reason: str
    points: int
    last: int  # by the worker's clock


class Heartbeat(msgspec.Struct, frozen=True):
    """Counts are since the worker's start."""

    worker: str
    started: int
    ready: bool
    stalled: list[str]  # stages
    shards: int
    points_per_second: float
    memory_bytes: int
    checkpoint_age_seconds: float
    lag: dict[str, int]  # messages, by stage
    series: dict[str, int]  # by state
    incidents: dict[str, int]  # the open ones, by kind
    skipped: dict[str, int]  # points, by reason
    rejected: dict[str, int]
    faults: dict[str, int]
    skipped_series: list[SkippedSeries]
    written: int = 0  # by Redis' clock


_HEARTBEAT = Envelope("heartbeat", b"OVhb", Heartbeat)


class HealthStore:
    """It passes the client's errors on."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self._client: Any = client
        self._key = f"{name}:health:workers"

    def write(self, heartbeat: Heartbeat) -> None:
        stamped = msgspec.structs.replace(heartbeat, written=self._clock())
        self._client.hset(self._key, heartbeat.worker, _HEARTBEAT.encode(stamped))

    def remove(self, worker: str) -> None:
        self._client.hdel(self._key, worker)

    def read(self) -> list[tuple[Heartbeat, int]]:
        """Each with its age in milliseconds. Those that are too old, or unreadable, are dropped."""
        stored, clock, found = self._client.hgetall(self._key), self._clock(), []
        for worker, data in sorted(stored.items()):
            if (heartbeat := _opened(data)) and clock - heartbeat.written < KEPT:
                found.append((heartbeat, clock - heartbeat.written))
            else:
                self.remove(worker)
        return found

    def _clock(self) -> int:
        seconds, micros = self._client.time()
        return seconds * SECOND + micros // 1000


def _opened(data: bytes) -> Heartbeat | None:
    try:
        return _HEARTBEAT.decode(data)
    except OutvoteError:
        return None
