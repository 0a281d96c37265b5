"""Why one point did or did not alert, and did or did not page."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import msgspec
import numpy as np

from detectors.answers.given import Answer, Feedback, Mute
from detectors.answers.lessons import taught_as
from detectors.answers.mutes import Mutes
from detectors.core.durations import DAY, HOUR, MINUTE, format_duration
from detectors.core.errors import NotFound
from detectors.core.events import rfc3339
from detectors.core.rules import Policy, Rules, glob
from detectors.core.timestamps import parse_iso
from detectors.problems.description import compared
from detectors.problems.events import ProblemEvent
from outvote.oncall.desk import Desk
from outvote.oncall.journal import Entries, Point
from outvote.oncall.problems import problems_with

REACHES = (2 * MINUTE, HOUR, 3 * DAY)  # on either side of a time, in which its nearest point is looked for
GAP_STEPS = 2


class Explanation(msgspec.Struct, frozen=True):
    series: str
    point: Point
    rules: list[str]  # the globs of those that match, in order
    policy: dict[str, Any]  # what they set
    alert: str  # why it did or did not
    page: str
    problem: ProblemEvent | None
    gap: str | None = None  # if the series was silent at the time asked for


def explain_stream(desk: Desk, series: str, time: int) -> Explanation:
    """What the workers made of the series' point that is nearest to this time."""
    for reach in REACHES:
        if entries := desk.journal([series], time - reach, time + reach):
            point = nearest(entries, time)
            problems = list(problems_with(desk, series, [parse_iso(point.timestamp), time]))
            return with_gap(explain(series, point, desk.rules, desk.answers.answers(), problems), entries, time)
    raise NotFound(
        f"the workers have judged no point of {series!r} near {rfc3339(time)}, or Kafka no longer has it. "
        "Give the series' whole name, or name a source of its points to replay"
    )


def nearest(entries: Entries, time: int) -> Point:
    return entries.point(int(np.abs(entries.evidence["time"] - time).argmin()))


def with_gap(explanation: Explanation, entries: Entries, time: int) -> Explanation:
    """Say so if the point is not that of the time asked for."""
    gap, steps = parse_iso(explanation.point.timestamp) - time, np.diff(entries.evidence["time"])
    if abs(gap) <= (GAP_STEPS * np.median(steps) if len(steps) else REACHES[0]):
        return explanation
    nearest = f"This is its nearest, {format_duration(abs(gap))} {'later' if gap > 0 else 'earlier'}"
    return msgspec.structs.replace(explanation, gap=f"The series has no point near {rfc3339(time)}. {nearest}.")


def explain(
    series: str, point: Point, rules: Rules, answers: Sequence[Answer], problems: Sequence[ProblemEvent]
) -> Explanation:
    """`problems` are those that the series had a part in at the time."""
    policy, (globs, settings) = rules.policy(series), rules_for(series, rules)
    problem = max(problems, key=lambda each: each.severity == "page", default=None)
    return Explanation(
        series=series,
        point=point,
        rules=globs,
        policy=settings,
        alert=_why_alert(series, point, policy, answers),
        page=_why_page(point, policy, problem),
        problem=problem,
    )


def rules_for(series: str, rules: Rules) -> tuple[list[str], dict[str, Any]]:
    """The globs of those that match, and what they set."""
    policy, defaults = asdict(rules.policy(series)), asdict(Policy())
    changed = {key.rstrip("_"): value for key, value in policy.items() if value != defaults[key]}
    return [rule.match for rule in rules.rules if glob(rule.match)(series)], changed


def _why_alert(series: str, point: Point, policy: Policy, answers: Sequence[Answer]) -> str:
    remarks, value = point.remarks, math.nan if point.value is None else point.value
    if "muted" in remarks:
        return f"No: it was muted{_by_mute(series, point, answers)}, so it was neither judged nor learned."
    if value > policy.above or value < policy.below:
        cause = f"it is {'above' if value > policy.above else 'below'} its rule's limit"
    elif point.expected is None:
        return "No: the series was warming up, or its counter had just started again."
    elif "insisted" in remarks:
        cause = f"it is like an episode that was missed{_by_feedback(series, 'missed', answers)}"
    else:
        usual = "the usual for a holiday" if "holiday" in remarks else "the usual"
        yes = sum(vote.yes for vote in point.members.values())
        cause = (
            f"it is {compared(value, point.expected, usual)}. With {yes} of {len(point.members)} members saying yes, "
            f"the vote scored it {point.score:.3g}, where an anomaly starts at 1"
        )
    if "alert" in remarks:
        return f"Yes: {cause}."
    if "anomaly" in remarks:
        return f"Not again, as its incident was open already: {cause}."
    if "excused" in remarks:
        return f"No: it is like an episode that was called false{_by_feedback(series, 'false', answers)}."
    if "overruled" in remarks:
        return f"No: the vote found it anomalous, but {_by_rule(point, policy)}."
    return f"No: {cause}." + " An earlier incident was still open." * ("in_incident" in remarks)


def _why_page(point: Point, policy: Policy, problem: ProblemEvent | None) -> str:
    if problem and problem.severity == "page":
        return f"Yes: it was part of the problem {problem.problem}: {problem.title}."
    if policy.severity == "notice":
        return "No: its rule has severity = notice."
    if problem:
        return f"No: it was part of the notice {problem.problem}, whose evidence did not suffice for a page."
    if "anomaly" in point.remarks:
        return "No: one series pages only when it is far off for long, and too little of its group was off with it."
    return "No: it was part of no problem."


def _by_rule(point: Point, policy: Policy) -> str:
    if point.value is not None and point.expected is not None:
        deviation = point.value - point.expected
        if abs(deviation) < max(policy.min_absolute, policy.min_relative * abs(point.expected)):
            return "it is nearer to the usual than its rule's min_absolute or min_relative"
        if policy.direction == ("down" if deviation > 0 else "up") or policy.for_ == Policy.for_:
            return f"its rule has direction = {policy.direction}"
    return f"it had not lasted for its rule's {policy.for_}"


def _by_mute(series: str, point: Point, answers: Sequence[Answer]) -> str:
    index, time = Mutes([series]), np.array([parse_iso(point.timestamp)])
    for mute in (each for each in answers if isinstance(each, Mute)):
        index.set([mute])
        if index.cover(np.zeros(1, np.int32), time)[0]:
            return f" by {mute.id or mute.match}" + (f" ({mute.reason})" if mute.reason else "")
    return ""


def _by_feedback(series: str, word: str, answers: Sequence[Answer]) -> str:
    given = (each for each in answers if isinstance(each, Feedback) and each.word == word and each.id)
    ids = [each.id for each in given if any(taught_as(mark.series) == taught_as(series) for mark in each.marks)]
    return f" (feedback {', '.join(ids[-3:])})" if ids else ""
