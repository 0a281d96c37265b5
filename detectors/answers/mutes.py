"""Which points are muted."""

from collections.abc import Callable, Sequence

import numpy as np

from detectors.answers.given import WEEKDAYS, Mute
from detectors.core.calendars import Clock, read_clock, weekday_of
from detectors.core.durations import parse_duration
from detectors.core.numbering import Numbering
from detectors.core.points import FOREVER, Flags, Rows, Times
from detectors.core.records import Records, record
from detectors.core.rules import glob
from detectors.jit import kernel

_MUTE = record(start="i8", end="i8", length="i8", every="i8", wall_start="i8", weekdays="i8", zone="i4", pattern="i4")


class Mutes:
    """A glob is tried on each name once, and only when a point first falls within one of its mutes."""

    def __init__(self, names: list[str]) -> None:
        """`names` is the owner's list, by row."""
        self._names, self._table = names, np.zeros(0, _MUTE)
        self._zones: Numbering[str] = Numbering()
        self._set_of: Rows
        self._due: tuple[bytes, int] | None  # what `_arrange` last worked for
        self._forget_patterns()

    def __bool__(self) -> bool:
        return bool(len(self._table))

    def set(self, mutes: Sequence[Mute]) -> None:
        if len(self._patterns) > 2 * len(mutes):
            self._forget_patterns()
        self._table, self._due = np.array(list(map(self._row, mutes)), _MUTE), None

    def rename(self, rows: Rows) -> None:
        """These rows are new, or have other names now."""
        self._set_of = np.pad(self._set_of, (0, len(self._names) - len(self._set_of)))
        for row in rows.tolist() if self._tests else ():
            name = self._names[row]
            matching = (number for number, (part, test) in self._tests.items() if part in name and test(name))
            self._set_of[row] = self._sets[frozenset(matching)]

    def cover(self, rows: Rows, times: Times) -> Flags:
        covered, ordered = np.zeros(len(rows), bool), np.sort(times)
        due = np.flatnonzero(ordered.searchsorted(self._table["start"]) < ordered.searchsorted(self._table["end"]))
        if not len(due):
            return covered
        self._arrange(due)
        walls = np.array([read_clock(Clock.WALL, times, zone) for zone in self._zones])
        _cover(self._table, self._bounds, self._mutes_of_sets, self._set_of[rows], np.array(times), walls, covered)
        return covered

    def _forget_patterns(self) -> None:
        self._patterns: Numbering[str] = Numbering()
        self._tests: dict[int, tuple[str, Callable[[str], object]]] = {}  # with a part that every match has
        self._sets: Numbering[frozenset[int]] = Numbering({frozenset(): 0})  # of patterns that match the same name
        self._set_of = np.zeros(len(self._names), np.int32)
        self._due = None

    def _row(self, mute: Mute) -> tuple[int, ...]:
        start, end = mute.span
        every = parse_duration(mute.every) if mute.every else FOREVER
        wall_start = int(read_clock(Clock.WALL, np.array([start]), mute.timezone)[0])
        weekdays = sum({1 << WEEKDAYS.index(day) for day in mute.on or WEEKDAYS})
        numbers = self._zones[mute.timezone], self._patterns[mute.match]
        return start, end, parse_duration(mute.length), every, wall_start, weekdays, *numbers

    def _arrange(self, due: np.ndarray) -> None:
        """List the mutes that are due by the sets of patterns, end to end."""
        if self._due == (due.tobytes(), len(self._sets)):
            return
        by_pattern: dict[int, list[int]] = {}
        for mute, pattern in zip(due.tolist(), self._table["pattern"][due].tolist(), strict=True):
            by_pattern.setdefault(pattern, []).append(mute)
        self._try([(number, text) for text, number in self._patterns.items() if number in by_pattern])
        lists = [[mute for pattern in each for mute in by_pattern.get(pattern, ())] for each in self._sets]
        self._bounds = np.cumsum([0, *map(len, lists)])
        self._mutes_of_sets = np.array([mute for each in lists for mute in each], np.intp)
        self._due = due.tobytes(), len(self._sets)

    def _try(self, patterns: list[tuple[int, str]]) -> None:
        for number, pattern in (each for each in patterns if each[0] not in self._tests):
            part, test = self._tests[number] = max(pattern.replace("?", "*").split("*"), key=len), glob(pattern)
            rows = [row for row, name in enumerate(self._names) if part in name and test(name)]
            before, places = np.unique(self._set_of[rows], return_inverse=True)
            known = list(self._sets)
            after = [self._sets[known[each] | {number}] for each in before.tolist()]
            self._set_of[rows] = np.array(after, np.int32)[places]


@kernel
def _cover(
    table: Records, bounds: Times, mutes_of_sets: Times, sets: Rows, times: Times, walls: Times, covered: Flags
) -> None:
    """`walls` has a row for each zone."""
    for i in range(len(times)):
        for place in range(bounds[sets[i]], bounds[sets[i] + 1]):
            mute = table[mutes_of_sets[place]]
            covered[i] = mute.start <= times[i] < mute.end
            if covered[i] and mute.every != FOREVER:
                into = (walls[mute.zone, i] - mute.wall_start) % mute.every
                covered[i] = into < mute.length and mute.weekdays >> weekday_of(walls[mute.zone, i] - into) & 1 > 0
            if covered[i]:
                break
