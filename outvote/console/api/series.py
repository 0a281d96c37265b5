"""Series: the search, and one with its points, its models and its rule."""

from collections.abc import Sequence
from copy import copy
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from detectors.core.durations import HOUR, SECOND
from detectors.core.errors import NotFound
from detectors.core.events import rfc3339
from detectors.core.names import canonical_name, family_model_name, keys_of
from detectors.core.points import FOREVER, NEVER
from detectors.core.records import Record
from detectors.core.verdicts import Kind, Remark
from detectors.groups.evidence import UNTRAINED
from detectors.model import NOT_AWAITED
from outvote.console.api.charts import Chart, chart_of
from outvote.console.api.routing import (
    LONGEST_NAME,
    LONGEST_TIME,
    TIME_HELP,
    Followed,
    Page,
    Paged,
    Ranged,
    Search,
    SeriesName,
    Sparklines,
    route,
    time_of,
)
from outvote.console.state.deployment import Deployment
from outvote.console.state.journal import sparkline_of
from outvote.console.state.series import Order
from outvote.console.state.stops import Stop
from outvote.oncall.explanation import Explanation, explain_stream, rules_for
from outvote.oncall.problems import problem_record
from stream_app.clock import now
from training.report.thinning import Sparkline
from training.store.answers import MOST_TEXT
from training.store.registry import Registry

SPARKLINE_SPAN = 3 * HOUR


class Latest(msgspec.Struct, frozen=True):
    """A series' latest verdict. `state` is its open incident's kind, or `muted`, `warming` or `normal`.

    `inherited` is whether the model that judged it is its family's.
    """

    timestamp: str
    value: float | None
    expected: float | None
    score: float
    rate: bool
    trained: bool
    inherited: bool
    state: str


class Series(msgspec.Struct, frozen=True, omit_defaults=True):
    """`stopped` says why no point has come since `latest`: `silent`, `muted`, `retired` or `stale`."""

    series: str
    latest: Latest | None
    stopped: str | None
    sparkline: Sparkline | None = None


class Version(msgspec.Struct, frozen=True):
    """A kept model. `start` and `end` are those of its training range."""

    version: int
    current: bool
    published: str
    start: str
    end: str
    points: int
    periods: list[str]
    members: list[str]


class SeriesInFull(msgspec.Struct, frozen=True):
    """`model` is as in `outvote models show --json`, and may be the family's.

    `rules` are the globs that match, and `policy` is what they set.
    """

    series: str
    latest: Latest | None
    stopped: str | None
    model: dict[str, Any] | None
    versions: list[Version]
    rules: list[str]
    policy: dict[str, Any]


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    series: str = Field(
        min_length=1, max_length=LONGEST_NAME, description="The whole name of a series or of a family's model."
    )
    version: int | None = Field(None, ge=1, lt=2**31, description="A kept version. By default, the one before.")


@route("GET", "/series")
def search_series(
    deployment: Followed,
    paging: Paged,
    q: Search = "",
    match: Annotated[str | None, Query(max_length=MOST_TEXT, description="A glob, as a mute takes it.")] = None,
    order: Annotated[Order, Query(description="By `score`, the series in an incident come first.")] = "score",
    sparklines: Sparklines = False,
) -> Page[Series]:
    """The series that have a model or have been heard from."""

    def show(names: Sequence[str]) -> list[Series]:
        (latest, stopped), clock = _standings(deployment, names), deployment.problems.clock or now()
        if not sparklines:
            return list(map(Series, names, latest, stopped))
        recent = deployment.journal.read(names, clock - SPARKLINE_SPAN, FOREVER)
        return list(map(Series, names, latest, stopped, (sparkline_of(recent.of_series(name)) for name in names)))

    return paging.of(deployment.series.search(q, match, order), show)


@route("GET", "/series/details")
def get_series(deployment: Followed, series: SeriesName) -> SeriesInFull:
    """One series, with its model, the kept versions and its rules."""
    series = _known(deployment, series)
    with deployment.stores() as stores:
        registry = stores.desk.registry
        owner = next(filter(registry.versions, filter(None, (series, family_model_name(series)))), None)
        model, versions = (registry.get(owner).describe(), _versions(registry, owner)) if owner else (None, [])
    [latest], [stopped] = _standings(deployment, [series])
    return SeriesInFull(series, latest, stopped, model, versions, *rules_for(series, stores.desk.rules))


@route("GET", "/series/chart")
def get_series_chart(deployment: Followed, series: SeriesName, times: Ranged) -> Chart:
    """The points of a series that the console holds, with their bands, scores and votes."""
    series = _known(deployment, series)
    return chart_of(series, deployment.journal.read([series], *times.span()))


@route("GET", "/series/explanation")
def explain_point(
    deployment: Followed,
    series: SeriesName,
    at: Annotated[str | None, Query(max_length=LONGEST_TIME, description=f"{TIME_HELP} By default, now.")] = None,
    problem: Annotated[str | None, Query(max_length=100, description="Look among the points kept for it.")] = None,
) -> Explanation:
    """Why the point nearest to a time did or did not alert and page. An old one is read from Kafka."""
    time = time_of("at", at, now())
    with deployment.stores() as stores:
        if problem is None:
            return explain_stream(stores.desk, _known(deployment, series), time)
        kept, desk = stores.excerpts.read(problem_record(stores.desk, problem).latest), copy(stores.desk)
        desk.journal = lambda *_: kept.of_series(series)
        return explain_stream(desk, series, time)


@route("POST", "/series/rollback")
def roll_back(deployment: Followed, body: Rollback) -> list[Version]:
    """Go to another kept version of a series' model. Running workers follow."""
    with deployment.stores() as stores:
        stores.desk.registry.rollback(body.series, body.version)
        return _versions(stores.desk.registry, body.series)


def _known(deployment: Deployment, written: str) -> str:
    for series in written, canonical_name(written, {}):
        if series in deployment.series:
            return series
    raise NotFound(f"no series is named {written!r}: it has no model, and none of its points has come lately")


def _versions(registry: Registry, series: str) -> list[Version]:
    kept = registry.versions(series)
    numbers = sorted(kept, reverse=True)
    return [
        Version(
            number,
            number == kept[-1],
            rfc3339(each.published // SECOND * SECOND),
            rfc3339(each.start),
            rfc3339(each.end),
            each.points,
            list(each.periods),
            list(each.members),
        )
        for number, each in zip(numbers, registry.summaries((series, number) for number in numbers), strict=True)
        if each
    ]


def _standings(deployment: Deployment, names: Sequence[str]) -> tuple[list[Latest | None], list[str | None]]:
    verdicts, stops = deployment.series.latest(keys_of(names))
    return list(map(_latest, verdicts)), [Stop(each).name.lower() if each else None for each in stops]


def _latest(verdict: Record) -> Latest | None:
    if verdict["time"] == NEVER:
        return None
    value, expected = float(verdict["value"]), float(verdict["value"]) - float(verdict["residual"])
    if verdict["remarks"] & Remark.MUTED:
        state = "muted"
    elif verdict["remarks"] & Remark.IN_INCIDENT and verdict["kind"]:
        state = Kind(verdict["kind"]).name.lower()
    else:
        state = "warming" if np.isnan(expected) else "normal"
    timestamp, score, rate = rfc3339(int(verdict["time"])), float(verdict["score"]), bool(verdict["rate"])
    trained, inherited = bool(verdict["usual_gap"] != UNTRAINED), bool(verdict["usual_gap"] == NOT_AWAITED)
    return Latest(timestamp, value, expected, score, rate, trained, inherited, state)
