"""When each series was last heard, how its points usually arrive, and the `silent` incidents of those that stop.

Silence is measured in event time, by the timestamps of all series' points, so it stands still when the whole pipeline
does. Nothing here reads a wall clock, so a replay gives the same events.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from detectors.core.durations import HOUR, MINUTE, SECOND
from detectors.core.events import Event, event_id, incident_id, rfc3339
from detectors.core.points import NEVER, Rows, Times, Values, rows_where
from detectors.core.records import Record, Records, StoredArray, grown, new_records, raw, record, starting_at
from detectors.core.verdicts import Kind, Overview
from detectors.jit import inline, kernel

# The last part of `silent_after` counts from the first sign that others went on. So after a gap in all the input,
# each series has that long to return.
CONFIRMING_SHARE = 0.4
PAUSES_ALLOWED = 2  # times its usual pause, where that is longer than `silent_after` steps
PAUSE_FADING = 1 / 256  # of the remembered pauses, at each delivery
MAX_FLUSH = 10 * MINUTE  # a point that was older than this when it was produced is backfill, and no sign of batching
EXPIRY_STEPS = 10  # a slow series is kept for this many steps, where that is longer than series_expiry
LONG_SILENCE = HOUR  # after which a series is dead enough to give its place to another
MAX_TICKS = 1024  # past this the older ones are thinned out; many times what comes between two sweeps

_TIME = starting_at(NEVER, "i8")
NO_DATA = record(
    arrived=_TIME,  # when the last point came, by the watermarks; the other times are in event time
    heard=_TIME,  # when the last point came
    overdue_at=_TIME,  # the first tick at which the series was overdue
    suspected=_TIME,  # `heard`, if the last sweep found the series overdue
    silent_since=_TIME,
    stale_at=_TIME,  # the time of its latest stale marker
    began=_TIME,  # the time of its first point, until a sweep has told of that
    first_step=starting_at(np.inf, "f8"),
    longest_pause="f4",  # between deliveries; this one may have been an outage
    usual_pause="f4",  # the second longest
    pauses="u1",  # seen so far, up to two
    one_off="?",  # it has had one point
    retired="?",  # it has stopped, and nobody waits for it
)


class NoDataState(msgspec.Struct, forbid_unknown_fields=True):
    """The stored form of `NoDataMonitor`."""

    clock: int = NEVER
    ticks: list[int] = []
    rows: StoredArray | None = None
    first_time: int = -NEVER  # the earliest of any point


class NoDataMonitor:
    def __init__(self, stored: NoDataState) -> None:
        self.clock, self._ticks, self._first_time = stored.clock, list(stored.ticks), stored.first_time
        self._table = stored.rows.load(NO_DATA, "no-data rows").copy() if stored.rows else new_records(NO_DATA, 0)
        self._any_silent = bool(len(self.silent_rows()))

    def stored(self) -> NoDataState:
        return NoDataState(self.clock, self._ticks, StoredArray.of(self._table), self._first_time)

    def _first(self, rows: int) -> Records:
        self._table = grown(self._table, rows)
        return self._table[:rows]

    def silent_rows(self) -> Rows:
        return rows_where(self._table["silent_since"] != NEVER)

    def unheard(self, rows: Rows) -> Rows:
        """Those of these rows that have had no point."""
        return rows[self._first(int(rows.max(initial=-1)) + 1)["heard"][rows] == NEVER]

    def record_points(
        self, rows: Rows, times: Times, produced: Times, stamp: int, ticks: list[int], names: Sequence[str]
    ) -> list[Event]:
        """Note a block's points, and resolve the silence of their series."""
        table, before = self._first(len(names)), self.clock
        self.tick(ticks)
        self._first_time = int(times.min(initial=self._first_time))
        _hear(table, np.array(rows), np.array(times), np.array(produced), stamp, before, self.clock)
        if not self._any_silent:
            return []
        return self._resolve(np.unique(rows[table["silent_since"][rows] != NEVER]), names, "recovered")

    def tick(self, ticks: list[int]) -> None:
        if ticks and ticks[-1] > self.clock:
            self._ticks += [tick for tick in ticks if tick > self.clock]
            self.clock = ticks[-1]
            if len(self._ticks) > MAX_TICKS:
                del self._ticks[: MAX_TICKS // 2 : 2]

    def allowances(self, overview: Overview, steps: Rows) -> Values:
        """By row, the milliseconds for which a series may be quiet."""
        pause = np.maximum(self._first(len(overview.live))["usual_pause"], overview.usual_gap)
        return np.where(overview.step > 0, np.maximum(steps * overview.step, PAUSES_ALLOWED * pause), 0)

    def find_stopped(self, allowed: Values) -> tuple[Rows, Rows, Rows]:
        """A sweep: the rows that are overdue now as at the last one, those newly overdue, and those that are back."""
        table = self._first(len(allowed))
        heard, overdue_at, suspected = table["heard"], table["overdue_at"], table["suspected"]
        due = heard + (allowed * (1 - CONFIRMING_SHARE)).astype(np.int64)
        first_after = np.array([*self._ticks, NEVER])[np.searchsorted(self._ticks, due, side="right")]
        np.copyto(overdue_at, first_after, where=overdue_at <= due)
        overdue = (heard != NEVER) & (allowed > 0) & (overdue_at > due)
        overdue &= self.clock - overdue_at >= allowed * CONFIRMING_SHARE
        again, back = overdue & (suspected == heard), ~overdue & (suspected != NEVER)
        suspected[:] = np.where(overdue, heard, NEVER)
        self._any_silent = bool(len(self.silent_rows()))
        return rows_where(again & ~table["retired"]), rows_where(overdue & ~again), rows_where(back)

    def find_begun(self) -> tuple[Rows, Times, Values]:
        """The series that have got a second point since the last sweep, with their first time and step.

        Those that were there from the start are left out.
        """
        began, steps = self._table["began"], self._table["first_step"]
        rows = rows_where((began != NEVER) & np.isfinite(steps))
        times, began[rows] = began[rows], NEVER
        later = times > self._first_time + 2 * steps[rows]
        return rows[later], times[later], steps[rows[later]]

    def open_silences(self, rows: Rows, allowed: Values, overview: Overview, names: Sequence[str]) -> list[Event]:
        rows = rows[self._table["silent_since"][rows] == NEVER]
        self._table["silent_since"][rows] = self.clock
        self._any_silent |= bool(len(rows))
        scores = np.maximum((self.clock - self._table["heard"][rows]) / allowed[rows], 1.0)
        return [
            _silence(names[row], "opened", self.clock, self.clock, None, score, version)
            for row, score, version in zip(rows.tolist(), scores.tolist(), overview.version[rows].tolist(), strict=True)
        ]

    def retire(self, rows: Rows, names: Sequence[str]) -> list[Event]:
        """Wait for these series no more, until they send again."""
        self._table["retired"][rows] = True
        return self._resolve(rows[self._table["silent_since"][rows] != NEVER], names, "retired")

    def excuse(self, rows: Rows, names: Sequence[str]) -> list[Event]:
        """Resolve the silence of series that are muted. It opens again if it outlasts that."""
        return self._resolve(rows[self._table["silent_since"][rows] != NEVER], names, "muted")

    def mark_stale(self, rows: Rows, times: Times) -> None:
        np.maximum.at(self._table["stale_at"], rows, times)

    def find_stale(self, overview: Overview) -> Rows:
        """Those that have had no point since a stale marker, and are yet to retire."""
        table = self._first(len(overview.live))
        return rows_where((table["stale_at"] > overview.last_time) & ~table["retired"])

    def find_expired(self, overview: Overview, watermark: int, expiry: int) -> Rows:
        arrived, kept = self._first(len(overview.live))["arrived"], np.maximum(expiry, EXPIRY_STEPS * overview.step)
        return rows_where(overview.live & (arrived != NEVER) & (watermark - arrived > kept))

    def find_expendable(self, rows: int, seed: int) -> Rows:
        """Of the first rows, those that may make room for new series: the dead, and then the one-off.

        Among the one-off are real series that have just begun. A shuffle by `seed` lets some reach a second point.
        """
        table = self._first(rows)
        heard, stopped = table["heard"], table["suspected"] == table["heard"]  # or never heard
        awaited = (table["silent_since"] != NEVER) & (self.clock - heard < LONG_SILENCE)
        dead, one_off = rows_where(stopped & ~awaited), rows_where(table["one_off"] & ~stopped)
        shuffled = one_off[np.argsort((one_off + seed % 2**31).astype(np.uint32) * np.uint32(0x9E3779B1))]
        return np.concatenate([dead[np.argsort(heard[dead], kind="stable")], shuffled])

    def forget(self, rows: Rows, overview: Overview, names: Sequence[str]) -> list[Event]:
        """Give a `resolved` event for each of these series' open incidents."""
        events = self.retire(rows, names)
        for row in rows[overview.open[rows]].tolist():
            series, last, kind = names[row], int(overview.last_time[row]), Kind(overview.kind[row])
            ids = event_id(series, last, "expired"), incident_id(series, int(overview.opened[row]))
            events.append(
                _without_point(*ids, "resolved", kind, series, last, "retired", 0, int(overview.version[row]))
            )
        raw(self._table)[rows] = raw(new_records(NO_DATA))
        return events

    def abandon(self, row: int) -> None:
        """Let a row expire that only a model kept, although no point ever came for it."""
        arrived = self._first(row + 1)["arrived"]
        arrived[row] = max(arrived[row], 0)

    def _resolve(self, rows: Rows, names: Sequence[str], reason: str) -> list[Event]:
        opened = self._table["silent_since"][rows].tolist()
        self._table["silent_since"][rows] = NEVER
        return [
            _silence(names[row], "resolved", at, self.clock, reason)
            for row, at in zip(rows.tolist(), opened, strict=True)
        ]


@kernel
def _hear(table: Records, rows: Rows, times: Times, produced: Times, stamp: int, before: int, clock: int) -> None:
    """`before` and `clock` are the event time before and after this block."""
    for i in range(len(rows)):
        series, time = table[rows[i]], times[i]
        # At least the event-time clock, so that a series whose points always come late is not taken for silent.
        heard = max(min(time, clock), before, series.heard)
        series.one_off, series.retired = series.heard == NEVER and series.arrived <= 0, False
        if series.one_off:
            series.began = time
        elif series.began != NEVER and time != series.began:
            series.first_step = min(series.first_step, abs(time - series.began))
            series.began = min(series.began, time)
        if not series.one_off and stamp > series.arrived:
            # A backlog is read faster than it was written, and history is sent faster than it happened.
            pause = min(stamp - series.arrived, heard - series.heard)
            note_pause(series, pause)
            series.pauses = min(series.pauses + (pause >= SECOND), 2)
        if series.pauses < 2 and produced[i] - time <= MAX_FLUSH:
            # Until pauses have been seen, a batch shows by its oldest point how long it was gathered for.
            series.usual_pause = max(series.usual_pause, produced[i] - time)
        series.arrived, series.heard = stamp, heard


@inline
def note_pause(series: Record, pause: int) -> None:
    longest, usual = series.longest_pause * (1 - PAUSE_FADING), series.usual_pause * (1 - PAUSE_FADING)
    series.longest_pause, series.usual_pause = max(longest, pause), max(usual, min(longest, pause))


def _silence(
    series: str, event: str, opened_at: int, time: int, reason: str | None, score: float = 0.0, version: int = 0
) -> Event:
    # Ids of their own, as an ordinary incident may open at the same time.
    ids = event_id(series, opened_at, f"silent {event}"), event_id(series, opened_at, "silent")
    return _without_point(*ids, event, Kind.SILENT, series, time, reason, score, version)


def _without_point(
    id: str,
    incident: str,
    event: str,
    kind: Kind,
    series: str,
    time: int,
    reason: str | None,
    score: float,
    version: int,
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
        reason=reason,
    )
