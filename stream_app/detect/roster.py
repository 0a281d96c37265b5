"""Which series a shard keeps: admitting new ones, making room, and what becomes of those that stop."""

from itertools import compress, islice
from typing import Protocol

import numpy as np

from detectors.core.durations import parse_duration
from detectors.core.events import Event
from detectors.core.points import NEVER, Flags, Rows, Values
from detectors.core.records import Records
from detectors.core.verdicts import Overview, Phase
from detectors.engine import Engine
from detectors.no_data import NoDataMonitor
from detectors.turnover import Turnover, notices_of
from stream_app.config import WorkerConfig
from stream_app.detect.manifest import Manifest
from stream_app.detect.shard_models import ShardModels
from stream_app.monitoring import metrics

NO_ROW = -1
STOPPED_AFTER = 5  # steps, where `silent_after` is off
SPARE_SHARE = 0.01  # of the limit is freed at least, so that a flood of names does not pay for each of them


class RowUser(Protocol):
    """Whatever else has state by the engine's rows."""

    def is_using(self, rows: Rows) -> Flags:
        """Whether each has points that are yet to be scored."""

    def forget(self, rows: Rows) -> None: ...


class Roster:
    def __init__(
        self, config: WorkerConfig, stored: Manifest, engine: Engine, models: ShardModels, user: RowUser
    ) -> None:
        self.no_data, self.turnover = NoDataMonitor(stored.no_data), Turnover(stored.notices, 2 * config.max_series)
        self._engine, self._models, self._user = engine, models, user
        self._limit, self._expiry = -(-config.max_series // config.shards), parse_duration(config.series_expiry)
        self._silent_after, self._is_watched = config.silent_after, config.series_filter()

    def has_room_for(self, names: list[str]) -> bool:
        """Even if all are new."""
        return len(self._engine) + len(names) <= self._limit

    def admit(self, names: list[str], stamp: int, events: list[Event]) -> Rows:
        """The row of each series, or `NO_ROW` where there is no room. A series with a model always gets one."""
        known = self._engine.added
        rows = self._admit(names, stamp, events)
        if self._engine.added > known and self._models.has_families:
            self._models.bequeath(self._names(self.no_data.unheard(rows[rows != NO_ROW])), self._engine)
        return rows

    def _admit(self, names: list[str], stamp: int, events: list[Event]) -> Rows:
        engine = self._engine
        roomy = self.has_room_for(names)
        self._models.wake(names, engine)
        if roomy:
            return engine.rows(names)
        new = np.array([name not in engine for name in names])
        if new.any() and (lacking := len(engine) + int(new.sum()) - self._limit) > 0:
            events += self._make_room(lacking, engine.rows(list(compress(names, ~new))), stamp)
        fits = ~new | (new.cumsum() <= self._limit - len(engine))
        rows = np.full(len(names), NO_ROW, np.int32)
        rows[fits] = engine.rows(list(compress(names, fits)))
        return rows

    def sweep(self, watermark: int, events: list[Event]) -> list[Records]:
        """Open, retire and expire what is due. Return the notices for all shards."""
        no_data, overview = self.no_data, self._engine.overview()
        steps = np.where(overview.silent_after < 0, self._silent_after, overview.silent_after)
        allowed = no_data.allowances(overview, np.where(steps, steps, STOPPED_AFTER))
        stopped, newly_stopped, back = no_data.find_stopped(allowed)
        begun, first_times, first_steps = no_data.find_begun()
        changed, last_times = np.append(newly_stopped, back), overview.last_time[newly_stopped]
        last_times = np.append(last_times, np.full(len(back), NEVER))
        notices = [
            notices_of(self._names(begun), True, first_times, first_steps, watermark),
            notices_of(self._names(changed), False, last_times, overview.step[changed], watermark),
        ]
        self.turnover.tidy(watermark)
        retired, silent = self._fates(stopped, steps[stopped] > 0, allowed, overview)
        stale = self._unused(no_data.find_stale(overview))
        retired, silent = np.union1d(retired, stale), np.setdiff1d(silent, stale)
        excused = self._engine.answers.excuse_silence(silent, overview.last_time[silent], no_data.clock)
        events += no_data.retire(retired, self._engine.names)
        events += no_data.excuse(silent[excused], self._engine.names)
        events += no_data.open_silences(silent[~excused], allowed, overview, self._engine.names)

        expired = self._unused(no_data.find_expired(overview, watermark, self._expiry))
        metrics.EXPIRED.inc(len(expired))
        # Only its next point would resolve the incident of a retired series.
        events += self._forget(np.union1d(expired, self._unused(retired[overview.open[retired]])), overview)
        return notices

    def _fates(self, stopped: Rows, minded: Flags, allowed: Values, overview: Overview) -> tuple[Rows, Rows]:
        """Of the series that have stopped, those that retire and those that are silent, if silence is `minded`."""
        names, trained = self._names(stopped), overview.phase[stopped] == Phase.TRAINED
        awaited = np.fromiter(map(self._models.current.__contains__, names), bool) & minded
        unwanted = ~np.fromiter(map(self._is_watched, names), bool) | (trained & ~awaited)
        replaced_at = self.turnover.replaced_at(names)
        replaced = replaced_at != NEVER
        # A new pod may turn out to replace one that has yet to stop.
        certain = replaced & (self.no_data.clock - replaced_at > 2 * allowed[stopped])
        return stopped[unwanted | certain], stopped[trained & ~unwanted & ~replaced]

    def _make_room(self, lacking: int, spared: Rows, stamp: int) -> list[Event]:
        names = self._engine.names
        candidates = self._unused(self.no_data.find_expendable(len(names), stamp))
        taken = (row for row in candidates[~np.isin(candidates, spared)].tolist() if names[row])
        rows = np.array(list(islice(taken, max(lacking, int(SPARE_SHARE * self._limit)))), np.int32)
        metrics.EVICTED.inc(len(rows))
        return self._forget(rows, self._engine.overview()) if len(rows) else []

    def _forget(self, rows: Rows, overview: Overview) -> list[Event]:
        if not len(rows):
            return []
        events = self.no_data.forget(rows, overview, self._engine.names)
        self._models.let_sleep(self._names(rows))
        self._user.forget(rows)
        self._engine.forget(rows)
        return events

    def _unused(self, rows: Rows) -> Rows:
        return rows[~self._user.is_using(rows)]

    def _names(self, rows: Rows) -> list[str]:
        return [self._engine.names[row] for row in rows.tolist()]
