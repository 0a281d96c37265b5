"""What the engine says about each point, as columns."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Flags, Rows, Times, Values

NO_INCIDENT = np.iinfo(np.int64).min
MAX_MEMBERS = 32  # one bit of `votes` each


class Status(IntEnum):
    SCORED = 0
    WARMING = 1  # taken in, but there is too little past to judge it by
    MISSING = 2
    REPEATED = 3  # the series has a point for that step already
    LATE = 4
    FUTURE = 5  # so far ahead of the series that only a following point can confirm it
    MUTED = 6


class Change(IntEnum):
    NONE = 0
    OPENED = 1
    ESCALATED = 2
    RESOLVED = 3


class Kind(IntEnum):
    NONE = 0
    SPIKE = 1
    DIP = 2
    SHIFT = 3
    PATTERN = 4
    STUCK = 5
    SILENT = 6


class Reason(IntEnum):
    """Why an incident resolved."""

    NONE = 0
    RECOVERED = 1
    NEW_NORMAL = 2  # the series has not come back, and what it does now is taken as usual
    MUTED = 3  # or it was called false


class Remark(IntEnum):
    """What else there is to know of a verdict. Each is a bit."""

    ANOMALY = 1
    IN_INCIDENT = 2
    ALERT = 4  # it opened or escalated that incident
    OVERRULED = 8  # by a rule's filter or its `for`
    MUTED = 16
    EXCUSED = 32  # it is like an episode that was called false
    INSISTED = 64  # it is like one that was missed
    HOLIDAY = 128


class Phase(IntEnum):
    WARMING = 0
    ONLINE = 1
    TRAINED = 2


@dataclass(slots=True)
class Verdicts:
    """One entry per point. A point that was not scored has a score of 0 and NaN for its band."""

    rows: Rows
    times: Times
    status: NDArray[np.uint8]
    rewound: Flags  # the series' clock was ahead, and its time starts again at this point
    rate: Flags  # the next four are a counter's rate per second
    value: Values
    expected: Values
    lower: Values
    upper: Values
    score: Values
    anomaly: Flags
    change: NDArray[np.uint8]
    kind: NDArray[np.uint8]
    reason: NDArray[np.uint8]
    remarks: NDArray[np.uint8]
    incident: Times  # when the point's incident opened, or NO_INCIDENT
    trained: Flags
    version: NDArray[np.int32]
    votes: NDArray[np.uint32]  # a bit per slot of the ensemble
    ensemble: NDArray[np.int32]  # an index into `ensembles`
    ensembles: list[tuple[str, ...]]
    # Only if the engine was asked to explain:
    member_scores: Values | None = None  # a column per slot of the ensemble; 1 is the member's own threshold
    trend: Values | None = None  # with the level. This and `seasonal` add up to `expected`
    seasonal: Values | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Flags | NDArray[np.intp]) -> "Verdicts":
        return Verdicts(**{name: getattr(self, name)[part] for name in self._columns()}, ensembles=self.ensembles)

    @classmethod
    def join(cls, parts: Sequence["Verdicts"]) -> "Verdicts":
        """Successive results of one engine, end to end."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._columns()
        }
        return cls(**columns, ensembles=parts[-1].ensembles)

    @property
    def alert(self) -> Flags:
        return (self.change == Change.OPENED) | (self.change == Change.ESCALATED)

    @property
    def taken_in(self) -> Flags:
        """The points that have their place in their series."""
        return (self.status <= Status.WARMING) | (self.status == Status.MUTED)

    def unexplained(self) -> "Verdicts":
        return replace(self, member_scores=None, trend=None, seasonal=None)

    def vote_counts(self) -> dict[str, int]:
        """How often each member said yes."""
        codes, voter_sets = self._voter_sets()
        counts: Counter[str] = Counter()
        for members, count in zip(voter_sets, np.bincount(codes, minlength=1).tolist(), strict=True):
            counts.update(dict.fromkeys(members, count))
        return dict(counts)

    def voters(self) -> tuple[NDArray[np.intp], list[str]]:
        """For each point, an index into texts such as `iforest+lof`."""
        codes, voter_sets = self._voter_sets()
        return codes, ["+".join(members) for members in voter_sets]

    def votes_by_member(self) -> dict[str, Flags]:
        """Where each member said yes."""
        return self._by_member(lambda slot: (self.votes >> slot & 1).astype(bool))

    def scores_by_member(self) -> dict[str, Values]:
        """Each member's score, which is 0 where it was not in the ensemble."""
        scores = self.member_scores
        assert scores is not None, "the engine was not asked to explain"
        return self._by_member(lambda slot: scores[:, slot])

    def _by_member(self, of_slot: Callable[[int], NDArray[Any]]) -> dict[str, NDArray[Any]]:
        columns: dict[str, NDArray[Any]] = {}
        for ensemble in np.unique(self.ensemble).tolist():
            for slot, name in enumerate(self.ensembles[ensemble]):
                column = of_slot(slot)
                np.copyto(columns.setdefault(name, np.zeros_like(column)), column, where=self.ensemble == ensemble)
        return columns

    def _columns(self) -> tuple[str, ...]:
        return COLUMNS if self.trend is None else COLUMNS + _EXPLAINING

    def _voter_sets(self) -> tuple[NDArray[np.intp], list[tuple[str, ...]]]:
        """For each point, an index into the distinct sets of members that said yes. The first set is empty."""
        voted = np.flatnonzero(self.votes)
        keyed = self.ensemble[voted].astype(np.int64) << MAX_MEMBERS | self.votes[voted]
        keys, found = np.unique(keyed, return_inverse=True)
        voter_sets: dict[tuple[str, ...], int] = {(): 0}
        numbers = []
        for key in keys.tolist():
            members = tuple(name for slot, name in enumerate(self.ensembles[key >> MAX_MEMBERS]) if key >> slot & 1)
            numbers.append(voter_sets.setdefault(members, len(voter_sets)))
        codes = np.zeros(len(self), np.intp)
        codes[voted] = np.array(numbers, np.intp)[found]
        return codes, list(voter_sets)


_EXPLAINING = ("member_scores", "trend", "seasonal")
COLUMNS = tuple(field.name for field in fields(Verdicts) if field.name not in ("ensembles", *_EXPLAINING))


@dataclass(frozen=True)
class Overview:
    """Where each row of an engine stands."""

    live: Flags
    last_time: Times
    step: Values
    points: NDArray[np.int64]  # seen so far, its model's history included
    usual_gap: Times  # of its model
    silent_after: NDArray[np.int32]  # by its rule, or -1
    version: NDArray[np.int32]  # 0 with no model
    phase: NDArray[np.uint8]
    opened: Times  # when the open incident opened, or NO_INCIDENT
    kind: NDArray[np.uint8]

    @property
    def open(self) -> Flags:
        return self.opened != NO_INCIDENT
