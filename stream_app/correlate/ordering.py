"""Holding the shards' evidence until a second of it is whole, so that the correlator has it in time order.

A second is whole once every series that is due has reported it. Otherwise it is taken to be whole when every shard has
passed the record time at which it was first reported. Evidence that comes later still is passed on at once.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from detectors.core.durations import SECOND
from detectors.core.points import FOREVER, NEVER, Flags, Rows, Times
from detectors.core.records import Records, StoredArray, grown, joined, new_records, record, starting_at, take
from detectors.groups.evidence import EVIDENCE
from detectors.jit import kernel
from stream_app.monitoring import metrics
from stream_app.wire.reports import Standing

EARLY = 0.75  # share of the shorter of its last two gaps, after which a series' next point may come

CADENCE = record(last=starting_at(NEVER, "i8"), due=starting_at(FOREVER, "i8"), gap="i8", named="?")
"""`named` is true from the report with a series' name until that with its evidence."""


class StoredBuffer(msgspec.Struct, forbid_unknown_fields=True):
    """The defaults are those of a new buffer."""

    standings: dict[int, Standing] = {}
    parts: list[tuple[int, int, StoredArray]] = []
    cadences: StoredArray | None = None
    passed: int = NEVER
    closed: int = NEVER
    newcomer: int = NEVER


@dataclass
class _Part:
    """The evidence of one report."""

    stamp: int
    latest: int  # the time of its latest point, even if that has left
    evidence: Records  # in time order


class EvidenceBuffer:
    def __init__(self, shards: int, hold: int, limit: int, stored: StoredBuffer, rows: Rows) -> None:
        """`rows` are those that the stored cadences have now."""
        self._shards, self._hold, self._limit = shards, hold, limit
        self._standings = {shard: each for shard, each in stored.standings.items() if shard < shards}
        self._parts = [
            _Part(stamp, latest, each.load(EVIDENCE, "evidence").copy()) for stamp, latest, each in stored.parts
        ]
        self._cadences = new_records(CADENCE, int(rows.max(initial=-1)) + 1)
        if stored.cadences:
            self._cadences[rows] = stored.cadences.load(CADENCE, "cadences")
        self._passed = stored.passed  # the time up to which no series is waited for
        self._closed = stored.closed  # the time up to which evidence has left
        self._newcomer = stored.newcomer  # the latest time of a series' first point

    def stored(self, kept: Flags) -> StoredBuffer:
        """With the cadences of the `kept` rows."""
        parts = [(part.stamp, part.latest, StoredArray.of(part.evidence)) for part in self._parts]
        cadences = StoredArray.of(take(grown(self._cadences, len(kept))[: len(kept)], kept))
        return StoredBuffer(self._standings, parts, cadences, self._passed, self._closed, self._newcomer)

    def __len__(self) -> int:
        return sum(len(part.evidence) for part in self._parts)

    def reported(self) -> tuple[int, int]:
        """The slowest shard's watermark, and the latest stamp of any."""
        everyone = [self._standings.get(shard) for shard in range(self._shards)]
        watermark = min(each.watermark if each else NEVER for each in everyone)
        return watermark, max(each.stamp if each else NEVER for each in everyone)

    def awaited(self, rows: int) -> Flags:
        """Whether each of the first rows may have evidence here, or on its way."""
        cadences = grown(self._cadences, rows)[:rows]
        return (cadences["last"] > self._closed) | cadences["named"]

    def expect(self, rows: Rows) -> None:
        self._cadences = grown(self._cadences, int(rows.max(initial=-1)) + 1)
        self._cadences["named"][rows] = True

    def add(self, evidence: Records, rows: Rows, standings: dict[int, Standing]) -> None:
        """A shard that goes through its log again reports its evidence again, which is dropped."""
        known = self._standings
        again = any(
            shard in known and each.log == known[shard].log and each.start < known[shard].end
            for shard, each in standings.items()
        )
        self._cadences, new = grown(self._cadences, int(rows.max(initial=-1)) + 1), np.empty(len(rows), bool)
        if_later = again | evidence["stale"]  # a stale marker that is sent again tells of no clock that was wrong
        newcomer, back = _note(self._cadences, rows, np.array(evidence["time"]), if_later, self._closed, new)
        self._newcomer = min(max(self._newcomer, newcomer), back)
        if back != FOREVER:
            self._set_back(back)
        order = np.flatnonzero(new)
        if len(order):
            evidence = take(evidence, order[np.argsort(evidence["time"][order], kind="stable")])
            metrics.LATE_EVIDENCE.inc(int(np.searchsorted(evidence["time"], self._closed, side="right")))
            stamp = max(each.stamp for each in standings.values())
            self._parts.append(_Part(stamp, int(evidence["time"][-1]), evidence))

    def release(self, standings: dict[int, Standing]) -> Records:
        """Take in how far these shards have come, and give the whole seconds that may leave, in time order."""
        for shard, each in standings.items():
            known = self._standings.get(shard)
            furthest = max(each.end, known.end) if known and known.log == each.log else each.end
            self._standings[shard] = msgspec.structs.replace(each, end=furthest)
        everyone = [self._standings.get(shard) for shard in range(self._shards)]
        watermark, _ = self.reported()
        excess, waiting = len(self) - self._limit, []
        for part in self._parts:
            if part.stamp + SECOND <= watermark or excess > 0:
                self._pass(part)
                excess -= len(part.evidence)
            else:
                waiting.append(part)
        self._closed = max(
            self._closed, self._passed, self._all_reported(all(each and each.settled for each in everyone))
        )
        leaving = [np.zeros(0, EVIDENCE)]
        for part in self._parts:
            if len(part.evidence) and part.evidence["time"][0] <= self._closed:
                count = int(np.searchsorted(part.evidence["time"], self._closed, side="right"))
                leaving.append(part.evidence[:count])
                part.evidence = part.evidence[count:]
        self._parts, evidence = waiting, joined(leaving)
        return take(evidence, np.argsort(evidence["time"], kind="stable")) if leaving[2:] else evidence

    def _set_back(self, time: int) -> None:
        """A series that was at the front has gone back to `time`, so its producer's clock was wrong."""
        before = _end_of_second(time) - SECOND
        self._passed, self._closed = min(self._passed, before), min(self._closed, before)

    def _pass(self, part: _Part) -> None:
        """Wait no more for this part's times. One that is ahead of both Kafka's and most series' is set back."""
        latest = part.latest
        if latest > part.stamp + self._hold:
            last, gaps = self._cadences["last"], self._cadences["gap"]
            sending = (last + gaps)[(last != NEVER) & (last + 2 * gaps > self._passed)]
            usual = int(np.sort(sending)[(len(sending) - 1) // 2]) if len(sending) else latest
            if latest > (limit := max(usual, part.stamp + self._hold)):
                times = part.evidence["time"]
                latest = int(times[times <= limit].max(initial=max(self._passed, min(part.stamp, usual))))
                np.minimum(times, latest, out=times)
        self._passed = max(self._passed, _end_of_second(latest))

    def _all_reported(self, settled: bool) -> int:
        """The end of the last second that no series has a point to come in. An overdue one counts only in a backlog."""
        if not self._parts or self._newcomer > self._passed:
            return NEVER
        due = _first_due(self._cadences, self._passed if settled else NEVER)
        sound = [part.latest for part in self._parts if part.latest <= part.stamp + self._hold]
        return min(_end_of_second(due) - SECOND, _end_of_second(max(sound, default=NEVER)))


def _end_of_second(time: int) -> int:
    return time // SECOND * SECOND + SECOND - 1


@kernel
def _note(cadences: Records, rows: Rows, times: Times, if_later: Flags, front: int, new: Flags) -> tuple[int, int]:
    """Mark the points that are new. Some are so only `if_later` than their series' last.

    Return the latest time of a series' first point, and the earliest to which one has gone back from the `front`.
    """
    newcomer, back = NEVER, FOREVER
    for i in range(len(rows)):
        cadence, time = cadences[rows[i]], times[i]
        new[i], cadence.named = time > cadence.last or not if_later[i], False
        if new[i]:
            if cadence.last == NEVER:
                newcomer = max(newcomer, time)
            elif time < cadence.last and abs(cadence.last - front) <= cadence.gap + SECOND:
                back = min(back, time)
            gap = 0 if cadence.last == NEVER else max(time - cadence.last, 0)
            cadence.last, cadence.due, cadence.gap = time, time + max(int(EARLY * min(gap, cadence.gap)), 1), gap
    return newcomer, back


@kernel
def _first_due(cadences: Records, after: int) -> int:
    first = FOREVER
    for cadence in cadences:
        if cadence.due > after:
            first = min(first, cadence.due)
    return first
