"""The engine: columns of points in, columns of verdicts out.

A result depends on the series' own earlier points and on nothing else: not on how the points are cut into batches,
nor on the other series in them.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from detectors.core.events import Event, events
from detectors.core.points import Flags, Rows, Times, Values
from detectors.core.rules import Policy, Rules
from detectors.core.verdicts import Overview, Phase, Verdicts
from detectors.model import Model
from detectors.pipeline import run_pipeline
from detectors.stages.calibration.tails import WARM_UP
from detectors.stages.preprocess.stage import RECENT, record_recent
from detectors.state.compiled_model import CompiledModel
from detectors.state.snapshot import SNAPSHOT, Snapshot
from detectors.state.store import SeriesState

CHUNK = 8192  # points that go through the stages together, so that what passes between them stays in cache
NO_SWITCH = np.iinfo(np.int64).max
Loader = Callable[[list[tuple[str, int]]], Iterable[Model | None]]


class Engine:
    def __init__(self, rules: Rules | None = None) -> None:
        self.rules = rules or Rules()
        self.names: list[str] = []
        self._rows: dict[str, int] = {}
        self._free: list[int] = []
        self._state = SeriesState()
        self._online: dict[Policy, CompiledModel] = {}
        self._waiting: dict[int, CompiledModel] = {}
        self._switch_after = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, series: str) -> bool:
        return series in self._rows

    def rows(self, names: Sequence[str]) -> Rows:
        """The row of each series. A new series gets one, and keeps it until it is forgotten."""
        try:
            return np.fromiter(map(self._rows.__getitem__, names), np.int32, len(names))
        except KeyError:
            self._add(dict.fromkeys(name for name in names if name not in self._rows))
        return self.rows(names)

    def install(self, model: Model, in_sample: bool = False) -> None:
        """Use a model from its series' first point after the training range or, `in_sample`, from any point."""
        compiled, rows = self._compile(model.series, model), self.rows([model.series])
        self._wait(int(rows[0]), compiled)
        if in_sample:
            self._switch(rows)
            self._state.revisit(rows)

    def uninstall(self, series: str) -> None:
        """Go back to the online members at the series' next point."""
        row = self._rows.get(series)
        if row is not None and self._state.sources["trained"][row]:
            self._wait(row, self._compile(series))
        elif row is not None:
            self._stop_waiting(row)

    def forget(self, rows: Rows) -> None:
        for row in rows.tolist():
            del self._rows[self.names[row]]
            self.names[row] = ""
            self._free.append(row)
            self._stop_waiting(row)
        self._start_online(rows)

    def process(self, rows: Rows, times: Times, values: Values, counters: Flags | None = None) -> Verdicts:
        """Judge points in the order given, and learn from each afterwards. `counters` marks declared counters."""
        counters = np.zeros(len(rows), bool) if counters is None else counters
        # Copies, so that the kernels see one type of array and are compiled once.
        rows, times = np.array(rows, np.int32), np.array(times, np.int64)
        values, counters = np.array(values, float), np.array(counters, bool)
        if len(rows) <= CHUNK:
            return self._process(rows, times, values, counters)
        chunks = (slice(start, start + CHUNK) for start in range(0, len(rows), CHUNK))
        return Verdicts.join([self._process(rows[each], times[each], values[each], counters[each]) for each in chunks])

    def events(self, verdicts: Verdicts, every_point: bool = False) -> list[Event]:
        return events(verdicts, self.names, every_point)

    def overview(self) -> Overview:
        state, size = self._state, len(self.names)
        sources, incidents = state.sources[:size], state.incidents[:size]
        live = np.ones(size, bool)
        live[self._free] = False
        online = np.where(state.calibrations["points"][:size] < WARM_UP, Phase.WARMING, Phase.ONLINE)
        return Overview(
            live=live,
            last_time=state.timelines["last_time"][:size].copy(),
            step=state.timelines["step"][:size].copy(),
            version=sources["version"].copy(),
            phase=np.where(sources["trained"], Phase.TRAINED, online).astype(np.uint8),
            opened=incidents["opened"].copy(),
            kind=incidents["kind"].copy(),
        )

    def versions(self) -> dict[str, list[int]]:
        """For each series, the versions that are in use or waiting."""
        used = {self.names[row]: [version] for row, version in enumerate(self._versions()) if version is not None}
        for row, compiled in self._waiting.items():
            if compiled.version is not None:
                used.setdefault(self.names[row], []).append(compiled.version)
        return used

    def snapshot(self) -> bytes:
        state, size = self._state, len(self.names)
        return SNAPSHOT.encode(
            Snapshot(
                names=self.names,
                versions=self._versions(),
                ensembles=list(state.shared.ensembles),
                ensemble=state.sources["ensemble"][:size].tolist(),
                waiting={row: compiled.version for row, compiled in self._waiting.items()},
                slots=state.slots.shape[1],
                state=state.state(size),
            )
        )

    @classmethod
    def restore(cls, data: bytes, rules: Rules | None, load: Loader) -> "Engine":
        """Open a snapshot. A series whose model is gone, or whose members have changed, starts again online."""
        stored, engine = SNAPSHOT.decode(data), cls(rules)
        state, names = engine._state, stored.names
        engine.names = names
        engine._rows = {name: row for row, name in enumerate(names) if name}
        engine._free = [row for row, name in enumerate(names) if not name]
        engine._reserve(len(names), stored.slots)
        engine._start_online(np.arange(len(names), dtype=np.int32))

        def loaded(versions: Iterable[tuple[int, int | None]]) -> Iterable[tuple[int, Model]]:
            wanted = {row: (names[row], version) for row, version in versions if version is not None}
            return ((row, model) for row, model in zip(wanted, load(list(wanted.values())), strict=True) if model)

        in_use = {
            row: engine._compile(names[row], replace(model, warm_state={}))
            for row, model in loaded(enumerate(stored.versions))
        }
        state.assign(np.array(list(in_use), np.int32), list(in_use.values()))
        state.load(stored.state, len(names), stored.slots)
        ensembles, versions = list(state.shared.ensembles), engine._versions()
        for row, ensemble in enumerate(state.sources["ensemble"][: len(names)].tolist()):
            changed = (
                ensembles[ensemble] != stored.ensembles[stored.ensemble[row]] or versions[row] != stored.versions[row]
            )
            if names[row] and (changed or stored.waiting.get(row, 0) is None):
                engine._wait(row, engine._compile(names[row]))
        for row, model in loaded(stored.waiting.items()):
            engine._wait(row, engine._compile(names[row], model))
        return engine

    def _add(self, names: Iterable[str]) -> None:
        added = []
        for name in names:
            row = self._rows[name] = self._free.pop() if self._free else len(self.names)
            self.names[row : row + 1] = [name]
            added.append(row)
        self._reserve(len(self.names))
        self._start_online(np.array(added, np.int32))

    def _reserve(self, rows: int, slots: int = 0) -> None:
        self._state.reserve(rows, slots)
        if more := len(self._state.counts) - len(self._switch_after):
            self._switch_after = np.append(self._switch_after, np.full(more, NO_SWITCH))

    def _start_online(self, rows: Rows) -> None:
        self._state.begin(rows)
        self._state.assign(rows, [self._compile(self.names[row]) for row in rows.tolist()])

    def _compile(self, series: str, model: Model | None = None) -> CompiledModel:
        policy = self.rules.policy(series) if series else Policy()  # a free row needs no window
        if model:
            return self._state.shared.compile(model, policy)
        if policy not in self._online:
            self._online[policy] = self._state.shared.compile(None, policy)
        return self._online[policy]

    def _versions(self) -> list[int | None]:
        sources = self._state.sources[: len(self.names)]
        return np.where(sources["trained"], sources["version"], None).tolist()  # type: ignore[call-overload]

    def _wait(self, row: int, compiled: CompiledModel) -> None:
        self._stop_waiting(row)
        self._waiting[row], self._switch_after[row] = compiled, compiled.after

    def _stop_waiting(self, row: int) -> None:
        if compiled := self._waiting.pop(row, None):
            self._switch_after[row] = NO_SWITCH
            self._state.shared.pool.release(*compiled.extent)

    def _process(self, rows: Rows, times: Times, values: Values, counters: Flags) -> Verdicts:
        """Judge points, changing a series' model just before its first point that the new model may judge."""
        if not self._waiting:
            return self._judge(rows, times, values, counters)
        due = np.flatnonzero((times > self._switch_after[rows]) & (times > self._state.timelines["last_time"][rows]))
        if not len(due):
            return self._judge(rows, times, values, counters)
        switching, first = np.unique(rows[due], return_index=True)
        switch_at = np.zeros(len(self.names), np.intp)
        switch_at[switching] = due[first]
        early = np.arange(len(rows)) < switch_at[rows]
        if not early.any():
            self._switch(switching)
            return self._judge(rows, times, values, counters)
        before = self._judge(rows[early], times[early], values[early], counters[early])
        self._switch(switching)
        after = self._judge(rows[~early], times[~early], values[~early], counters[~early])
        return Verdicts.join([before, after])[np.argsort(np.argsort(~early, kind="stable"))]

    def _switch(self, rows: Rows) -> None:
        """Take each waiting model, and bring its warm state up to date with the series' latest raw points."""
        state, known_until = self._state, self._switch_after[rows]
        state.assign(rows, [self._waiting.pop(row) for row in rows.tolist()])
        self._switch_after[rows] = NO_SWITCH

        windows, incidents = state.recents[rows], state.incidents[rows]
        numbers = windows["count"][:, None] - RECENT + np.arange(RECENT)
        times, values = (np.take_along_axis(windows[name], numbers % RECENT, 1) for name in ("times", "values"))
        news = (numbers >= 0) & (times > known_until[:, None])
        # Where the raw window does not reach back to the training range, the level may have moved in between.
        state.baseline_states["levels"]["settled"][rows[news[:, 0]]] = 0
        run_pipeline(state, rows.repeat(news.sum(axis=1)), times[news], values[news], np.zeros(news.sum(), bool))
        state.incidents[rows] = incidents

    def _judge(self, rows: Rows, times: Times, values: Values, counters: Flags) -> Verdicts:
        trace = run_pipeline(self._state, rows, times, values, counters)
        record_recent(self._state.recents, rows, times, values, trace.preprocessed)
        return trace.verdicts(self._state, rows, times)
