"""Problems: lists, the timeline, and one in full."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import msgspec
from fastapi import Path, Query

from detectors.answers.given import Feedback, Word
from detectors.core.points import FOREVER, NEVER
from detectors.problems.events import ProblemEvent, Severity, TopSeries
from detectors.problems.record import ProblemRecord
from outvote.console.api.answers import ListedFeedback, listed_feedback
from outvote.console.api.charts import Chart, chart_of
from outvote.console.api.routing import LONGEST_NAME, Followed, Page, Paged, Ranged, Search, Sparklines, route
from outvote.console.state.deployment import Deployment, Unavailable
from outvote.console.state.excerpts import top_names
from outvote.console.state.problems import Known, State, with_series
from outvote.oncall.problems import problem_record
from stream_app.clock import now
from training.report.thinning import Sparkline
from training.report.timeline import AffectedGroup, Lane, affected_groups, lanes_of

LOADING_SECONDS = 5  # that a request waits for a console that has just started
GRAINS = 200  # of the timeline, in each of which a lane has one problem of a length

ProblemId = Annotated[str, Path(max_length=100, description="A problem's id, or its first six or more characters.")]
OfSeverity = Annotated[Severity | None, Query(description="Only pages, or only notices.")]


class Problem(ProblemEvent, frozen=True, kw_only=True):
    """A problem's latest event, and the word that was given on it."""

    feedback: Word | None
    sparkline: Sparkline | None = None


class ProblemInFull(msgspec.Struct, frozen=True):
    """`course` is every event so far."""

    problem: Problem
    course: list[ProblemEvent]
    feedback: ListedFeedback | None


class AffectedSeries(msgspec.Struct, frozen=True):
    """`start` and `end` are in epoch milliseconds."""

    worst: TopSeries
    group: str
    start: int
    end: int


class Charts(msgspec.Struct, frozen=True):
    """While `pending`, earlier points are still being looked for in Kafka."""

    charts: list[Chart]
    pending: bool


class Timeline(msgspec.Struct, frozen=True):
    """Times are in epoch milliseconds."""

    start: int
    end: int
    lanes: list[Lane]


@route("GET", "/problems")
def list_problems(
    deployment: Followed,
    paging: Paged,
    times: Ranged,
    q: Search = "",
    state: Annotated[State | None, Query(description="Only the open ones, or only those that are over.")] = None,
    severity: OfSeverity = None,
    series: Annotated[
        str | None, Query(max_length=LONGEST_NAME, description="Only those that it had a part in.")
    ] = None,
    sparklines: Sparklines = False,
) -> Page[Problem]:
    """The problems that were open in a range of time: open before resolved, pages before notices, the latest first."""
    words = {id: each.word for id, each in _feedback(deployment).items()}

    def show(part: Sequence[Known]) -> list[Problem]:
        events, drawn = [each.event for each in part], {}
        if sparklines:
            with suppress(Unavailable), deployment.stores() as stores:
                drawn = stores.excerpts.sparklines(events)
        return [_problem(each, words.get(each.problem), drawn.get(each.problem)) for each in events]

    found = _found(deployment, q, *times.span(), state, severity)
    return paging.of(found if series is None else with_series(found, series), show)


@route("GET", "/timeline")
def timeline(deployment: Followed, times: Ranged, q: Search = "", severity: OfSeverity = None) -> Timeline:
    """The same problems by group and time. Open ones and pages have the first claim to the twelve lanes."""
    (start, end), clock = times.span(), deployment.problems.clock or now()
    found = _found(deployment, q, start, end, None, severity)
    end = clock if end == FOREVER else end
    start = min([end, *(each.start for each in found)]) if start == NEVER else min(start, end)
    lanes = lanes_of(((each.event, each.places) for each in found), clock, (end - start) // GRAINS + 1)
    return Timeline(start, end, lanes)


@route("GET", "/problems/{id}")
def get_problem(deployment: Followed, id: ProblemId) -> ProblemInFull:
    """One problem, with its course."""
    record = _record(deployment, id)
    latest, feedback = deployment.problems.as_it_stands(record.latest), _feedback(deployment).get(record.latest.problem)
    return ProblemInFull(
        _problem(latest, feedback.word if feedback else None),
        record.events,
        listed_feedback(deployment, feedback) if feedback else None,
    )


@route("GET", "/problems/{id}/groups")
def list_affected_groups(deployment: Followed, id: ProblemId, paging: Paged) -> Page[AffectedGroup]:
    """The groups of a problem's series, the worst first."""
    return paging.of(affected_groups(_record(deployment, id)))


@route("GET", "/problems/{id}/series")
def list_affected_series(deployment: Followed, id: ProblemId, paging: Paged) -> Page[AffectedSeries]:
    """Up to 2,000 of a problem's series, the worst first."""
    involved = _record(deployment, id).series
    return paging.of([AffectedSeries(each.worst, each.group, each.since, each.until) for each in involved])


@route("GET", "/problems/{id}/charts")
def get_problem_charts(deployment: Followed, id: ProblemId) -> Charts:
    """The points of a problem's top series, from 100 steps before its start to 30 after its end."""
    event = deployment.problems.as_it_stands(_record(deployment, id).latest)
    with deployment.stores() as stores:
        known = deployment.problems.get(event.problem)
        pending = known is not None and stores.excerpts.ask_for(replace(known, event=event))
        entries = stores.excerpts.read(event)
    return Charts([chart_of(name, own) for name in top_names(event) if (own := entries.of_series(name))], pending)


def _found(
    deployment: Deployment, query: str, start: int, end: int, state: State | None, severity: Severity | None
) -> list[Known]:
    """With Redis down, the problems as they were last read. An empty list would pass for good news."""
    if not deployment.problems.loaded.wait(0 if deployment.faults().get("redis") else LOADING_SECONDS):
        raise Unavailable(deployment.faults().get("redis", "The console is still reading the problems from Redis"))
    return deployment.problems.find(query, start, end, state, severity)


def _record(deployment: Deployment, id: str) -> ProblemRecord:
    with deployment.stores() as stores:
        return problem_record(stores.desk, id)


def _feedback(deployment: Deployment) -> dict[str, Feedback]:
    return {each.about: each for each in deployment.answers if isinstance(each, Feedback)}


def _problem(event: ProblemEvent, word: Word | None, sparkline: Sparkline | None = None) -> Problem:
    return Problem(**msgspec.structs.asdict(event), feedback=word, sparkline=sparkline)
