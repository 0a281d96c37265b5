"""The open problems: opening, growing, merging and resolving them, and the few events that tell of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
import numpy as np

from detectors.core.durations import SECOND
from detectors.core.events import digest, rfc3339
from detectors.core.points import FOREVER, Flags, Rows, rows_where
from detectors.core.records import Records, StoredArray, new_records, take
from detectors.core.verdicts import Kind
from detectors.groups.fleet import Fleet
from detectors.groups.key_table import NO_ROW
from detectors.groups.relation.in_use import Relations
from detectors.groups.silence import quiet
from detectors.groups.strength.pools import NOTICE, Level, calm_times
from detectors.groups.strength.presence import Presence
from detectors.groups.strength.signals import INVOLVED
from detectors.problems.clustering import cluster
from detectors.problems.description import describe
from detectors.problems.events import ProblemEvent, Reason
from detectors.problems.findings import FINDING, findings_of, worst_of
from detectors.problems.record import ProblemRecord, record_of
from detectors.problems.routing import Routing

NEAR_THE_TOP = 0.7  # share of the highest involvement in a troubled group, from which any series of it is involved
NOISE = 3  # spreads
GROWTH, LEAST_GROWTH = 3, 3  # an update tells of so many times the series, and so many more
STRONGER = 1.5
NO_KEYS = np.zeros(0, np.uint64)


class StoredProblem(msgspec.Struct, forbid_unknown_fields=True):
    number: int
    findings: StoredArray
    score: float
    events: list[ProblemEvent]


@dataclass
class Problem:
    number: int
    findings: Records = field(default_factory=lambda: new_records(FINDING, 0))
    score: float = 0.0  # the highest strength so far, against the bar
    events: list[ProblemEvent] = field(default_factory=list)

    @property
    def told(self) -> ProblemEvent | None:
        """Its latest event."""
        return self.events[-1] if self.events else None

    @property
    def has_paged(self) -> bool:
        return bool(self.told and self.told.severity == "page")


class Tracker:
    def __init__(self, fleet: Fleet, relations: Relations, routing: Routing) -> None:
        self._fleet, self._relations, self._routing = fleet, relations, routing
        self.problems: dict[int, Problem] = {}
        self._events: list[ProblemEvent] = []
        self._changed: dict[str, Problem] = {}
        self._time = 0

    def changed_records(self) -> Iterator[ProblemRecord]:
        """Of the problems that have changed since the last call."""
        changed, self._changed = self._changed, {}
        return (record_of(self._fleet, each.events, each.findings) for each in changed.values())

    def stored(self) -> list[StoredProblem]:
        return [
            StoredProblem(each.number, StoredArray.of(each.findings), each.score, each.events)
            for each in self.problems.values()
            if each.told
        ]

    def load(self, stored: list[StoredProblem]) -> None:
        """The findings on series that the fleet no longer has are dropped."""
        for each in stored:
            findings = each.findings.load(FINDING, "findings")
            known = self._fleet.rows(findings["key"]) != NO_ROW
            known &= (findings["against"] == 0) | (self._fleet.rows(findings["against"]) != NO_ROW)
            self.problems[each.number] = Problem(each.number, take(findings, known), each.score, each.events)

    def update(self, time: int) -> list[ProblemEvent]:
        """Follow the pools, as they stand after the points of `time`."""
        self._time, self._events = time, []
        fleet = self._fleet
        rows, clock = self._involved(), int(fleet.state["clock"][0])
        groups = fleet.places["group"][rows]
        if (fleet.pools["problem"][groups] == 0).any():
            self._gather(rows, groups, clock)
        fleet.pools["troubled"][groups] = clock
        if fleet.state["any_silent"][0]:
            fleet.pools["troubled"][self._dead_groups()] = clock
            self._prolong_silences(clock)
        numbers = fleet.pools["problem"][groups]
        for number in self._in_order(np.unique(numbers[numbers > 0]).tolist(), rows, numbers):
            self._follow(self.problems[number], rows[numbers == number], rows)
        self._resolve_the_calm(clock)
        fleet.state["any_problem"] = bool(self.problems)
        return self._events

    def dismiss(self, time: int) -> list[ProblemEvent]:
        """Before the points of `time`, resolve the problems that have been called false by then."""
        self._time, self._events, fleet = time, [], self._fleet
        for problem in sorted(self.problems.values(), key=_seniority):
            if fleet.answers.dismissed.get(problem.events[0].problem, FOREVER) < time // SECOND:
                groups = fleet.pools["problem"] == problem.number
                fleet.pools["problem"][groups], rows = 0, rows_where(groups[fleet.places["group"]])
                self._resolve(problem, "muted")
                quiet(fleet, rows)
        return self._events

    def _involved(self) -> Rows:
        """The series that have a part in the trouble of their group or their cohort."""
        fleet = self._fleet
        pools, places, signals = fleet.pools, fleet.places, fleet.signals
        troubled = pools["level"] >= np.where(pools["problem"] > 0, Level.STIRRING, Level.NOTICE)
        if not troubled.any():
            return np.zeros(0, np.int32)
        own = rows_where(troubled[places["group"]])
        groups, involvement = places["group"][own], signals["involvement"][own]
        least = np.zeros(len(pools), np.float32)
        np.maximum.at(least, groups, NEAR_THE_TOP * involvement)
        least = np.where(pools["level"] >= Level.NOTICE, np.minimum(least, INVOLVED), INVOLVED)
        alike = rows_where((troubled & pools["is_cohort"])[places["cohort"]])
        alike = alike[signals["lasting"][alike] >= INVOLVED]
        return np.union1d(own[(involvement >= least[groups]) & (involvement > 0)], alike)

    def _dead_groups(self) -> Rows:
        """Those that have sent nothing since series of theirs fell silent."""
        fleet = self._fleet
        silent = rows_where(fleet.signals["presence"] == Presence.SILENT)
        groups, due = (
            fleet.places["group"][silent],
            fleet.signals["time"][silent] + fleet.signals["learned"]["step"][silent],
        )
        return groups[fleet.pools["last_point"][groups] <= due]

    def _prolong_silences(self, clock: int) -> None:
        for problem in self.problems.values():
            silent = self._fleet.signals["presence"][self._fleet.rows(problem.findings["key"])] == Presence.SILENT
            problem.findings["until"][silent] = clock

    def _gather(self, rows: Rows, groups: Rows, clock: int) -> None:
        """Put the groups that have no problem yet into one, and merge the problems that turn out to be the same."""
        fleet, pools = self._fleet, self._fleet.pools
        recent = (pools["problem"] == 0) | (clock - pools["joined"] <= calm_times(pools))
        earlier = fleet.rows(np.concatenate([NO_KEYS, *(each.findings["key"] for each in self.problems.values())]))
        earlier = earlier[pools["problem"][fleet.places["group"][earlier]] > 0]
        for together in cluster(fleet, np.union1d(rows, earlier), recent):
            # An earlier problem takes in stragglers, but must not swallow what is new and wider.
            if np.count_nonzero(recent[together]) > np.count_nonzero(~recent[together]):
                together = together[recent[together]]
            numbers = pools["problem"][together]
            known = [self.problems[number] for number in np.unique(numbers[numbers > 0]).tolist()]
            if not known and self._standing(rows[np.isin(groups, together)], rows)[0] < Level.NOTICE:
                continue
            kept, *others = sorted(known, key=_seniority) or [self._new_problem()]
            for other in others:
                self._merge(other, kept)
            pools["problem"][together], pools["joined"][together[numbers == 0]] = kept.number, clock

    def _new_problem(self) -> Problem:
        number = next(number for number in range(1, len(self.problems) + 2) if number not in self.problems)
        self.problems[number] = Problem(number)
        return self.problems[number]

    def _merge(self, other: Problem, kept: Problem) -> None:
        pools = self._fleet.pools
        pools["problem"][pools["problem"] == other.number] = kept.number
        kept.findings, kept.score = worst_of(kept.findings, other.findings), max(kept.score, other.score)
        self._resolve(other, "merged", kept.told.problem if kept.told else None)

    def _in_order(self, wanted: list[int], rows: Rows, numbers: Rows) -> list[int]:
        """By their series, as the problems' own numbers depend on the order in which series were admitted."""
        keys = self._fleet.places["key"][rows]
        return sorted(wanted, key=lambda number: keys[numbers == number].min())

    def _standing(self, own: Rows, involved: Rows) -> tuple[int, float]:
        """The level and the strength of some of the involved series.

        A cohort's evidence counts for them only if they hold a good part of it.
        """
        fleet = self._fleet
        cohorts, lasting = fleet.places["cohort"], fleet.signals["lasting"]
        held, whole = (
            np.bincount(cohorts[rows], np.rint(100 * lasting[rows]), len(fleet.pools)) for rows in (own, involved)
        )
        counted = np.append(fleet.places["group"][own], np.flatnonzero((3 * held >= whole) & (held > 0)))
        return int(fleet.pools["level"][counted].max()), float(fleet.pools["strength"][counted].max())

    def _follow(self, problem: Problem, own: Rows, involved: Rows) -> None:
        level, strength = self._standing(own, involved)
        problem.findings = worst_of(problem.findings, findings_of(self._fleet, self._relations, own))
        least = 1.0 if level == Level.PAGE else NOTICE  # as a rule may decide the level
        problem.score = max(problem.score, least, strength / float(self._fleet.state["bar"]["level"][0]))
        told, paging = problem.told, level == Level.PAGE or problem.has_paged
        if not told or paging != problem.has_paged or self._has_grown(problem, told):
            self._tell(problem, self._event(problem, paging))
        self._changed[problem.events[0].problem] = problem

    def _tell(self, problem: Problem, event: ProblemEvent) -> None:
        problem.events = [*(msgspec.structs.replace(each, parts=[]) for each in problem.events), event]
        self._events.append(event)
        self._changed[event.problem] = problem

    def _has_grown(self, problem: Problem, told: ProblemEvent) -> bool:
        """Whether it has a new part, is far wider, has gone silent, or is far stronger and led by another series."""
        findings = problem.findings
        if self._routing.has_new_part(findings, told):
            return True
        if len(findings) >= max(GROWTH * told.series_count, told.series_count + LEAST_GROWTH):
            return True
        if 2 * np.count_nonzero(findings["kind"] == Kind.SILENT) > len(findings):
            return told.top[0].kind != "silent"
        lead = self._fleet.names[self._fleet.row(findings["key"][findings["weight"].argmax()])]
        return problem.score >= STRONGER * told.score and all(each.series != lead for each in told.top)

    def _resolve_the_calm(self, clock: int) -> None:
        """A group leaves its problem once it has been calm for a while, and the problem ends with its last group."""
        pools = self._fleet.pools
        held = np.flatnonzero(pools["problem"])
        calm = held[clock - pools["troubled"][held] > calm_times(take(pools, held))]
        pools["problem"][calm] = 0
        for problem in self.problems.values():  # one that is muted whole need not wait
            own = held[pools["problem"][held] == problem.number]
            muted = self._fleet.signals["muted"][self._fleet.rows(problem.findings["key"])]
            if muted.all() and (pools["troubled"][own] < clock).all():
                pools["problem"][own] = 0
        with_groups = set(pools["problem"][held].tolist())
        for problem in sorted(
            (each for each in self.problems.values() if each.number not in with_groups), key=_seniority
        ):
            rows = self._fleet.rows(problem.findings["key"])
            if 2 * np.count_nonzero(self._fleet.signals["presence"][rows] == Presence.SILENT) <= len(rows):
                self._resolve(problem, self._outcome(problem.findings, rows))

    def _outcome(self, findings: Records, rows: Rows) -> Reason:
        signals = take(self._fleet.signals, rows)
        if 2 * np.count_nonzero(signals["muted"]) >= len(rows) > 0:
            return "muted"
        gone = np.isin(signals["presence"], (Presence.ABSENT, Presence.RETIRED))
        if 2 * np.count_nonzero(gone) >= len(rows):
            return "retired"
        moved = _stayed_away(findings, signals)
        # Going back to where they were is then the end of the trouble, and no new one.
        self._fleet.signals["displaced"][rows[moved]] = self._time
        self._fleet.signals["former"][rows[moved]] = findings["expected"][moved]
        return "new_normal" if moved[findings["weight"].argmax()] else "recovered"

    def _event(self, problem: Problem, paging: bool) -> ProblemEvent:
        told, description = problem.told, describe(self._fleet, problem.findings)
        identity = told.problem if told else digest(f"problem {self._time} {description.top[0].series}")
        return ProblemEvent(
            id=digest(f"{identity} {self._time} {paging} {len(problem.findings)}"),
            problem=identity,
            event="updated" if told else "opened",
            severity="page" if paging else "notice",
            timestamp=rfc3339(self._time),
            started=told.started if told else rfc3339(int(problem.findings["since"].min())),
            title=description.title,
            labels=description.labels,
            score=round(problem.score, 2),
            series_count=len(problem.findings),
            group_count=description.group_count,
            top=description.top,
            parts=self._routing.parts(problem.findings, told),
        )

    def _resolve(self, problem: Problem, reason: Reason, merged_into: str | None = None) -> None:
        """The last event tells of the whole problem, at its worst."""
        del self.problems[problem.number]
        assert problem.told
        last = self._event(problem, problem.has_paged) if len(problem.findings) else problem.told
        ending = {"event": "resolved", "timestamp": rfc3339(self._time), "reason": reason, "merged_into": merged_into}
        self._tell(problem, msgspec.structs.replace(last, id=digest(f"{last.problem} resolved"), **ending))


def _seniority(problem: Problem) -> tuple[bool, str, str]:
    """One that has paged goes on in a merge, so that nobody is woken twice."""
    assert problem.told
    return not problem.has_paged, problem.told.started, problem.told.problem


def _stayed_away(findings: Records, signals: Records) -> Flags:
    """Whether each series is still nearer to its worst value than to what was expected then, by well over its noise."""
    distance = np.abs(signals["local_mean"] - findings["expected"])
    noise = np.maximum(NOISE * signals["learned"]["spread"], np.abs(signals["local_mean"] - findings["value"]))
    return (distance > noise) & (findings["kind"] <= Kind.STUCK)
