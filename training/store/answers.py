"""Mutes and feedback in Redis: a hash from their ids, and a revision that changes with it."""

import secrets
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec
import redis
from msgspec.structs import replace

from detectors.answers.given import Answer, Feedback, Mute
from detectors.core.durations import DAY, SECOND
from detectors.core.envelope import Envelope
from detectors.core.errors import NotFound, OutvoteError
from training.store.reading import opened

KEPT = 180 * DAY  # after an answer was given, and after a mute has ended
MOST_ANSWERS = 10_000
MOST_TEXT = 2000  # characters of a glob, a reason or a note

Given = TypeVar("Given", Mute, Feedback)


class Entry(msgspec.Struct, frozen=True):
    answer: Answer
    given: int  # by the clock


_ENTRY = Envelope("answer", b"OVan", Entry)


class Reading(NamedTuple):
    cursor: int  # Redis' time, which tells the later of two readings
    revision: bytes | None
    entries: list[Entry]  # the oldest first


class AnswerStore:
    """It passes the client's errors on, so that a worker can wait and retry."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self._client, self._answers, self._revision = client, f"{name}:answers:given", f"{name}:answers:revision"

    def revision(self) -> Any:
        return self._client.get(self._revision)

    def read(self) -> Reading:
        reading: Any = self._client.pipeline()
        (seconds, micros), revision, stored = reading.time().get(self._revision).hvals(self._answers).execute()
        found = (opened(_ENTRY, each, "a mute or an item of feedback") for each in stored)
        entries = sorted(filter(None, found), key=lambda each: (each.given, each.answer.id))
        return Reading(seconds * 1_000_000 + micros, revision, entries)

    def answers(self) -> list[Answer]:
        return [entry.answer for entry in self.read().entries]

    def add(self, answer: Given, replaces: Callable[[Answer], bool] = lambda _: False) -> Given:
        """Give it an id, and drop those that it `replaces` or that are too old."""
        texts = (answer.match, answer.reason) if isinstance(answer, Mute) else (answer.note,)
        if max(map(len, texts)) > MOST_TEXT:
            raise OutvoteError(f"a glob, a reason or a note may have {MOST_TEXT:,} characters at most")
        now, entries = round(time.time() * SECOND), self.read().entries
        dropped = [each.answer.id for each in entries if replaces(each.answer) or _last_use(each) < now - KEPT]
        if len(entries) - len(dropped) >= MOST_ANSWERS:
            raise OutvoteError(f"there are {MOST_ANSWERS:,} mutes and items of feedback already: delete some")
        answer = replace(answer, id=secrets.token_hex(6))
        self._write(Entry(answer, now), dropped)
        return answer

    def get(self, id: str, kind: type[Given]) -> Given:
        return self._entry(id, kind).answer  # type: ignore[return-value]

    def change(self, answer: Given) -> Given:
        self._write(replace(self._entry(answer.id, type(answer)), answer=answer), [])
        return answer

    def delete(self, id: str, kind: type[Given]) -> Given:
        answer = self.get(id, kind)
        self._write(None, [id])
        return answer

    def _entry(self, id: str, kind: type[Given]) -> Entry:
        stored: Any = self._client.hget(self._answers, id)
        if not stored or not isinstance((entry := _ENTRY.decode(stored)).answer, kind):
            noun = kind.__name__.lower()
            raise NotFound(f"no {noun} has the id {id!r}: `outvote {noun} --list` shows them")
        return entry

    def _write(self, entry: Entry | None, dropped: list[str]) -> None:
        writing: Any = self._client.pipeline()
        if dropped:
            writing.hdel(self._answers, *dropped)
        if entry:
            writing.hset(self._answers, mapping={entry.answer.id: _ENTRY.encode(entry)})
        writing.set(self._revision, secrets.token_hex(8)).execute()


def _last_use(entry: Entry) -> int:
    return max(entry.given, entry.answer.span[1]) if isinstance(entry.answer, Mute) else entry.given
