"""Work that is done again and again in a thread, and that tells when its server fails."""

import logging
import threading
import time
from collections.abc import Callable

from detectors.core.errors import OutvoteError

SILENT_SECONDS = 6  # a server that has not answered for this long counts as down, before any client gives up

log = logging.getLogger(__name__)


class Loop:
    """`work` raises `OutvoteError` when it fails."""

    def __init__(self, name: str, work: Callable[[], object], rest_seconds: float) -> None:
        self._name, self._work, self._rest_seconds = name, work, rest_seconds
        self.failure: str | None = None
        self._answered = time.monotonic()

    @property
    def fault(self) -> str | None:
        """The last failure or, for work that should be brief, that it hangs."""
        silence = time.monotonic() - self._answered
        return self.failure or (
            f"{self._name} has not answered for {silence:.0f} s" if silence > SILENT_SECONDS else None
        )

    def answered(self) -> None:
        """For work that takes long, to say that its server is still there."""
        if self.failure:
            log.info("%s works again", self._name)
        self.failure, self._answered = None, time.monotonic()

    def start(self, stopping: threading.Event) -> None:
        threading.Thread(target=self._run, args=(stopping,), name=self._name, daemon=True).start()

    def _run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._work()
                self.answered()
            except Exception as error:
                if not self.failure:
                    log.warning("%s is failing: %s", self._name, error, exc_info=not isinstance(error, OutvoteError))
                self.failure = str(error) or repr(error)
            stopping.wait(1 if self.failure else self._rest_seconds)
