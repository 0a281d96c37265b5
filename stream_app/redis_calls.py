"""Calling Redis without letting its failures end the worker."""

import threading
from collections.abc import Callable
from typing import TypeVar

import redis

from stream_app.monitoring.faults import RETRY_SECONDS, Downtime
from training.store.connection import explain
from training.store.registry import GroupRegistry, Registry

Result = TypeVar("Result")


class Abandoned(Exception):
    """The worker is stopping, and Redis has not come back."""


class RedisCalls:
    """Work runs in the caller's thread. `name` is the deployment's."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self.client, self.registry, self.groups = client, Registry(client, name), GroupRegistry(client, name)
        self._downtime = Downtime("Redis")
        self._abandoned = threading.Event()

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

    def retry(self, work: Callable[[], Result]) -> Result:
        """Wait for Redis for as long as it takes, or until `abandon`."""
        while (boxed := self.attempt(lambda: [work()])) is None:
            if self._abandoned.wait(RETRY_SECONDS):
                raise Abandoned
        return boxed[0]

    def abandon(self) -> None:
        self._abandoned.set()
