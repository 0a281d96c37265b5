"""Calling Redis without letting its failures end the worker."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

import redis

from stream_app.archiving import Archiver
from stream_app.monitoring.faults import RETRY_SECONDS, Downtime
from training.store.answers import AnswerStore
from training.store.archive import Archive
from training.store.connection import explain
from training.store.registry import GroupRegistry, Registry

REST_FACTOR = 10  # wait this many times as long as a failed call took, so a hung Redis costs a tenth of our time

Result = TypeVar("Result")


class Abandoned(Exception):
    """The worker is stopping, and Redis has not come back."""


class RedisCalls:
    """Work runs in the caller's thread. `name` is the deployment's."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self.client, self.registry, self.groups = client, Registry(client, name), GroupRegistry(client, name)
        self.answers, self.archiver = AnswerStore(client, name), Archiver(Archive(client, name))
        self._downtime = Downtime("Redis")
        self._abandoned = threading.Event()
        self._resting_until = 0.0

    def attempt(self, work: Callable[[], Result]) -> Result | None:
        """None if Redis failed."""
        try:
            result = work()
        except redis.RedisError as error:
            self._downtime.begin(explain(self.client, error))
            # The other connections lead to the same server, and by now the address may lead to another.
            self.client.connection_pool.disconnect(inuse_connections=False)
            return None
        self._downtime.end()
        return result

    def poll(self, work: Callable[[], Result]) -> Result | None:
        """As `attempt`, for what is asked again and again. After a failure it rests, and gives None meanwhile."""
        if (began := time.monotonic()) < self._resting_until:
            return None
        if (boxed := self.attempt(lambda: [work()])) is None:
            self._resting_until = began + REST_FACTOR * (time.monotonic() - began)
        return boxed[0] if boxed else None

    def retry(self, work: Callable[[], Result]) -> Result:
        """Wait for Redis for as long as it takes, or until `abandon`."""
        while (boxed := self.attempt(lambda: [work()])) is None:
            if self._abandoned.wait(RETRY_SECONDS):
                raise Abandoned
        return boxed[0]

    def abandon(self) -> None:
        self._abandoned.set()
