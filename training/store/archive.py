"""What the workers have reported lately, in Redis, so that people and training can look it up by id.

Each item has a head that lists show and a body, in a hash each, and a place in a sorted set of the times of writing.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec
import redis

from detectors.core.durations import DAY, SECOND
from detectors.core.envelope import Content, Envelope
from detectors.problems.events import ProblemEvent, TopSeries
from detectors.problems.record import ProblemRecord
from training.store.reading import opened

KEPT = 35 * DAY  # outlasts the four weeks of history that a weekly season is trained on
MOST_PROBLEMS, MOST_INCIDENTS = 20_000, 200_000
AT_ONCE = 1000  # items, which keeps Redis free for others between the parts of a large job

Head = TypeVar("Head")
Body = TypeVar("Body")


class Opening(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Of an incident."""

    timestamp: str
    point: TopSeries


class Ending(msgspec.Struct, frozen=True, array_like=True, gc=False):
    timestamp: str
    reason: str


class Standing(msgspec.Struct, frozen=True):
    """Of the correlator."""

    clock: int  # the time of the latest point that it has weighed
    open: list[str]  # the ids of the open problems


_STANDING = Envelope("standing", b"OVsg", Standing)


class Drawer(Generic[Head, Body]):
    def __init__(self, client: redis.Redis, prefix: str, head: Envelope[Head], body: Envelope[Body], most: int) -> None:
        self._client: Any = client
        self._head, self._body, self.most = head, body, most
        self._heads, self._bodies, self._written = (f"{prefix}:{key}" for key in ("heads", "bodies", "written"))

    def write(self, heads: Mapping[str, Head], bodies: Mapping[str, Body]) -> None:
        """And drop the oldest items beyond the limits."""
        ids = list({**heads, **bodies})
        for start in range(0, len(ids), AT_ONCE):
            part, writing, clock = ids[start : start + AT_ONCE], self._client.pipeline(), self._clock()
            for key, envelope, items in (self._heads, self._head, heads), (self._bodies, self._body, bodies):
                if encoded := {id: envelope.encode(items[id]) for id in part if id in items}:  # type: ignore[arg-type]
                    writing.hset(key, mapping=encoded)
            writing.zadd(self._written, dict.fromkeys(part, clock)).zrange(self._written, 0, -self.most - 1)
            *_, surplus, old = writing.zrangebyscore(self._written, "-inf", clock - KEPT, 0, AT_ONCE).execute()
            if dropped := {*surplus, *old}:
                dropping = self._client.pipeline().hdel(self._heads, *dropped).hdel(self._bodies, *dropped)
                dropping.zrem(self._written, *dropped).execute()

    def written(self, since: float = 0) -> list[tuple[str, float]]:
        """The ids that were last written at or after a time of Redis' clock, each with that time, the oldest first."""
        found = self._client.zrangebyscore(self._written, since, "+inf", withscores=True)
        return [(id.decode(), clock) for id, clock in found]

    def heads(self, ids: Sequence[str]) -> Iterator[Head | None]:
        return self._read(self._heads, self._head, ids)

    def bodies(self, ids: Sequence[str]) -> Iterator[Body | None]:
        return self._read(self._bodies, self._body, ids)

    def _clock(self) -> float:
        seconds, micros = self._client.time()
        return seconds * SECOND + micros / 1000

    def _read(self, key: str, envelope: Envelope[Content], ids: Sequence[str]) -> Iterator[Content | None]:
        for start in range(0, len(ids), AT_ONCE):
            stored = self._client.hmget(key, list(ids[start : start + AT_ONCE]))
            yield from (opened(envelope, each, "an item of the archive") for each in stored)


class Archive:
    """It passes the client's errors on. A problem's head is its latest event."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self._client, self._standing = client, f"{name}:archive:standing"
        event, record = Envelope("problem", b"OVpe", ProblemEvent), Envelope("problem", b"OVpr", ProblemRecord)
        opening, ending = Envelope("incident", b"OVio", Opening), Envelope("incident", b"OVie", Ending)
        self.problems = Drawer(client, f"{name}:archive:problems", event, record, MOST_PROBLEMS)
        self.incidents = Drawer(client, f"{name}:archive:incidents", opening, ending, MOST_INCIDENTS)

    def standing(self) -> Standing | None:
        stored: Any = self._client.get(self._standing)
        return opened(_STANDING, stored, "an item of the archive")

    def set_standing(self, standing: Standing) -> None:
        self._client.set(self._standing, _STANDING.encode(standing))

    def latest_events(self) -> list[ProblemEvent]:
        """One for each problem."""
        return list(filter(None, self.problems.heads([id for id, _ in self.problems.written()])))
