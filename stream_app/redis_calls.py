"""Calling Redis without letting its failures end the worker."""

import threading
from collections.abc import Callable
from typing import TypeVar

import redis

from detectors.core.errors import OutvoteError
from stream_app.monitoring.faults import RETRY_SECONDS, Downtime
from training.store.registry import Registry, explained

Result = TypeVar("Result")


class Abandoned(Exception):
    """The worker is stopping, and Redis has not come back."""


class RedisCalls:
    """Work runs in the caller's thread. `name` is the deployment's."""

    def __init__(self, client: redis.Redis, name: str) -> None:
        self.client, self.registry = client, Registry(client, name)
        self._downtime = Downtime("Redis")
        self._abandoned = threading.Event()

    def attempt(self, work: Callable[[], Result]) -> Result | None:
        """None if Redis failed."""
        try:
            result = work()
        except redis.RedisError as error:
            self._downtime.begin(self._explain(error))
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

    def _explain(self, error: redis.RedisError) -> str:
        try:
            with explained(self.client):
                raise error
        except OutvoteError as explanation:
            return str(explanation)
