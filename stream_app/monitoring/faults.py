"""Faults that a worker carries on from. Each gives a line in the log and a count."""

import logging
import time

from detectors.core.points import NEVER
from stream_app.clock import now
from stream_app.monitoring import metrics

RETRY_SECONDS = 0.5  # soon enough to add little to an outage, and seldom enough to cost nothing
QUIET_SECONDS = 10  # between reports, as one broker of several may fail again and again

log = logging.getLogger(__name__)


def report(kind: str, message: str) -> None:
    metrics.FAULTS.labels(kind).inc()
    log.warning("%s (%s)", message, kind)


class Downtime:
    """Reports that a server is down, and that it is back, once each, however many attempts fail in between."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._ongoing, self._quiet_until = False, 0.0
        self._failing = False
        self.first_failure = self.last_failure = NEVER  # of the latest outage, by the wall clock

    def begin(self, cause: object) -> None:
        self.last_failure = now()
        if not self._failing:
            self._failing, self.first_failure = True, self.last_failure
        if not self._ongoing and time.monotonic() >= self._quiet_until:
            self._ongoing, self._quiet_until = True, time.monotonic() + QUIET_SECONDS
            report(f"{self._server.lower()}_unreachable", f"{self._server} is failing, and will be retried: {cause}")

    def end(self) -> None:
        self._failing = False
        if self._ongoing:
            self._ongoing = False
            log.info("%s answers again", self._server)
