"""The engine: columns of points in, columns of verdicts out.

A result depends on the series' own earlier points and on nothing else: not on how the points are cut into batches,
nor on the other series in them.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from detectors.answers.in_force import InForce
from detectors.core.errors import OutvoteError
from detectors.core.events import Event, events
from detectors.core.names import family_model_name
from detectors.core.points import Declarations, Flags, Rows, Times, Values
from detectors.core.records import raw
from detectors.core.rules import Policy, Rules
from detectors.core.verdicts import Overview, Phase, Verdicts
from detectors.model import Model
from detectors.pipeline import Batch, run_pipeline
from detectors.stages.calibration.tails import WARM_UP
from detectors.stages.preprocess.counters import fits_declared_type
from detectors.stages.preprocess.stage import RECENT, find_switches, record_recent
from detectors.state.compiled_model import CompiledModel
from detectors.state.snapshot import SNAPSHOT, Snapshot
from detectors.state.store import SeriesState
from detectors.upgrades import V1_ONLINE

CHUNK = 2560  # points that go through the stages together, so that what passes between them stays in cache
NO_SWITCH = np.iinfo(np.int64).max
Loader = Callable[[list[tuple[str, int]]], Iterable[Model | None]]
"""From series and versions to their models, with None for one that is gone."""
Refusal = Callable[[Model, OutvoteError], None]
"""Is told of a model that cannot be used."""


class Engine:
    def __init__(self, rules: Rules | None = None) -> None:
        self.rules = rules or Rules()
        self.names: list[str] = []
        self.answers = InForce(self.names)
        self.added = 0  # counts the series that have been given a row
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
        """Use a model from its series' first point after the training range or, `in_sample`, from any point.

        Raises `OutvoteError` for a model that cannot be used, and then changes nothing.
        """
        compiled, rows = self._compile(model.series, model), self.rows([model.series])
        self._wait(int(rows[0]), compiled)
        if in_sample:
            self._switch(rows)
            self._state.rewind(rows)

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

    def process(
        self,
        rows: Rows,
        times: Times,
        values: Values,
        declared: Declarations | None = None,
        received: Times | None = None,
        muted: Flags | None = None,
        explain: bool = False,
    ) -> Verdicts:
        """Score points in the order given, and learn from each afterwards. The columns are those of `Batch`.

        `explain` adds each member's score, the trend and the season.
        """
        batch = Batch.of(rows, times, values, declared, received, muted)
        if len(rows) <= CHUNK:
            return self._process(batch, explain)
        chunks = (batch.part(slice(start, start + CHUNK)) for start in range(0, len(rows), CHUNK))
        return Verdicts.join([self._process(chunk, explain) for chunk in chunks])

    def events(self, verdicts: Verdicts, every_point: bool = False) -> list[Event]:
        return events(verdicts, self.names, every_point)

    def usual_gaps(self, rows: Rows) -> Times:
        """Of each series' model, the longest pause between points that is no outage."""
        return self._state.sources["usual_gap"][rows]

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
            points=state.timelines["points"][:size].copy(),
            usual_gap=sources["usual_gap"].copy(),
            silent_after=sources["silent_after"].copy(),
            version=sources["version"].copy(),
            phase=np.where(sources["trained"], Phase.TRAINED, online).astype(np.uint8),
            opened=incidents["opened"].copy(),
            kind=incidents["kind"].copy(),
        )

    def versions(self) -> dict[str, list[int]]:
        """By the name that they are stored under, the versions that are in use or waiting."""
        in_use = zip(range(len(self.names)), self._versions(), self._state.sources["inherited"].tolist(), strict=False)
        waiting = ((row, each.version, each.inherited) for row, each in self._waiting.items())
        used: dict[str, list[int]] = {}
        for row, version, inherited in (*in_use, *waiting):
            if version is not None and version not in (own := used.setdefault(self._stored_as(row, inherited), [])):
                own.append(version)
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
                state=state.snapshot(size),
                heirs=np.flatnonzero(state.sources["inherited"][:size]).tolist(),
                waiting_heirs=[row for row, compiled in self._waiting.items() if compiled.inherited],
            )
        )

    @classmethod
    def restore(cls, data: bytes, rules: Rules | None, load: Loader, refuse: Refusal = lambda *_: None) -> "Engine":
        """Open a snapshot. A series starts again online if its model is unusable, or its rule has changed."""
        stored, engine = SNAPSHOT.decode(data), cls(rules)
        state, names = engine._state, stored.names
        engine.names += names
        engine.answers.rename(np.arange(len(names), dtype=np.int32))
        engine._rows = {name: row for row, name in enumerate(names) if name}
        engine._free = [row for row, name in enumerate(names) if not name]
        engine._reserve(len(names), stored.slots)

        def compiled(versions: Iterable[tuple[int, int | None]], warm: bool) -> Iterator[tuple[int, CompiledModel]]:
            heirs = set(stored.waiting_heirs if warm else stored.heirs)
            wanted = {row: (engine._stored_as(row, row in heirs), each) for row, each in versions if each is not None}
            for row, model in zip(wanted, load(list(wanted.values())), strict=True):
                if model:
                    model = model.inherited_by(names[row]) if row in heirs else model
                    try:
                        yield row, engine._compile(names[row], model if warm else replace(model, warm_state={}))
                    except OutvoteError as error:
                        refuse(model, error)

        in_use = dict(compiled(enumerate(stored.versions), warm=False))
        rows, members = np.arange(len(names), dtype=np.int32), [stored.ensembles[each] for each in stored.ensemble]
        state.begin(rows, names)
        state.assign(rows, [in_use.get(row) or engine._compile(names[row], had=members[row]) for row in rows.tolist()])
        try:
            state.load(stored.state, len(names), stored.slots)
        except OutvoteError as error:
            raise SNAPSHOT.corrupt(error) from None
        for row in engine._outdated_rows(stored):
            engine._wait(row, engine._compile(names[row]))
        for row, model in compiled(stored.waiting.items(), warm=True):
            engine._wait(row, model)
        return engine

    def _outdated_rows(self, stored: Snapshot) -> Iterator[int]:
        """The restored rows whose state is not that of the members and the type that they now have."""
        state, ensembles, versions = self._state, list(self._state.shared.ensembles), self._versions()
        columns = state.sources["ensemble"].tolist(), state.timelines[["type", "pinned"]].tolist()
        for row, (name, ensemble, (kind, pinned)) in enumerate(zip(self.names, *columns, strict=False)):
            if not name:
                continue
            same = (ensembles[ensemble], versions[row]) == (
                stored.ensembles[stored.ensemble[row]],
                stored.versions[row],
            )
            retyped = versions[row] is None and not fits_declared_type(kind, pinned, self.rules.policy(name).type)
            if not same or retyped or stored.waiting.get(row, 0) is None:
                yield row

    def _add(self, names: Iterable[str]) -> None:
        added = []
        for name in names:
            row = self._rows[name] = self._free.pop() if self._free else len(self.names)
            self.names[row : row + 1] = [name]
            added.append(row)
        self.added += len(added)
        self._reserve(len(self.names))
        self._start_online(np.array(added, np.int32))

    def _reserve(self, rows: int, slots: int = 0) -> None:
        self._state.reserve(rows, slots)
        if more := len(self._state.counts) - len(self._switch_after):
            self._switch_after = np.append(self._switch_after, np.full(more, NO_SWITCH))

    def _start_online(self, rows: Rows) -> None:
        names = [self.names[row] for row in rows.tolist()]
        self.answers.rename(rows)
        self._state.begin(rows, names)
        self._state.assign(rows, [self._compile(name) for name in names])

    def _compile(self, series: str, model: Model | None = None, had: tuple[str, ...] = ()) -> CompiledModel:
        policy = self.rules.policy(series) if series else Policy()  # a free row needs no window
        if model:
            return self._state.shared.compile(model, policy)
        if had == V1_ONLINE and policy.members == Policy().members:
            policy = dataclasses.replace(policy, members=had)
        if policy not in self._online:
            self._online[policy] = self._state.shared.compile(None, policy)
        return self._online[policy]

    def _stored_as(self, row: int, inherited: bool) -> str:
        return (inherited and family_model_name(self.names[row])) or self.names[row]

    def _versions(self) -> list[int | None]:
        sources = self._state.sources[: len(self.names)]
        return np.where(sources["trained"], sources["version"], None).tolist()  # type: ignore[call-overload]

    def _wait(self, row: int, compiled: CompiledModel) -> None:
        self._stop_waiting(row)
        self._state.reserve(0, compiled.slots)  # now, so that all of a batch's member scores have one width
        self._waiting[row], self._switch_after[row] = compiled, compiled.after

    def _stop_waiting(self, row: int) -> None:
        if compiled := self._waiting.pop(row, None):
            self._switch_after[row] = NO_SWITCH
            self._state.shared.pool.release(*compiled.extent)

    def _process(self, batch: Batch, explain: bool) -> Verdicts:
        """Score points, changing a series' model just before its first point that the new model may score."""
        rows = batch.rows
        if not self._waiting or not np.any(batch.times > self._switch_after[rows]):
            return self._score(batch, explain)
        timelines, switch_at = self._state.timelines, np.full(len(self.names), -1)
        timelines = raw(timelines).copy().view(timelines.dtype)
        find_switches(timelines, self._switch_after, rows, batch.times, batch.values, batch.received, switch_at)
        switching, early = np.flatnonzero(switch_at >= 0).astype(np.int32), np.arange(len(rows)) < switch_at[rows]
        if not len(switching):
            return self._score(batch, explain)
        if not early.any():
            self._switch(switching)
            return self._score(batch, explain)
        before = self._score(batch.part(early), explain)
        self._switch(switching)
        after = self._score(batch.part(~early), explain)
        return Verdicts.join([before, after])[np.argsort(np.argsort(~early, kind="stable"))]

    def _switch(self, rows: Rows) -> None:
        """Take each waiting model, and bring its warm state up to date with the series' latest raw points."""
        state, known_until = self._state, self._switch_after[rows]
        declared = state.timelines["declared"][rows]
        state.assign(rows, [self._waiting.pop(row) for row in rows.tolist()])
        self._switch_after[rows] = NO_SWITCH

        recents, incidents = state.recents[rows], state.incidents[rows]
        numbers = recents["count"][:, None] - RECENT + np.arange(RECENT)
        times, values = (np.take_along_axis(recents[name], numbers % RECENT, 1) for name in ("times", "values"))
        unseen = (numbers >= 0) & (times > known_until[:, None])
        # Where the recent points do not reach back to the training range, the level may have moved in between.
        state.baseline_states["levels"]["settled"][rows[unseen[:, 0]]] = 0
        replayed = unseen.sum(axis=1)
        run_pipeline(state, Batch.of(rows.repeat(replayed), times[unseen], values[unseen], declared.repeat(replayed)))
        state.incidents[rows] = incidents

    def _score(self, batch: Batch, explain: bool) -> Verdicts:
        if self.answers.mutes:
            batch = batch._replace(muted=batch.muted | self.answers.mutes.cover(batch.rows, batch.times))
        trace = run_pipeline(self._state, batch, self.answers.lessons)
        record_recent(self._state.recents, batch.rows, batch.times, batch.values, trace.preprocessed)
        return trace.verdicts(self._state, batch.rows, batch.times, explain)
