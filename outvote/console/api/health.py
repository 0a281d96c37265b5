"""How the deployment and the console stand."""

from collections import Counter

import msgspec

from detectors.core.durations import SECOND
from detectors.core.events import rfc3339
from outvote.console.api.routing import Followed, Page, Paged, route
from outvote.console.state.deployment import Unavailable
from outvote.console.state.topics import Reject
from stream_app.clock import now
from stream_app.runtime.health import BEAT_SECONDS, Heartbeat, SkippedSeries

LOST_AFTER = 4 * BEAT_SECONDS * SECOND


class Status(msgspec.Struct, frozen=True):
    """`faults` has a line for `redis`, `kafka`, `workers` or `console` while that fails.

    `revision` changes with any problem, mute or feedback. `clock` is the time of the latest point that was weighed.
    """

    name: str
    revision: str
    now: str
    clock: str | None
    faults: dict[str, str]
    open_pages: int
    open_notices: int
    series: int


class Worker(msgspec.Struct, frozen=True):
    """`state` is `ready`, `starting`, `stalled` or `lost`. `lag` is the messages that wait for each stage."""

    worker: str
    state: str
    started: str
    silent_seconds: float
    shards: int
    series: int
    points_per_second: float
    memory_bytes: int
    checkpoint_age_seconds: float
    lag: dict[str, int]


class Journal(msgspec.Struct, frozen=True):
    """The recent verdicts that the console holds. While `loading`, it is still reading earlier ones."""

    since: str | None
    bytes: int
    most_bytes: int
    loading: bool


class Health(msgspec.Struct, frozen=True):
    """The counts are sums over the workers that are running, each since its start."""

    workers: list[Worker]
    shards: int
    series: dict[str, int]
    incidents: dict[str, int]
    skipped: dict[str, int]
    rejected: dict[str, int]
    faults: dict[str, int]
    journal: Journal


@route("GET", "/status")
def get_status(deployment: Followed) -> Status:
    """What every screen shows. It asks no server, so it answers at once when one is down."""
    problems, faults = deployment.problems, deployment.faults()
    if problems.loaded.is_set() and "redis" not in faults and (fault := _workers_fault(deployment.workers)):
        faults["workers"] = fault
    severities = Counter(each.event.severity for each in problems.open)
    return Status(
        name=deployment.settings.name,
        revision=deployment.revision,
        now=rfc3339(now()),
        clock=None if problems.clock is None else rfc3339(problems.clock),
        faults=faults,
        open_pages=severities["page"],
        open_notices=severities["notice"],
        series=len(deployment.series),
    )


@route("GET", "/health")
def get_health(deployment: Followed) -> Health:
    """The workers as they last told Redis, which each does every five seconds."""
    with deployment.stores() as stores:
        workers = stores.health.read()
    running, journal = [heartbeat for heartbeat, age in workers if age < LOST_AFTER], deployment.journal

    def total(field: str) -> dict[str, int]:
        return dict(sum((Counter(getattr(each, field)) for each in running), Counter()).most_common())

    since = None if journal.since is None else rfc3339(journal.since)
    return Health(
        [_worker(*each) for each in workers],
        deployment.settings.shards,
        total("series"),
        total("incidents"),
        total("skipped"),
        total("rejected"),
        total("faults"),
        Journal(
            since,
            journal.size,
            journal.most_bytes,
            deployment.follower.is_following and not deployment.follower.has_past,
        ),
    )


@route("GET", "/health/skipped")
def list_skipped_series(deployment: Followed, paging: Paged) -> Page[SkippedSeries]:
    """Series with a point skipped in the last hour, up to 50 for each reason and worker. `last` is in milliseconds."""
    with deployment.stores() as stores:
        skipped = [each for heartbeat, _ in stores.health.read() for each in heartbeat.skipped_series]
    return paging.of(sorted(skipped, key=lambda each: (-each.points, each.series)))


@route("GET", "/health/rejects")
def list_rejects(deployment: Followed, paging: Paged) -> Page[Reject]:
    """The last 50 records of the rejects topic, the latest first."""
    if fault := deployment.faults().get("kafka"):
        raise Unavailable(fault)
    return paging.of(deployment.kafka.rejects)


def _state(heartbeat: Heartbeat, age: int) -> str:
    return (
        "lost" if age >= LOST_AFTER else "stalled" if heartbeat.stalled else "ready" if heartbeat.ready else "starting"
    )


def _workers_fault(workers: list[tuple[Heartbeat, int]]) -> str | None:
    """A worker that is lost leaves its shards to the others."""
    states = Counter(_state(*each) for each in workers)
    if states["lost"] == len(workers):
        return "No worker is running, so nothing is being watched. Start one with `outvote serve`"
    return f"{states['stalled']} of {len(workers)} workers make no progress" if states["stalled"] else None


def _worker(heartbeat: Heartbeat, age: int) -> Worker:
    return Worker(
        worker=heartbeat.worker,
        state=_state(heartbeat, age),
        started=rfc3339(heartbeat.started // SECOND * SECOND),
        silent_seconds=age / SECOND,
        shards=heartbeat.shards,
        series=sum(heartbeat.series.values()),
        points_per_second=heartbeat.points_per_second,
        memory_bytes=heartbeat.memory_bytes,
        checkpoint_age_seconds=heartbeat.checkpoint_age_seconds,
        lag=heartbeat.lag,
    )
