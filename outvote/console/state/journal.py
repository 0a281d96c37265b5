"""The latest verdicts of every series, up to a number of bytes. A series is found by bisection in each chunk.

Chunks lie in temporary files that have no name, so they take the system's cache and not our memory, and none is left.
"""

import mmap
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.names import Keys, keys_of
from detectors.core.records import joined, raw
from detectors.core.verdicts import Remark
from outvote.oncall.journal import Entries
from stream_app.wire.details import Details
from training.report.thinning import Sparkline, sparkline, thinned

CHUNK_BYTES = 16 << 20  # few enough to search in full while they gather
LEAST_CHUNKS, MOST_CHUNKS = 8, 200  # dropping one is to lose little, and each is an open file
LOOSE_PARTS = 64  # reports that are held apart before they are joined

Age = tuple[int, int]
"""How often the topic has been read anew, and an offset in it."""


@dataclass(frozen=True)
class _Chunk:
    entries: Entries  # by key
    age: Age
    since: int  # the time of its first points
    span: tuple[int, int]  # of all its times
    size: int


class Pile:
    """Entries that are yet to become a chunk."""

    def __init__(self) -> None:
        self.parts: tuple[Entries, ...] = ()
        self.size = 0

    def add(self, entries: Entries) -> None:
        parts = (*self.parts, entries)
        self.parts = (end_to_end(parts),) if len(parts) > LOOSE_PARTS else parts
        self.size += _size(entries)


class RecentJournal:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self._dropped = most_bytes, (0, 0)
        self.is_whole = False
        """Whether it holds all that the topic does."""
        self.live = Pile()
        self._chunk_bytes = max(min(CHUNK_BYTES, most_bytes // LEAST_CHUNKS), most_bytes // MOST_CHUNKS)
        self._chunks: list[_Chunk] = []  # the oldest first
        self._lock = threading.Lock()

    @property
    def is_full(self) -> bool:
        return any(self._dropped)

    @property
    def size(self) -> int:
        return sum(chunk.size for chunk in self._chunks) + self.live.size

    @property
    def since(self) -> int | None:
        """About the time of the oldest points that it holds."""
        chunks, parts = self._contents()
        return chunks[0].since if chunks else _first_time(parts[0]) if parts else None

    def covers(self, start: int) -> bool:
        return self.is_whole or ((since := self.since) is not None and since <= start)

    def add(self, pile: Pile, entries: Entries, age: Age) -> None:
        """Readers see the pile `live` at once, and any other when it is sealed."""
        while entries:
            room = -((pile.size - self._chunk_bytes) * len(entries) // _size(entries))
            pile.add(entries[np.arange(min(room, len(entries)))])
            entries = entries[np.arange(room, len(entries))]
            if pile.size >= self._chunk_bytes:
                self.seal(pile, age)

    def seal(self, pile: Pile, age: Age) -> None:
        if not pile.parts:
            return
        whole = end_to_end(pile.parts)
        times, by_key = whole.evidence["time"], _on_disk(whole[np.argsort(whole.evidence["key"])])
        chunk = _Chunk(by_key, age, _first_time(whole), (int(times.min()), int(times.max())), _size(whole))
        with self._lock:
            # One that is older than a dropped one would leave a hole.
            chunks = sorted(self._chunks + [chunk] * (age >= self._dropped), key=lambda each: each.age)
            # Room is left for the live pile.
            while sum(each.size for each in chunks) > self.most_bytes - self._chunk_bytes and chunks[1:]:
                chunks, self._dropped, self.is_whole = chunks[1:], chunks[0].age, False
            self._chunks, pile.parts, pile.size = chunks, (), 0

    def read(self, series: Sequence[str], start: int, end: int) -> Entries:
        keys, (chunks, parts) = np.unique(keys_of(series)), self._contents()
        chunks = [each for each in chunks if each.span[0] <= end and start <= each.span[1]]
        found = [chunk.entries[_places(chunk.entries.evidence["key"], keys)] for chunk in chunks]
        found += [part[np.isin(part.evidence["key"], keys)] for part in parts]
        within = (each[(start <= each.evidence["time"]) & (each.evidence["time"] <= end)] for each in found if each)
        return Entries.join(list(filter(None, within)))

    def _contents(self) -> tuple[list[_Chunk], tuple[Entries, ...]]:
        with self._lock:
            return self._chunks, self.live.parts


def end_to_end(parts: Sequence[Entries]) -> Entries:
    return Entries(joined([each.evidence for each in parts]), Details.join([each.details for each in parts]))


def thin(entries: Entries, most: int) -> Entries:
    """Of one series."""
    evidence = entries.evidence
    return entries[thinned(evidence["time"], evidence["value"], evidence["score"], most)]


def sparkline_of(entries: Entries) -> Sparkline:
    return sparkline(entries.evidence["value"], entries.evidence["remarks"] & Remark.ANOMALY > 0)


def _places(ordered: Keys, keys: Keys) -> np.ndarray:
    firsts, ends = ordered.searchsorted(keys), ordered.searchsorted(keys, "right")
    return np.concatenate([np.zeros(0, np.intp), *map(np.arange, firsts, ends)])


def _first_time(entries: Entries) -> int:
    """A median, as any one series' clock may be wrong."""
    return int(np.median(entries.evidence["time"][:1000]))


def _size(entries: Entries) -> int:
    return entries.evidence.nbytes + entries.details.points.nbytes + entries.details.scores.nbytes


def _on_disk(entries: Entries) -> Entries:
    arrays = entries.evidence, entries.details.points, entries.details.scores
    try:
        with TemporaryFile(prefix="outvote-console-") as file:
            file.writelines(raw(each).tobytes() for each in arrays)
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise OutvoteError(
            f"the console cannot keep recent points: {error.strerror}. Set TMPDIR or lower console_journal_megabytes"
        ) from None
    offsets = np.cumsum([0, *(each.nbytes for each in arrays)]).tolist()
    evidence, points, scores = (
        np.frombuffer(mapped, each.dtype, each.size, offset).reshape(each.shape)
        for each, offset in zip(arrays, offsets, strict=False)
    )
    return Entries(evidence, Details(points, scores, entries.details.ensembles))
