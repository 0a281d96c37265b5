"""Faults that a worker carries on from. Each gives a line in the log and a count."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import redis

from detectors.core.errors import OutvoteError
from stream_app.monitoring import metrics
from training.store.registry import explained

RETRY_SECONDS = 0.5  # soon enough to add little to an downtime, and seldom enough to cost nothing
QUIET_SECONDS = 10  # between reports, as one broker of several may fail again and again

Result = TypeVar("Result")
log = logging.getLogger(__name__)


def report(kind: str, message: str) -> None:
    metrics.FAULTS.labels(kind).inc()
    log.warning("%s (%s)", message, kind)


class Abandoned(Exception):
    """The worker is stopping, and Redis has not come back."""


class Downtime:
    """Tells of a server's downtime when it begins and when it ends, however many attempts fail in between."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._ongoing, self._quiet_until = False, 0.0

    def begin(self, cause: object) -> None:
        if not self._ongoing and time.monotonic() >= self._quiet_until:
            self._ongoing, self._quiet_until = True, time.monotonic() + QUIET_SECONDS
            report(f"{self._server.lower()}_unreachable", f"{self._server} is failing, and will be retried: {cause}")

    def end(self) -> None:
        if self._ongoing:
            self._ongoing = False
            log.info("%s answers again", self._server)


class RedisCalls:
    """Runs work that needs Redis, in the caller's thread, and keeps Redis's failures from ending the worker."""

    def __init__(self, client: redis.Redis) -> None:
        self.client = client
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
