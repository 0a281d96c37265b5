"""The tables of all series and pools."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from detectors.answers.in_force import InForce
from detectors.core.durations import parse_duration
from detectors.core.names import Keys, keys_of, split_name
from detectors.core.numbering import Numbering
from detectors.core.points import Flags, Rows
from detectors.core.records import Records, StoredArray, grown, joined, new_records, records_of
from detectors.core.rules import Policy, Rules
from detectors.groups.grouping import METRIC, group_labels, pool_names
from detectors.groups.key_table import NO_ROW, KeyTable
from detectors.groups.strength.pools import POOL
from detectors.groups.strength.presence import Presence
from detectors.groups.strength.series import PARTS, SIGNALS, WATCH
from detectors.groups.strength.weighing import FLEET, PLACE

MAX_TRAITS = 32  # of one series; further labels give no reason to join problems
NO_TRAIT, ANY_SERIES = 0, 1
RELATION = "\0"
"""In front of a group's name, it names the row of the group's relation."""

Trait = tuple[str, str]
"""Something that series may have in common: a label and its value, which may be the metric's name."""


class Fleet:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.names: list[str] = []
        self.answers = InForce(self.names)
        self.named_groups: dict[str, str] = {}  # by series, the group that a model puts it in
        self.heirlooms: dict[str, StoredArray] = {}  # by family, what training learned of its lineage
        self.state = new_records(FLEET)
        self.pool_numbers: Numbering[str] = Numbering()
        self.trait_numbers: Numbering[Trait] = Numbering({("", ""): NO_TRAIT, ("", "*"): ANY_SERIES})
        self._places, self._signals, self._pools = (new_records(kind, 0) for kind in (PLACE, SIGNALS, POOL))
        self._traits = np.zeros((0, 2), np.int32)
        self._rows = KeyTable()
        self._watches: dict[Policy, Records] = {}

    @property
    def places(self) -> Records:
        return self._places[: len(self.names)]

    @property
    def signals(self) -> Records:
        return self._signals[: len(self.names)]

    @property
    def pools(self) -> Records:
        return self._pools[: len(self.pool_numbers)]

    @property
    def traits(self) -> NDArray[np.int32]:
        """A row of numbers for each series. The first is `ANY_SERIES`, and the second its cohort's."""
        return self._traits[: len(self.names)]

    @property
    def present(self) -> Flags:
        """Whether each series counts as one of the fleet now: it has been scored, and is sending or is waited for."""
        signals = self.signals
        presence, trained = signals["presence"], signals["usual_gap"] >= 0
        here = (presence == Presence.SENDING) | (
            trained & (presence > Presence.SENDING) & (presence < Presence.RETIRED)
        )
        return here & (signals["learned"]["points"] > 0) & ~self.places["is_relation"]

    def rows(self, keys: Keys) -> Rows:
        """`NO_ROW` for a series that has not been admitted."""
        return self._rows.rows(keys)

    def row(self, key: int) -> int:
        return int(self.rows(np.array([key], np.uint64))[0])

    def admit(self, names: Sequence[str]) -> Rows:
        """The row of each series. A new one changes nothing until its first evidence."""
        keys = keys_of(names)
        unknown = np.flatnonzero(self.rows(keys) == NO_ROW)
        if len(unknown):
            new_keys, first = np.unique(keys[unknown], return_index=True)
            self._add([names[index] for index in unknown[first].tolist()], new_keys)
        return self.rows(keys)

    def pool_of(self, names: Iterable[str]) -> Rows:
        numbers = np.array([self.pool_numbers[name] for name in names], np.int32)
        self._pools = grown(self._pools, len(self.pool_numbers))
        return numbers

    def policy(self, series: str) -> Policy:
        """A rule's grouping goes before a model's."""
        policy = self.rules.policy(series)
        if series in self.named_groups and not (policy.group or policy.group_by):
            return replace(policy, group=self.named_groups[series])
        return policy

    def name_group(self, group: str, series: Sequence[str]) -> None:
        """Make these the series of a group, as `--group` does in training."""
        before = {name for name, its_group in self.named_groups.items() if its_group == group}
        if changed := sorted(before ^ set(series)):
            self.named_groups = {name: each for name, each in self.named_groups.items() if each != group}
            self.named_groups |= dict.fromkeys(series, group)
            self._place(self.admit(changed), changed, keys_of(changed))
            self.recount()

    def recount(self) -> None:
        """Set what the pools know of their series from those series."""
        places, pools, parts = self.places, self.pools, self.signals["parts"]
        series, sums = ~places["is_relation"], np.zeros((len(pools), PARTS), np.int64)
        np.add.at(sums, places["group"], parts)
        np.add.at(sums, places["cohort"][series], parts[series])
        pools["sums"] = sums
        pools["level"][~sums.any(axis=1)] = 0

    def _add(self, names: list[str], keys: Keys) -> None:
        rows = self._rows.add(keys)
        self.names += names
        self.answers.rename(rows)
        self._places, self._signals = grown(self._places, len(self.names)), grown(self._signals, len(self.names))
        self._place(rows, names, keys)

    def _place(self, rows: Rows, names: Sequence[str], keys: Keys) -> None:
        groups, cohorts, traits, watches = zip(*map(self._describe, names), strict=True)
        relations = [name.startswith(RELATION) for name in names]
        added = records_of(PLACE, [keys, self.pool_of(groups), self.pool_of(cohorts), relations, joined(watches)])
        self._places[rows] = added
        self._pools["is_cohort"][added["cohort"][~added["is_relation"]]] = True
        lacking = len(self._places) - len(self._traits), max(max(map(len, traits)) - self._traits.shape[1], 0)
        if any(lacking):
            self._traits = np.pad(self._traits, [(0, more) for more in lacking])
        for row, numbers in zip(rows.tolist(), traits, strict=True):
            self._traits[row] = NO_TRAIT
            self._traits[row, : len(numbers)] = numbers

    def _describe(self, name: str) -> tuple[str, str, list[int], Records]:
        if name.startswith(RELATION):
            return name[1:], name[1:], [], self._watch(Policy(silent_after=0))
        (metric, labels), policy = split_name(name), self.policy(name)
        group = group_labels(labels, policy)
        traits = [(METRIC, metric if group else ""), *(group | labels).items()][: MAX_TRAITS - 1]
        numbers = [ANY_SERIES, *map(self.trait_numbers.__getitem__, traits)]
        return *pool_names(name, metric, group), numbers, self._watch(policy)

    def _watch(self, policy: Policy) -> Records:
        if policy not in self._watches:
            limits = policy.min_absolute, policy.min_relative, policy.above, policy.below, parse_duration(policy.for_)
            silent_after = -1 if policy.silent_after is None else policy.silent_after
            flags = (
                policy.direction != "down",
                policy.direction != "up",
                *(policy.severity == s for s in ("page", "notice")),
            )
            self._watches[policy] = np.array([(*limits, silent_after, *flags)], WATCH)
        return self._watches[policy]
