"""The relations in use. Their rounds become evidence, like the points of one more series in each group."""

from itertools import accumulate
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.points import Rows
from detectors.core.records import Record, Records, StoredArray, grown, new_records, raw, take
from detectors.groups.evidence import EVIDENCE, UNTRAINED
from detectors.groups.fleet import RELATION as RELATION_ROW
from detectors.groups.fleet import Fleet
from detectors.groups.model import MAX_INPUTS, Distance, Relation
from detectors.groups.relation.distances import check_numbers
from detectors.groups.relation.rounds import INPUT, MAX_MEMBERS, PROGRESS, RELATION, ROUND, judge_rounds
from detectors.groups.strength.signals import FAR_SCORE
from detectors.model import pack, unpack
from detectors.neural import require_torch
from detectors.state.parameter_pool import ParameterPool
from detectors.state.validation import NUMBER_BYTES

if TYPE_CHECKING:
    from detectors.neural.relations import RelationNetworks


class StoredRelation(msgspec.Struct, forbid_unknown_fields=True):
    relation: Relation
    progress: StoredArray
    recent: bytes  # the vectors that its networks have yet to read again


class Relations:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._pool = fleet, ParameterPool()
        self._table, self._inputs = new_records(RELATION, 0), new_records(INPUT, 0)
        self._numbers: dict[str, int] = {}  # by group
        self._in_use: dict[str, tuple[Relation, tuple[int, int]]] = {}  # with its extent in the pool
        self._networks: dict[int, RelationNetworks] = {}

    def stored(self) -> dict[str, StoredRelation]:
        """Of the groups that still have any of their inputs."""
        stored = {}
        for group, (relation, _) in self._in_use.items():
            number = self._numbers[group]
            if self._fleet.signals["presence"][
                self._fleet.rows(self._table["keys"][number, : len(relation.inputs)])
            ].any():
                recent = pack(self._networks[number].recent) if number in self._networks else b""
                progress = np.ascontiguousarray(self._table["progress"][number : number + 1])
                stored[group] = StoredRelation(relation, StoredArray.of(progress), recent)
        return stored

    def load(self, group: str, stored: StoredRelation) -> None:
        self.install(group, stored.relation)
        number = self._numbers[group]
        self._table["progress"][number] = stored.progress.load(PROGRESS, "rounds")[0]
        if number in self._networks:
            self._networks[number].recent = unpack(stored.recent).reshape(-1, len(stored.relation.inputs))

    def install(self, group: str, relation: Relation | None) -> None:
        """In place of the group's relation, if it has one."""
        self._remove(group)
        if relation is None:
            return
        *rows, own_row = self._fleet.admit([*relation.inputs, RELATION_ROW + group]).tolist()
        number = self._numbers.setdefault(group, len(self._numbers))
        self._table, self._inputs = grown(self._table, number + 1), grown(self._inputs, len(self._fleet.names))
        arrays = [relation.precision, *(member.numbers for member in relation.members)]
        extent = self._pool.store(b"".join(arrays))
        starts = list(accumulate((len(array) // NUMBER_BYTES for array in arrays), initial=extent[0]))
        raw(self._table)[number] = raw(new_records(RELATION))[0]
        row, keys = self._table[number], self._fleet.places["key"]
        row["key"], row["step"], row["width"] = keys[own_row], relation.step, len(rows)
        row["precision"], row["members"] = starts[0], len(relation.members)
        columns = {"keys": keys[rows], "centres": relation.centres, "units": relation.units, "bounds": starts[1:]}
        for name in "distance", "usual", "threshold":
            columns[name] = [getattr(member, name) for member in relation.members]
        for name, column in columns.items():
            row[name][: len(column)] = column
        self._inputs["relation"][[*rows, own_row]], self._inputs["slot"][rows] = number, np.arange(len(rows))
        self._in_use[group] = relation, extent
        if networks := _networks(relation):
            self._networks[number] = networks

    def judge(self, evidence: Records, rows: Rows) -> tuple[Records, Records]:
        """The rounds that this evidence ends, and the evidence that they give: the mean of their members' scores."""
        if not self._in_use:
            return np.zeros(0, ROUND), np.zeros(0, EVIDENCE)
        self._inputs = grown(self._inputs, len(self._fleet.names))
        rounds = np.zeros(np.count_nonzero(self._inputs["relation"][rows] >= 0) // 2 + len(self._in_use), ROUND)
        rounds = rounds[: judge_rounds(evidence, rows, self._inputs, self._table, self._pool.numbers, rounds)]
        numbers = rounds["relation"]
        for number in self._networks.keys() & set(numbers.tolist() if self._networks else ()):
            own = np.flatnonzero(numbers == number)
            for member, distances in self._networks[number].distances(rounds["vector"][own]).items():
                rounds["distances"][own, member] = distances
        usual, threshold, members = (self._table[name][numbers] for name in ("usual", "threshold", "members"))
        scores = np.divide(
            rounds["distances"] - usual, threshold - usual, np.zeros_like(usual), where=threshold > usual
        )
        given = np.zeros(len(rounds), EVIDENCE)
        given["key"], given["time"], given["usual_gap"] = self._table["key"][numbers], rounds["time"], UNTRAINED
        rounds["score"] = scores.sum(axis=1) / members
        if self._fleet.answers.lessons:
            self._excuse(rounds)
        given["value"] = rounds["score"]
        return rounds, given

    def note_blame(self, rounds: Records) -> None:
        """Of rounds that the pools have had."""
        rounds = take(rounds, rounds["score"] >= FAR_SCORE)
        self._table["progress"]["blame"][rounds["relation"]] = rounds["blame"]

    def blame(self, row: int) -> Record:
        return self._table["progress"]["blame"][self._inputs["relation"][row]]

    def _excuse(self, rounds: Records) -> None:
        """A break that is like one that was called false is none."""
        broken = np.flatnonzero(rounds["score"] >= FAR_SCORE)
        blame, times = rounds["blame"][broken], rounds["time"][broken]
        rows, deviations = self._fleet.rows(blame["key"]), blame["value"] - blame["expected"]
        rounds["score"][broken[self._fleet.answers.lessons.excuse_breaks(rows, times, deviations)]] = 0.0

    def _remove(self, group: str) -> None:
        if group in self._in_use:
            number, (relation, extent) = self._numbers[group], self._in_use.pop(group)
            rows = self._fleet.rows(self._table["keys"][number, : len(relation.inputs)])
            self._inputs["relation"][rows[self._inputs["relation"][rows] == number]] = -1
            self._pool.release(*extent)
            self._networks.pop(number, None)


def check_relation(relation: Relation) -> None:
    """Raise `OutvoteError` unless the compiled loop can safely read it."""
    width = len(relation.inputs)
    if not (1 < width == len({*relation.inputs}) == len(relation.centres) == len(relation.units) <= MAX_INPUTS):
        raise OutvoteError(f"its relation needs 2 to {MAX_INPUTS} inputs, each with a centre and a unit")
    if len(relation.precision) != width**2 * NUMBER_BYTES or not 0 < len(relation.members) <= MAX_MEMBERS:
        raise OutvoteError("its relation has the wrong size")
    if relation.step <= 0:
        raise OutvoteError("its relation has no step")
    for member in relation.members:
        if len(member.numbers) % NUMBER_BYTES or not check_numbers(member.distance, unpack(member.numbers), width):
            raise OutvoteError(f"its member {member.name} has the wrong numbers")
    _networks(relation)


def _networks(relation: Relation) -> "RelationNetworks | None":
    if all(member.distance != Distance.NETWORK for member in relation.members):
        return None
    require_torch()
    from detectors.neural.relations import RelationNetworks

    members = enumerate(relation.members)
    stored = {number: (each.name, each.numbers) for number, each in members if each.distance == Distance.NETWORK}
    return RelationNetworks(len(relation.inputs), stored)
