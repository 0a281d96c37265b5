"""Series that have stopped: `silent` incidents for trained ones, and expiry for all.

Silence is measured on the fleet's clock, which is the own times of all series' points, so it stands still when the
whole pipeline does. Nothing here reads a wall clock, so a replay gives the same events.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from detectors.core.events import Event, event_id, incident_id, rfc3339
from detectors.core.points import NEVER, Rows, Times
from detectors.core.verdicts import Kind, Overview, Phase

# The last part of `silent_after` counts from the first sign that others went on. So after a gap in all the input,
# each series has that long to return.
CONFIRMING_SHARE = 0.4
EXPIRY_STEPS = 10  # a slow series is kept for this many steps, where that is longer than series_expiry
MAX_TICKS = 1024  # past this the older ones are thinned out; many times what comes between two sweeps

_COLUMNS = (
    "arrived",  # when the last point came, by the watermarks' clock; the rest are by the fleet's
    "heard",
    "doubted",  # the first tick at which the series was overdue
    "suspected",  # `heard`, if the last sweep found the series overdue
    "silent_since",
)


class NoDataState(msgspec.Struct):
    """The stored form of `NoDataMonitor`."""

    clock: int = NEVER
    ticks: list[int] = []
    rows: bytes = b""


class NoDataMonitor:
    def __init__(self, stored: NoDataState) -> None:
        self._clock, self._ticks = stored.clock, list(stored.ticks)
        self._lay_out(np.frombuffer(stored.rows, "<i8").reshape(len(_COLUMNS), -1).copy())
        self.silent = int(np.count_nonzero(self._silent_since != NEVER))

    def stored(self) -> NoDataState:
        return NoDataState(self._clock, self._ticks, self._table.astype("<i8", copy=False).tobytes())

    def _reserve(self, rows: int) -> None:
        if (more := rows - self._table.shape[1]) > 0:
            self._lay_out(np.pad(self._table, ((0, 0), (0, more + rows // 4)), constant_values=NEVER))

    def _lay_out(self, table: Times) -> None:
        self._table = table
        self._arrived, self._heard, _, self._suspected, self._silent_since = table

    def silent_rows(self) -> Rows:
        return np.flatnonzero(self._silent_since != NEVER).astype(np.int32)

    def hear(self, rows: Rows, times: Times, stamp: int, ticks: list[int], names: Sequence[str]) -> list[Event]:
        """Note a block's points, and resolve the silence of their series."""
        self._reserve(len(names))
        before = self._clock
        self.tick(ticks)
        self._arrived[rows] = stamp
        # At least the fleet's clock, so that a series whose points always come late is not taken for silent.
        np.maximum.at(self._heard, rows, np.maximum(np.minimum(times, self._clock), before))
        return self._resolve(np.unique(rows[self._silent_since[rows] != NEVER]), names) if self.silent else []

    def tick(self, ticks: list[int]) -> None:
        if ticks and ticks[-1] > self._clock:
            self._ticks += [tick for tick in ticks if tick > self._clock]
            self._clock = ticks[-1]
            if len(self._ticks) > MAX_TICKS:
                del self._ticks[: MAX_TICKS // 2 : 2]

    def find_silent(self, overview: Overview, steps: int, names: Sequence[str]) -> list[Event]:
        """Open an incident for each trained series that this sweep and the one before both find overdue."""
        self._reserve(len(names))
        _, heard, doubted, suspected, silent_since = self._table[:, : len(names)]
        allowed = steps * overview.step
        due = heard + (allowed * (1 - CONFIRMING_SHARE)).astype(np.int64)
        first_after = np.array([*self._ticks, NEVER])[np.searchsorted(self._ticks, due, side="right")]
        np.copyto(doubted, first_after, where=doubted <= due)
        watched = overview.live & (overview.phase == Phase.TRAINED) & (heard != NEVER) & (allowed > 0)
        overdue = watched & (doubted > due) & (self._clock - doubted >= allowed * CONFIRMING_SHARE)
        rows = np.flatnonzero(overdue & (suspected == heard) & (silent_since == NEVER))
        suspected[:] = np.where(overdue, heard, NEVER)
        silent_since[rows] = self._clock
        self.silent += len(rows)
        scores = np.maximum((self._clock - heard[rows]) / allowed[rows], 1.0)
        return [
            _silence(names[row], "opened", self._clock, self._clock, score, version)
            for row, score, version in zip(rows.tolist(), scores.tolist(), overview.version[rows].tolist(), strict=True)
        ]

    def expire(self, overview: Overview, watermark: int, expiry: int, names: Sequence[str]) -> tuple[Rows, list[Event]]:
        """The rows that have had no point for too long, and a `resolved` event for each of their open incidents."""
        self._reserve(len(names))
        arrived = self._arrived[: len(names)]
        dead = (
            overview.live
            & (arrived != NEVER)
            & (watermark - arrived > np.maximum(expiry, EXPIRY_STEPS * overview.step))
        )
        rows = np.flatnonzero(dead).astype(np.int32)
        events = self._resolve(rows[self._silent_since[rows] != NEVER], names)
        for row in rows[overview.open[rows]].tolist():
            series, last, kind = names[row], int(overview.last_time[row]), Kind(overview.kind[row])
            ids = event_id(series, last, "expired"), incident_id(series, int(overview.opened[row]))
            events.append(_without_point(*ids, "resolved", kind, series, last, 0.0, int(overview.version[row])))
        self._table[:, rows] = NEVER
        return rows, events

    def abandon(self, row: int) -> None:
        """Let a row expire that only a model kept, although no point ever came for it."""
        self._reserve(row + 1)
        self._arrived[row] = max(self._arrived[row], 0)

    def _resolve(self, rows: Rows, names: Sequence[str]) -> list[Event]:
        opened = self._silent_since[rows].tolist()
        self._silent_since[rows] = self._suspected[rows] = NEVER
        self.silent -= len(rows)
        return [
            _silence(names[row], "resolved", at, self._clock) for row, at in zip(rows.tolist(), opened, strict=True)
        ]


def _silence(series: str, event: str, opened_at: int, time: int, score: float = 0.0, version: int = 0) -> Event:
    # Ids of their own, as an ordinary incident may open at the same time.
    ids = event_id(series, opened_at, f"silent {event}"), event_id(series, opened_at, "silent")
    return _without_point(*ids, event, Kind.SILENT, series, time, score, version)


def _without_point(
    id: str, incident: str, event: str, kind: Kind, series: str, time: int, score: float, version: int
) -> Event:
    return Event(
        id=id,
        incident=incident,
        event=event,
        kind=kind.name.lower(),
        series=series,
        timestamp=rfc3339(time),
        value=None,
        expected=None,
        lower=None,
        upper=None,
        score=score,
        votes={},
        model_version=version or None,
    )
