"""What the endpoints share: FastAPI reads requests, and msgspec writes the answers and their schemas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from detectors.core.errors import OutvoteError
from detectors.core.points import FOREVER, NEVER
from outvote.console.state.deployment import Deployment
from outvote.selection import parse_time

PREFIX = "/api/v1"
MOST_ITEMS = 500  # of a page
TIME_HELP = "RFC 3339, an epoch, or how long ago, as in 2h."
LONGEST_TIME = 40  # characters
LONGEST_NAME = 65_536

Item = TypeVar("Item")
Shown = TypeVar("Shown")
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

router = APIRouter(prefix=PREFIX)
SCHEMAS: dict[str, Any] = {}
"""Of the answers, for the OpenAPI document's components."""


class Refusal(msgspec.Struct, frozen=True):
    """Why a request was not served."""

    error: str


class Page(msgspec.Struct, Generic[Item], frozen=True):
    """A part of a list. `next` is the offset of the following part, if there is one."""

    items: list[Item]
    total: int
    next: int | None


@dataclass
class Paging:
    offset: Annotated[int, Query(ge=0, le=10**9, description="Items to pass over.")] = 0
    limit: Annotated[int, Query(ge=1, le=MOST_ITEMS, description="The most items to give.")] = 50

    def of(self, items: Sequence[Item], show: Callable[[Sequence[Item]], list[Shown]] = list) -> Page[Shown]:  # type: ignore[assignment]
        end = self.offset + self.limit
        return Page(show(items[self.offset : end]), len(items), end if end < len(items) else None)


@dataclass
class TimeRange:
    since: Annotated[str | None, Query(max_length=LONGEST_TIME, description=TIME_HELP, examples=["24h"])] = None
    until: Annotated[str | None, Query(max_length=LONGEST_TIME, description=TIME_HELP, examples=["0s"])] = None

    def span(self) -> tuple[int, int]:
        start, end = time_of("since", self.since, NEVER), time_of("until", self.until, FOREVER)
        if end < start:
            raise OutvoteError("until must not be earlier than since")
        return start, end


def time_of(field: str, text: str | None, default: int, zone: str = "UTC") -> int:
    try:
        return default if text is None else parse_time(text, zone)
    except OutvoteError as error:
        raise OutvoteError(f"{field}: {error}") from None


async def _deployment(request: Request) -> Deployment:
    return request.app.state.deployment


Followed = Annotated[Deployment, Depends(_deployment)]
Paged = Annotated[Paging, Depends()]
Ranged = Annotated[TimeRange, Depends()]
Search = Annotated[
    str, Query(max_length=2000, description="Words that must all be found. `key=value` is a whole label.")
]
Sparklines = Annotated[
    bool, Query(description="Add up to 40 triples: a low and a high from 0 to 20, and 1 if anomalous.")
]
SeriesName = Annotated[str, Query(min_length=1, max_length=LONGEST_NAME, description="The series' whole name.")]


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def route(method: str, path: str, status: int = 200) -> Callable[[Endpoint], Endpoint]:
    """The endpoint's module is its tag, and its return annotation the schema of its answer."""

    def add(endpoint: Endpoint) -> Endpoint:
        @wraps(endpoint)
        def encoded(*arguments: Any, **named: Any) -> Response:
            return json_response(endpoint(*arguments, **named), status)

        router.add_api_route(
            path,
            encoded,
            methods=[method],
            status_code=status,
            operation_id=endpoint.__name__,
            tags=[endpoint.__module__.rpartition(".")[2]],
            response_model=None,
            responses={
                status: _described("Done.", get_type_hints(endpoint)["return"]),
                "4XX": _described("Refused. `error` names the cause.", Refusal),
                503: _described("Redis or Kafka is down. `error` says which.", Refusal),
            },
        )
        return endpoint

    return add


def _described(description: str, answer: type) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([answer], ref_template="#/components/schemas/{name}")
    SCHEMAS.update(components)
    return {"description": description, "content": {"application/json": {"schema": schema}}}
