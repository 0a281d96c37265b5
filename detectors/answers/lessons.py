"""What feedback teaches: which later points are like an episode that was false, real or missed.

The episodes vote, so one word that was wrong is put right by the next.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from detectors.answers.given import Feedback, Mark, Shape
from detectors.core.durations import SECOND
from detectors.core.names import family_model_name
from detectors.core.points import NEVER, Flags, Rows, Times, Values
from detectors.core.records import Records, new_records, record, starting_at, take
from detectors.core.verdicts import Kind

FURTHER, LONGER = 1.4, 2.0  # times a false episode's size and length, beyond which another is clearly worse
SPARE_STEPS = 6  # added to that length
NEARLY = 0.8  # share of the size and score of a real or missed episode, from which another is as bad
ONSET = 0.5  # share of a false episode's size from which a point is like it, although it is no anomaly
PATIENCE = 1 / 3  # share of a missed episode's length, after which another is told

_POD_LABEL = re.compile(r'[{,._]pod([._]?name)?="')
HIGH, LOW, STUCK, SILENT, RELATION, _ = range(len(get_args(Shape)))
_LESSON = record(after="i8", end="i8", size="f8", score="f8", length="f8", shape="u1", false="?", missed="?")

Indices = NDArray[np.intp]
ADVICE = record(judged_until=starting_at(NEVER, "i8"), insisted="?")
"""For a point: the end of the latest false episode that it is like, and whether it is like one that was missed."""


class Lessons:
    def __init__(self, names: list[str]) -> None:
        """`names` is the owner's list, by row."""
        self._names = names
        self.set([])

    def __bool__(self) -> bool:
        return bool(len(self._table))

    def set(self, feedback: Sequence[Feedback]) -> None:
        by_series: dict[str, list[tuple[object, ...]]] = {}
        for each in feedback:
            widest: dict[tuple[str, str], Mark] = {}  # so that feedback on many pods has one vote
            for mark in sorted(each.marks, key=lambda mark: mark.size):
                widest[taught_as(mark.series), mark.shape] = mark
            for (name, _), mark in widest.items():
                lesson = each.after, each.span[1], *_measures(mark), each.word == "false", each.word == "missed"
                by_series.setdefault(name, []).append(lesson)
        self._metrics = {name.partition("{")[0] for name in by_series}
        self._table = np.array([lesson for own in by_series.values() for lesson in own], _LESSON)
        ends = np.cumsum([0, *map(len, by_series.values())]).tolist()
        self._ranges = dict(zip(by_series, pairwise(ends), strict=True))
        self._range_of = np.zeros((0, 2), np.intp)
        self.rename(np.arange(len(self._names) if by_series else 0, dtype=np.int32))

    def rename(self, rows: Rows) -> None:
        """These rows are new, or have other names now."""
        self._range_of = np.pad(self._range_of, [(0, len(self._names) - len(self._range_of)), (0, 0)])
        if len(rows):
            self._range_of[rows] = [self._range(self._names[row]) for row in rows.tolist()]

    def advise(self, rows: Rows, times: Times, preprocessed: Records, expected: Records, decisions: Records) -> Records:
        """For points that the vote has decided."""
        advice = new_records(ADVICE, len(rows))
        points, lessons = self._about(rows, times)
        if not len(points):
            return advice
        sample, point = take(preprocessed, points), take(decisions, points)
        deviation, stuck = sample["reported"] - point["expected"], point["kind"] == Kind.STUCK
        lasted = np.where(stuck, sample["still"], expected["run"][points] * sample["step"])
        with np.errstate(divide="ignore", invalid="ignore"):
            # A stuck series is like an episode in which it stood at the same value.
            size = np.where(stuck, sample["reported"] == lessons["size"], np.abs(deviation) / lessons["size"])
        alike = (lessons["shape"] == np.where(stuck, STUCK, np.where(deviation > 0, HIGH, LOW))) & (size > 0)
        # Nothing is brief that is about to become the new level, or it would never be told.
        brief = _is_brief(
            lessons,
            times[points],
            lasted,
            np.where(expected["shifting"][points], -np.inf, SPARE_STEPS * sample["step"]),
        )
        no_worse, as_bad = (
            alike & (size <= FURTHER) & brief & (point["anomaly"] | (size >= ONSET)),
            alike & (size >= NEARLY),
        )
        excused = _outvoted(len(rows), points, lessons, no_worse, as_bad)[points]
        judged = excused & no_worse & lessons["false"]
        np.maximum.at(advice["judged_until"], points[judged], lessons["end"][judged])

        missed = as_bad & lessons["missed"] & ~excused & (point["score"] >= NEARLY * np.minimum(lessons["score"], 1))
        advice["insisted"][points[missed & (lasted >= PATIENCE * lessons["length"] - sample["step"])]] = True
        return advice

    def excuse_silence(self, rows: Rows, last_times: Times, clock: int) -> Flags:
        """Whether each series' silence is like those that were called false."""
        points, lessons = self._about(rows, np.full(len(rows), clock))
        lasted, alike = clock - last_times[points], lessons["shape"] == SILENT
        no_worse, as_bad = _is_brief(lessons, clock, lasted), lasted >= NEARLY * lessons["length"]
        return _outvoted(len(rows), points, lessons, alike & no_worse, alike & as_bad)

    def excuse_breaks(self, rows: Rows, times: Times, deviations: Values) -> Flags:
        """Whether each series' distance from what its relation implies is like those that were called false."""
        points, lessons = self._about(rows, times)
        sizes, alike = np.abs(deviations[points]), lessons["shape"] == RELATION
        no_worse, as_bad = sizes <= FURTHER * lessons["size"], sizes >= NEARLY * lessons["size"]
        return _outvoted(len(rows), points, lessons, alike & no_worse, alike & as_bad)

    def _range(self, series: str) -> tuple[int, int]:
        return self._ranges.get(taught_as(series), (0, 0)) if series.partition("{")[0] in self._metrics else (0, 0)

    def _about(self, rows: Rows, times: Times) -> tuple[Indices, Records]:
        """Each point with each lesson of its series that is in force."""
        points, places = _pairs(*self._range_of[rows].T)
        in_force = times[points] > self._table["after"][places]
        return points[in_force], take(self._table, places[in_force])


def taught_as(series: str) -> str:
    """Pods are replaced by the very deploys that are called false, so feedback on one is for its whole family.

    >>> taught_as('cpu{pod="api-7",service="api"}'), taught_as('cpu{host="web1"}')
    ('cpu{service="api",sibling="*"}', 'cpu{host="web1"}')
    """
    return (_POD_LABEL.search(series) and family_model_name(series)) or series


def _pairs(first: Indices, end: Indices) -> tuple[Indices, Indices]:
    """Each point with each entry of its range.

    >>> [each.tolist() for each in _pairs(np.array([4, 0, 1]), np.array([6, 0, 2]))]
    [[0, 0, 2], [4, 5, 1]]
    """
    points = np.flatnonzero(end > first)
    counts = (end - first)[points]
    return points.repeat(counts), np.arange(counts.sum()) + (first[points] - counts.cumsum() + counts).repeat(counts)


def _measures(mark: Mark) -> tuple[float, float, float, int]:
    return mark.size, mark.score, mark.seconds * SECOND, get_args(Shape).index(mark.shape)


def _outvoted(count: int, points: Indices, lessons: Records, no_worse: Flags, as_bad: Flags) -> Flags:
    """Whether each point is no worse than more false episodes than it is as bad as real or missed ones."""
    return np.bincount(points, np.where(lessons["false"], no_worse, -1.0 * as_bad), count) > 0


def _is_brief(lessons: Records, times: Times | int, lasted: Values | Times, spare: Values | float = 0.0) -> Flags:
    """The episode that was called false may itself go on for as long as it likes."""
    return (lasted <= LONGER * lessons["length"] + spare) | (times - lasted <= lessons["end"])
