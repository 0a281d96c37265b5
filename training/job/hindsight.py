"""What is known of a history in hindsight: what was muted, what Outvote reported, and what people said of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from detectors.answers.given import Answer, Feedback, Mute
from detectors.answers.mutes import Mutes
from detectors.core.durations import DAY
from detectors.core.errors import OutvoteError
from detectors.core.points import FOREVER, Flags, Series, Times
from detectors.core.rules import Policy
from detectors.core.timestamps import parse_iso
from detectors.core.verdicts import NO_INCIDENT, Change, Reason
from detectors.model import Model
from training.analysis.outliers import HABIT_TOLERANCE
from training.replay import replay
from training.store.archive import Archive

LEAD_POINTS = 2  # before a report, in which the trouble may have begun
HABIT = 3  # days with a report at the same time of day, after which it is the series' way and must be learned
MOST_LEFT_OUT = 0.4  # of a history. If more was reported, it is the model that is wrong

Span = tuple[int, int]
"""Both ends belong to it."""


@dataclass(frozen=True)
class Spans:
    """Of one series."""

    reported: list[Span] = field(default_factory=list)
    normal: list[Span] = field(default_factory=list)  # it was called false, or became the new normal
    real: list[Span] = field(default_factory=list)  # or missed


class Hindsight:
    def __init__(self, answers: Sequence[Answer] = (), archive: Archive | None = None) -> None:
        self._mutes = [each for each in answers if isinstance(each, Mute)]
        self._spans: defaultdict[str, Spans] = defaultdict(Spans)
        for feedback in (each for each in answers if isinstance(each, Feedback)):
            for own in map(self._spans.__getitem__, {mark.series for mark in feedback.marks}):
                (own.normal if feedback.word == "false" else own.real).append(feedback.span)
        for series, span, reason in _reports(archive) if archive else ():
            (self._spans[series].normal if reason == "new_normal" else self._spans[series].reported).append(span)

    @property
    def has_labels(self) -> bool:
        return any(each.real for each in self._spans.values())

    def spans(self, series: str) -> Spans:
        return self._spans.get(series, Spans())

    def marker(self, names: list[str]) -> Callable[[Series], Series]:
        """Gives a series its muted points, and what was real or missed among its labels."""
        mutes, rows = Mutes(names), {name: row for row, name in enumerate(names)}
        mutes.set(self._mutes)

        def mark(series: Series) -> Series:
            if mutes:
                series = series.muting(mutes.cover(np.full(len(series), rows[series.name]), series.times))
            if real := self.spans(series.name).real:
                labels = _within(series.times, real)
                series = replace(series, labels=labels if series.labels is None else labels | series.labels)
            return series

        return mark


def without_reported(series: Series, spans: Spans, current: Model | None, policy: Policy) -> Series:
    """Mute what was reported, or would have been by the current model. Labelled points stay, for tuning to catch."""
    reported = sorted([*spans.reported, *(_reported_by(current, series, policy) if current else ())])
    reported = [
        each for each in reported if not any(each[0] <= end and start <= each[1] for start, end in spans.normal)
    ]
    if series.labels is not None:
        reported = [each for each in reported if not series.labels[_within(series.times, [each])].any()]
    starts = np.array([start for start, _ in reported], np.int64)
    rare = [each for each in reported if _days_with_one_like(each[0], starts) < HABIT]
    left_out = _within(series.times, rare, LEAD_POINTS)
    return series.muting(left_out) if 0 < np.count_nonzero(left_out) <= MOST_LEFT_OUT * len(series) else series


def _reports(archive: Archive) -> Iterable[tuple[str, Span, str | None]]:
    """Each incident, and each series of a page, with the reason for its end."""
    ids = [id for id, _ in archive.incidents.written()]
    for opening, ending in zip(archive.incidents.heads(ids), archive.incidents.bodies(ids), strict=True):
        if opening and opening.point.kind != "silent":
            span = parse_iso(opening.timestamp), parse_iso(ending.timestamp) if ending else FOREVER
            yield opening.point.series, span, ending.reason if ending else None
    pages = [each.problem for each in archive.latest_events() if each.severity == "page" and each.reason != "merged"]
    for record in filter(None, archive.problems.bodies(pages)):
        if record.latest.reason != "new_normal":  # that is said of its leading series only
            yield from ((each.worst.series, (each.since, each.until), None) for each in record.series)


def _reported_by(model: Model, series: Series, policy: Policy) -> list[Span]:
    try:
        verdicts = replay(series, model, policy, in_sample=True)
    except OutvoteError:  # workers refuse it too
        return []
    ends = np.flatnonzero((verdicts.change == Change.RESOLVED) & (verdicts.reason != Reason.NEW_NORMAL))
    spans = list(zip(verdicts.incident[ends].tolist(), verdicts.times[ends].tolist(), strict=True))
    still_open = len(series) and verdicts.incident[-1] != NO_INCIDENT and verdicts.change[-1] != Change.RESOLVED
    return [*spans, (int(verdicts.incident[-1]), FOREVER)] if still_open else spans


def _days_with_one_like(start: int, starts: Times) -> int:
    days = np.rint((starts - start) / DAY)
    return len(np.unique(days[np.abs(starts - start - days * DAY) < HABIT_TOLERANCE]))


def _within(times: Times, spans: Iterable[Span], lead: int = 0) -> Flags:
    within = np.zeros(len(times), bool)
    for start, end in spans:
        first, after = np.searchsorted(times, [start, end + 1])
        within[max(first - lead, 0) if after > first else after : after] = True
    return within
