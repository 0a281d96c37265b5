"""Giving feedback, and ending a mute."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from detectors.answers.given import Answer, Feedback, Mark, Mute, Word
from detectors.core.errors import NotFound, OutvoteError
from detectors.core.points import NEVER
from detectors.core.timestamps import parse_iso, to_datetime
from detectors.problems.marks import mark_of_point, marks_of_evidence
from outvote.oncall.desk import Desk
from outvote.oncall.problems import problem_record
from stream_app.clock import now

MOST_NAMED = 100  # series in feedback on a range of time


@dataclass(frozen=True)
class _Episode:
    start: int
    end: int
    marks: Sequence[Mark]
    title: str
    id: str = ""


def answer_report(desk: Desk, word: Word, id: str, note: str = "") -> Feedback:
    """On a problem or an incident, in place of any earlier word on it."""
    return _give(desk, word, _incident(desk, id) or _problem(desk, id), note)


def answer_range(desk: Desk, word: Word, series: Sequence[str], start: int, end: int, note: str = "") -> Feedback:
    """On what some series did from one time to another."""
    if not 0 < len(series) <= MOST_NAMED:
        raise OutvoteError(f"name from 1 to {MOST_NAMED} series")
    if end < start:
        raise OutvoteError("the range must not end before it starts")
    entries = desk.journal(series, start, end)
    for name, version in zip(series, desk.registry.current(series), strict=True):
        if not (version or entries.of_series(name)):
            raise NotFound(f"{name!r} has no model, and the workers have had no point of it in that range")
    marks = [
        mark for name in dict.fromkeys(series) for mark in marks_of_evidence(name, entries.of_series(name).evidence)
    ]
    title = series[0] + (f" and {len(series) - 1} more" if series[1:] else "")
    return _give(desk, word, _Episode(start, end, marks, title), note)


def end_mute(desk: Desk, id: str) -> Mute:
    """From now on. What it has muted so far stays out of training."""
    mute = desk.answers.get(id, Mute)
    return desk.answers.change(replace(mute, end=to_datetime(min(now(), mute.span[1]))))


def _give(desk: Desk, word: Word, episode: _Episode, note: str) -> Feedback:
    start, end, since = map(to_datetime, (episode.start, episode.end, max(_clock(desk), episode.start)))
    feedback = Feedback(word, start, end, tuple(episode.marks), episode.id, episode.title, note, since)

    def is_earlier_word(other: Answer) -> bool:
        return isinstance(other, Feedback) and other.about == episode.id != ""

    return desk.answers.add(feedback, is_earlier_word)


def _clock(desk: Desk) -> int:
    standing = desk.archive.standing()
    return standing.clock if standing else NEVER


def _problem(desk: Desk, id: str) -> _Episode:
    try:
        record = problem_record(desk, id)
    except NotFound:
        raise NotFound(f"no problem or incident has the id {id!r}: `outvote problems` lists the problems") from None
    if (latest := record.latest).merged_into:
        return _problem(desk, latest.merged_into)
    start = parse_iso(latest.started)
    marks = [mark_of_point(each.worst, each.until - each.since) for each in record.series]
    return _Episode(start, max([start, *(each.until for each in record.series)]), marks, latest.title, latest.problem)


def _incident(desk: Desk, id: str) -> _Episode | None:
    """Once Kafka has dropped its points, only the one that opened it is known."""
    if not (opening := next(desk.archive.incidents.heads([id]))):
        return None
    ending, point, start = next(desk.archive.incidents.bodies([id])), opening.point, parse_iso(opening.timestamp)
    end = parse_iso(ending.timestamp) if ending else max(start, _clock(desk))
    if point.kind == "silent":
        raise OutvoteError("give feedback on a silence by the id of its problem, which `outvote problems` lists")
    evidence = desk.journal([point.series], start, end).evidence
    marks = marks_of_evidence(point.series, evidence) if len(evidence) else [mark_of_point(point, 0)]
    return _Episode(start, end, marks, f"{point.kind} of {point.series}", id)
