"""All that the console follows, and the threads that do it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import redis

from detectors.answers.given import Answer
from detectors.core.errors import OutvoteError
from detectors.core.names import is_family_model
from outvote.console.state.excerpts import Excerpts
from outvote.console.state.journal import RecentJournal
from outvote.console.state.loops import Loop
from outvote.console.state.problems import ProblemIndex
from outvote.console.state.series import SeriesIndex
from outvote.console.state.stops import IncidentFollower
from outvote.console.state.topics import EvidenceFollower, KafkaWatch
from outvote.oncall.desk import Desk
from outvote.oncall.journal import Entries, read_journal
from outvote.settings import Settings
from stream_app.runtime.health import HealthStore, Heartbeat
from training.store.connection import connect, explain

POLL_SECONDS = 0.2  # adds to the time until a new problem shows


class Unavailable(OutvoteError):
    """A server that the request needs is down."""


@dataclass(frozen=True)
class Stores:
    client: redis.Redis
    desk: Desk
    excerpts: Excerpts
    health: HealthStore


class Deployment:
    """It starts with Redis or Kafka down, and then says so."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._stores: Stores | None = None
        self.journal = RecentJournal(settings.console_journal_megabytes * 1_000_000)
        self.series, self.problems = SeriesIndex(settings.max_series), ProblemIndex()
        self.follower = EvidenceFollower(settings, self.journal, self.series)
        self.kafka = KafkaWatch(settings, self.follower)
        self.workers: list[tuple[Heartbeat, int]] = []
        self.answers: list[Answer] = []
        self._answers_revision, self._models_cursor = b"", 0
        self._incidents = IncidentFollower()
        self._reading_answers = threading.Lock()
        self._redis_loop = Loop("Redis", self._poll_redis, POLL_SECONDS)
        self._kafka_loop = Loop(f"Kafka at {settings.kafka}", self.kafka.look, 1)
        self._other_loops = [
            Loop("Following the verdicts", self.follower.follow, POLL_SECONDS),
            Loop("Reading earlier verdicts", self.follower.go_back, POLL_SECONDS / 4),
            Loop("Listing the models", self._list_models, 1),
            Loop("Following the incidents", self._follow_incidents, 1),
            Loop("Keeping the points of problems", self._keep_excerpts, 1),
        ]

    @contextmanager
    def followed(self) -> Iterator[None]:
        stopping = threading.Event()
        for loop in self._redis_loop, self._kafka_loop, *self._other_loops:
            loop.start(stopping)
        try:
            yield
        finally:
            stopping.set()

    @property
    def revision(self) -> str:
        excerpts = self._stores.excerpts.revision if self._stores else 0
        return f"{self.problems.revision}-{excerpts}-{self._answers_revision.decode()}"

    def faults(self) -> dict[str, str]:
        """The other loops fail with either server, and so are heard only while both answer."""
        servers = {"redis": self._redis_loop.fault, "kafka": self._kafka_loop.fault}
        own = {"console": next(filter(None, (loop.failure for loop in self._other_loops)), None)}
        return {name: fault for name, fault in (servers if any(servers.values()) else own).items() if fault}

    @contextmanager
    def stores(self) -> Iterator[Stores]:
        """Refuses at once if Redis is known to be down."""
        if (fault := self._redis_loop.fault) or not self._stores:
            raise Unavailable(fault or "Redis has not been reached yet")
        with _explained(self._stores.client):
            yield self._stores

    def read_answers(self, desk: Desk) -> None:
        with self._reading_answers:
            if (desk.answers.revision() or b"") != self._answers_revision:
                reading = desk.answers.read()
                self.answers, self._answers_revision = (
                    [each.answer for each in reading.entries],
                    reading.revision or b"",
                )

    def _read_verdicts(self, series: Sequence[str], start: int, end: int) -> Entries:
        """Kafka is read only for a time that the journal does not reach back to."""
        if (found := self.journal.read(series, start, end)) or self.journal.covers(start):
            return found
        if fault := self._kafka_loop.fault:
            raise Unavailable(fault)
        return read_journal(self.settings, series, start, end)

    def _poll_redis(self) -> None:
        if not self._stores:
            client, settings = connect(self.settings.redis), self.settings
            desk, health = Desk(settings, client, self._read_verdicts), HealthStore(client, settings.name)
            self._stores = Stores(client, desk, Excerpts(settings, client, self.journal), health)
        with _explained(self._stores.client):
            self.workers = self._stores.health.read()
            self.read_answers(self._stores.desk)
            self.problems.poll(self._stores.desk.archive, self._redis_loop.answered)

    def _list_models(self) -> None:
        """A trained series can be looked up before it has sent anything."""
        if self.problems.loaded.is_set():
            with self.stores() as stores:
                self._models_cursor, changes = stores.desk.registry.changes(self._models_cursor)
            self.series.add_names(
                [series for series, (version, _) in changes.items() if version and not is_family_model(series)]
            )

    def _follow_incidents(self) -> None:
        if self.problems.loaded.is_set():
            with self.stores() as stores:
                self.series.add_stops(self._incidents.new_stops(stores.desk.archive))

    def _keep_excerpts(self) -> None:
        if self.follower.has_past and self.problems.loaded.is_set():
            with self.stores() as stores:
                stores.excerpts.keep_up(self.problems, from_kafka=not self._kafka_loop.fault)


@contextmanager
def _explained(client: redis.Redis) -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        client.connection_pool.disconnect(inuse_connections=False)  # by now the address may lead to another server
        raise Unavailable(explain(client, error)) from None
