"""Series that have stopped: `silent` incidents for trained ones, and expiry for all.

Silence is measured in event time, by the timestamps of all series' points, so it stands still when the whole pipeline
does. Nothing here reads a wall clock, so a replay gives the same events.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from detectors.core.events import Event, event_id, incident_id, rfc3339
from detectors.core.points import NEVER, Rows, Times
from detectors.core.records import Records, StoredArray, new_records, record, starting_at
from detectors.core.verdicts import Kind, Overview, Phase

# The last part of `silent_after` counts from the first sign that others went on. So after a gap in all the input,
# each series has that long to return.
CONFIRMING_SHARE = 0.4
EXPIRY_STEPS = 10  # a slow series is kept for this many steps, where that is longer than series_expiry
MAX_TICKS = 1024  # past this the older ones are thinned out; many times what comes between two sweeps

_TIME = starting_at(NEVER, "i8")
NO_DATA = record(
    arrived=_TIME,  # when the last point came, by the watermarks; the rest are in event time
    heard=_TIME,  # when the last point came
    overdue_at=_TIME,  # the first tick at which the series was overdue
    suspected=_TIME,  # `heard`, if the last sweep found the series overdue
    silent_since=_TIME,
)


class NoDataState(msgspec.Struct, forbid_unknown_fields=True):
    """The stored form of `NoDataMonitor`."""

    clock: int = NEVER
    ticks: list[int] = []
    rows: StoredArray | None = None


class NoDataMonitor:
    def __init__(self, stored: NoDataState) -> None:
        self._clock, self._ticks = stored.clock, list(stored.ticks)
        self._use(stored.rows.load(NO_DATA, "no-data rows").copy() if stored.rows else new_records(NO_DATA, 0))
        self.silent = int(np.count_nonzero(self._silent_since != NEVER))

    def stored(self) -> NoDataState:
        return NoDataState(self._clock, self._ticks, StoredArray.of(self._table))

    def _reserve(self, rows: int) -> None:
        if (more := rows - len(self._table)) > 0:
            self._use(np.append(self._table, new_records(NO_DATA, more + rows // 4)))

    def _use(self, table: Records) -> None:
        self._table, self._arrived, self._heard = table, table["arrived"], table["heard"]
        self._suspected, self._silent_since = table["suspected"], table["silent_since"]

    def silent_rows(self) -> Rows:
        return np.flatnonzero(self._silent_since != NEVER).astype(np.int32)

    def record_points(
        self, rows: Rows, times: Times, stamp: int, ticks: list[int], names: Sequence[str]
    ) -> list[Event]:
        """Note a block's points, and resolve the silence of their series."""
        self._reserve(len(names))
        before = self._clock
        self.tick(ticks)
        self._arrived[rows] = stamp
        # At least the event-time clock, so that a series whose points always come late is not taken for silent.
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
        table = self._table[: len(names)]
        heard, overdue_at, suspected, silent_since = (
            table["heard"],
            table["overdue_at"],
            table["suspected"],
            table["silent_since"],
        )
        allowed = steps * overview.step
        due = heard + (allowed * (1 - CONFIRMING_SHARE)).astype(np.int64)
        first_after = np.array([*self._ticks, NEVER])[np.searchsorted(self._ticks, due, side="right")]
        np.copyto(overdue_at, first_after, where=overdue_at <= due)
        watched = overview.live & (overview.phase == Phase.TRAINED) & (heard != NEVER) & (allowed > 0)
        overdue = watched & (overdue_at > due) & (self._clock - overdue_at >= allowed * CONFIRMING_SHARE)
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
        self._table[rows] = new_records(NO_DATA)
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
