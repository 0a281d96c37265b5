"""Mutes and feedback by the steps of the test fleet."""

import numpy as np

from detectors.answers.given import Feedback, Mute
from detectors.core.names import keys_of
from detectors.core.points import Series
from detectors.core.rules import Policy
from detectors.core.timestamps import to_datetime
from detectors.groups.evidence import UNTRAINED, evidence_of
from detectors.problems.marks import mark_of_point, marks_of_evidence
from tests.support import fleet
from tests.support.groups import at
from training.replay import replay


def mute(match, first, steps, **more):
    return Mute(match, to_datetime(at(first)), f"{steps * fleet.STEP}ms", **more)


def one_series(steps, seed=2):
    times, values = fleet.wave(range(steps), 1, seed)
    return Series("cpu", times.ravel(), values.ravel())


def judged(series, *answers, policy=Policy()):  # noqa: B008
    return replay(series, fleet.model(series.name), policy, answers=answers)


def alerts(verdicts):
    return np.flatnonzero(verdicts.alert).tolist()


def word_on_steps(word, verdicts, first, last, given=None):
    marks = marks_of_evidence("cpu", evidence_of(verdicts[first : last + 1], keys_of(["cpu"]), UNTRAINED))
    start, end, since = (to_datetime(at(step)) for step in (first, last, given or last))
    return Feedback(word, start, end, tuple(marks), since=since)


def word_on_problem(word, record, given):
    marks = tuple(mark_of_point(each.worst, each.until - each.since) for each in record.series)
    start, end = min(each.since for each in record.series), min(max(each.until for each in record.series), at(given))
    return Feedback(
        word, to_datetime(start), to_datetime(end), marks, record.latest.problem, since=to_datetime(at(given))
    )
