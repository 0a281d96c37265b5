"""The correlator: the evidence of all series in, problem events out.

Its events depend on the evidence in time order and on nothing else: not on how whole seconds of it are cut into
batches, nor on the order of the series within a second.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress

import msgspec
import numpy as np

from detectors.core.durations import SECOND
from detectors.core.envelope import Envelope
from detectors.core.errors import OutvoteError
from detectors.core.names import Keys, is_family_model
from detectors.core.points import Flags, Rows
from detectors.core.records import Records, StoredArray, joined, take
from detectors.core.rules import Paging, Rules
from detectors.groups.fleet import Fleet
from detectors.groups.grouping import group_name
from detectors.groups.key_table import NO_ROW
from detectors.groups.model import GroupModel
from detectors.groups.relation.in_use import Relations, StoredRelation, check_relation
from detectors.groups.silence import retire, settle_silences
from detectors.groups.strength.pools import POOL
from detectors.groups.strength.series import SIGNALS
from detectors.groups.strength.weighing import FLEET, SETTINGS, weigh
from detectors.groups.warm_state import check_warm_state, inherit, warm_up
from detectors.problems.events import ProblemEvent
from detectors.problems.record import ProblemRecord
from detectors.problems.routing import Routing
from detectors.problems.tracker import StoredProblem, Tracker

CHUNK = 1 << 16  # points that go through the loops together, but for the rest of their last second


class _Snapshot(msgspec.Struct, forbid_unknown_fields=True):
    fleet: StoredArray
    names: list[str]
    named_groups: dict[str, str]
    signals: StoredArray
    pool_names: list[str]
    pools: StoredArray
    relations: dict[str, StoredRelation]
    waiting: list[GroupModel]
    problems: list[StoredProblem]
    heirlooms: dict[str, StoredArray] = {}


_SNAPSHOT = Envelope("checkpoint", b"OVco", _Snapshot)


class Correlator:
    def __init__(self, rules: Rules, paging: Paging) -> None:
        self.fleet = Fleet(rules)
        self.relations = Relations(self.fleet)
        self._tracker = Tracker(self.fleet, self.relations, Routing(self.fleet, paging.route_by))
        self._settings = np.array([(paging.false_page_every, paging.silent_after, paging.series_expiry)], SETTINGS)
        self._waiting: dict[str, GroupModel] = {}

    @property
    def open_problems(self) -> list[ProblemEvent]:
        """The latest event of each."""
        return [problem.told for problem in self._tracker.problems.values() if problem.told]

    def changed_records(self) -> Iterator[ProblemRecord]:
        """Of the problems that have changed since the last call."""
        return self._tracker.changed_records()

    def install(self, model: GroupModel, in_sample: bool = False) -> None:
        """Use a model from the first second after its training range or, `in_sample`, at once.

        Raises `OutvoteError` for a model that cannot be used, and then changes nothing.
        """
        try:
            check_warm_state(model)
            if model.relation:
                check_relation(model.relation)
        except OutvoteError as error:
            raise OutvoteError(f"the model of the group {model.name} cannot be used: {error}") from None
        self._waiting[model.name] = msgspec.structs.replace(model, end=-(2**60)) if in_sample else model

    def uninstall(self, group: str) -> None:
        self._waiting.pop(group, None)
        self.relations.install(group, None)
        self.fleet.heirlooms.pop(group, None)
        if name := group_name(group):
            self.fleet.name_group(name, ())

    def retire(self, keys: Keys) -> None:
        """Wait for these series no more, until they send again."""
        rows = self.fleet.rows(keys)
        retire(self.fleet, rows[rows != NO_ROW])

    def process(self, evidence: Records) -> list[ProblemEvent]:
        """Take in whole seconds of evidence, in time order. It counts only if `fleet` has admitted its series."""
        events: list[ProblemEvent] = []
        seconds, start = evidence["time"] // SECOND, 0
        while start < len(evidence):
            time = int(evidence["time"][start])
            last_second = min(int(seconds[min(start + CHUNK, len(seconds)) - 1]), self._switch(time))
            if dismissed := self.fleet.answers.dismissed:
                events += self._tracker.dismiss(time)
                last_second = min([last_second, *(each for each in dismissed.values() if each >= time // SECOND)])
            end = int(np.searchsorted(seconds, last_second, side="right"))
            events += self._weigh(evidence[start:end])
            start = end
        return events

    def snapshot(self, kept: Flags) -> bytes:
        """Of the `kept` rows of the fleet."""
        fleet = self.fleet
        used = np.zeros(len(fleet.pools), bool)
        used[fleet.places["group"][kept]] = used[fleet.places["cohort"][kept]] = True
        return _SNAPSHOT.encode(
            _Snapshot(
                fleet=StoredArray.of(fleet.state),
                names=list(compress(fleet.names, kept.tolist())),
                named_groups=fleet.named_groups,
                signals=StoredArray.of(take(fleet.signals, kept)),
                pool_names=list(compress(fleet.pool_numbers, used.tolist())),
                pools=StoredArray.of(take(fleet.pools, used)),
                relations=self.relations.stored(),
                waiting=list(self._waiting.values()),
                problems=self._tracker.stored(),
                heirlooms=fleet.heirlooms,
            )
        )

    def restore(self, data: bytes, is_watched: Callable[[str], bool] = bool) -> Rows:
        """Open a snapshot in a new correlator. Series go to the pools that today's rules give them.

        Return the rows that its series have now.
        """
        stored, fleet = _SNAPSHOT.decode(data), self.fleet
        try:
            fleet.state[:], fleet.named_groups = stored.fleet.load(FLEET, "fleet"), stored.named_groups
            rows, numbers = fleet.admit(stored.names), fleet.pool_of(stored.pool_names)
            fleet.signals[rows], fleet.pools[numbers] = (
                stored.signals.load(SIGNALS, "series"),
                stored.pools.load(POOL, "pools"),
            )
            fleet.recount()
            for group, relation in stored.relations.items():
                check_relation(relation.relation)
                self.relations.load(group, relation)
            self._tracker.load(stored.problems)
        except (OutvoteError, ValueError) as error:
            raise _SNAPSHOT.corrupt(error) from None
        self._waiting, fleet.heirlooms = {model.name: model for model in stored.waiting}, stored.heirlooms
        retire(fleet, rows[~np.fromiter(map(is_watched, stored.names), bool) & ~fleet.places["is_relation"][rows]])
        return rows

    def _switch(self, time: int) -> int:
        """Take up the models that are due at `time`. Return the last second before the next ones are."""
        due = sorted(name for name, model in self._waiting.items() if model.end // SECOND < time // SECOND)
        if due:
            self.fleet.admit([each for name in due if not is_family_model(name) for each in self._waiting[name].series])
        for name in due:
            model = self._waiting.pop(name)
            if group := group_name(name):
                self.fleet.name_group(group, model.series)
            warm_up(self.fleet, model, time)
            self.relations.install(name, model.relation)
        return min((model.end // SECOND for model in self._waiting.values()), default=2**62)

    def _weigh(self, evidence: Records) -> Iterable[ProblemEvent]:
        fleet = self.fleet
        rows = fleet.rows(evidence["key"])
        if (rows == NO_ROW).any():
            evidence, rows = take(evidence, rows != NO_ROW), rows[rows != NO_ROW]
        inherit(fleet, evidence, rows)
        rounds, of_relations = self.relations.judge(evidence, rows)
        if len(rounds):
            evidence, rows = joined([evidence, of_relations]), np.append(rows, fleet.rows(of_relations["key"]))
            order = np.argsort(evidence["time"], kind="stable")
            evidence, rows = take(evidence, order), rows[order]
        done = blamed = 0
        while (
            done := weigh(evidence, rows, done, fleet.places, fleet.signals, fleet.pools, fleet.state, self._settings)
        ) > 0:
            time, state = int(evidence["time"][done - 1]), fleet.state[0]
            reached = int(np.searchsorted(rounds["time"], time, side="right"))
            self.relations.note_blame(rounds[blamed:reached])
            blamed = reached
            if state["swept"] and (state["any_stopped"] or state["any_silent"]):
                settle_silences(fleet)
            yield from self._tracker.update(time)
        self.relations.note_blame(rounds[blamed:])
