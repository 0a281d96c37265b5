"""Mutes and feedback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import msgspec
from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field

from detectors.answers.given import Answer, Feedback, Mute, Weekday, Word
from detectors.core.calendars import check_zone
from detectors.core.errors import OutvoteError
from detectors.core.names import canonical_name
from detectors.core.timestamps import to_datetime
from outvote.console.api.routing import LONGEST_NAME, LONGEST_TIME, TIME_HELP, Followed, Page, Paged, route, time_of
from outvote.console.state.deployment import Deployment
from outvote.oncall import answering
from outvote.oncall.desk import Desk
from outvote.output.answers import describe_effect, mute_schedule, mute_state
from stream_app.clock import now
from training.store.answers import MOST_TEXT

AnswerId = Annotated[str, Path(max_length=100)]
Short = Annotated[str, Field(max_length=LONGEST_TIME)]


class NewMute(BaseModel):
    model_config = ConfigDict(extra="forbid")

    match: str = Field(max_length=MOST_TEXT, description="A glob of the series.", examples=['*host="web1"*'])
    length: Short = Field(description="How long it lasts.", examples=["2h"])
    start: Short | None = Field(None, description=f"{TIME_HELP} By default, now.")
    reason: str = Field("", max_length=MOST_TEXT, description="Why, for whoever finds it later.")
    every: Short | None = Field(None, description="Repeat it, as in 1d or 1w.")
    on: list[Weekday] = Field([], max_length=7, description="Repeat it only on these days.")
    timezone: Short = Field("UTC", description="Of the recurrence, and of times that have no offset.")
    end: Short | None = Field(None, description="When a recurring mute stops.")


class NewFeedback(BaseModel):
    """Give either `about`, or `series` and `start`."""

    model_config = ConfigDict(extra="forbid")

    word: Word = Field(description="What it was.")
    about: str | None = Field(None, max_length=100, description="The id of a problem or an incident.")
    series: list[Annotated[str, Field(max_length=LONGEST_NAME)]] = Field(
        [], max_length=answering.MOST_NAMED, description="Whole names."
    )
    start: Short | None = Field(None, description=TIME_HELP)
    end: Short | None = Field(None, description=f"{TIME_HELP} By default, now.")
    note: str = Field("", max_length=MOST_TEXT, description="For whoever finds it later.")


class ListedMute(msgspec.Struct, frozen=True):
    """`state` is `active`, `coming`, `recurring` or `ended`."""

    mute: Mute
    state: str
    schedule: str


class ListedFeedback(msgspec.Struct, frozen=True):
    """`effect` says what it changes. `feedback` has at most ten of its marks."""

    feedback: Feedback
    effect: str
    of_problem: bool  # and not of an incident or a range


@route("GET", "/mutes")
def list_mutes(deployment: Followed, paging: Paged) -> Page[ListedMute]:
    """The latest first, and those that have ended last."""
    mutes = [each for each in _latest_first(deployment) if isinstance(each, Mute)]
    return paging.of(sorted(mutes, key=lambda each: each.span[1] <= now()), lambda part: list(map(_mute, part)))


@route("POST", "/mutes", 201)
def add_mute(deployment: Followed, body: NewMute) -> ListedMute:
    """Mute the series that match, by their points' own times."""
    check_zone(body.timezone)
    start = to_datetime(time_of("start", body.start, now() // 1000 * 1000, body.timezone))
    end = None if body.end is None else to_datetime(time_of("end", body.end, 0, body.timezone))
    if end and end <= start:
        raise OutvoteError("end must be after the mute's start")
    mute = Mute(body.match, start, body.length, body.every, tuple(body.on), body.timezone, end, body.reason)
    with _desk(deployment) as desk:
        return _mute(desk.answers.add(mute))


@route("POST", "/mutes/{id}/end")
def end_mute(deployment: Followed, id: AnswerId) -> ListedMute:
    """End a mute now. What it has muted so far stays out of training."""
    with _desk(deployment) as desk:
        return _mute(answering.end_mute(desk, id))


@route("DELETE", "/mutes/{id}")
def delete_mute(deployment: Followed, id: AnswerId) -> ListedMute:
    """Forget a mute, so that training learns its past."""
    with _desk(deployment) as desk:
        return _mute(desk.answers.delete(id, Mute))


@route("GET", "/feedback")
def list_feedback(deployment: Followed, paging: Paged) -> Page[ListedFeedback]:
    """The latest first."""
    given = [each for each in _latest_first(deployment) if isinstance(each, Feedback)]
    return paging.of(given, lambda part: [listed_feedback(deployment, each) for each in part])


@route("POST", "/feedback", 201)
def add_feedback(deployment: Followed, body: NewFeedback) -> ListedFeedback:
    """Say that a problem, an incident or a range of time was false, real or missed. It replaces an earlier word."""
    with _desk(deployment) as desk:
        if body.about is not None and not (body.series or body.start or body.end):
            return listed_feedback(deployment, answering.answer_report(desk, body.word, body.about, body.note))
        if body.about is not None or not (body.series and body.start):
            raise OutvoteError("give either about, or both series and start")
        names = [each if each in deployment.series else canonical_name(each, {}) for each in body.series]
        start, end = time_of("start", body.start, 0), time_of("end", body.end, now())
        return listed_feedback(deployment, answering.answer_range(desk, body.word, names, start, end, body.note))


@route("DELETE", "/feedback/{id}")
def delete_feedback(deployment: Followed, id: AnswerId) -> ListedFeedback:
    """Take an item of feedback back."""
    with _desk(deployment) as desk:
        return listed_feedback(deployment, desk.answers.delete(id, Feedback))


def listed_feedback(deployment: Deployment, feedback: Feedback) -> ListedFeedback:
    brief = msgspec.structs.replace(feedback, marks=feedback.marks[:10])
    return ListedFeedback(brief, describe_effect(feedback), bool(deployment.problems.get(feedback.about)))


def _latest_first(deployment: Deployment) -> list[Answer]:
    with deployment.stores() as stores:
        deployment.read_answers(stores.desk)
    return deployment.answers[::-1]


def _mute(mute: Mute) -> ListedMute:
    return ListedMute(mute, mute_state(mute), mute_schedule(mute))


@contextmanager
def _desk(deployment: Deployment) -> Iterator[Desk]:
    """Afterwards the console has read the change, so the next request sees it."""
    with deployment.stores() as stores:
        yield stores.desk
        deployment.read_answers(stores.desk)
