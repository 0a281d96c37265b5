"""What the local servers share: a port, a directory, and starting and stopping on both."""

import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Self

from detectors.core.errors import OutvoteError
from outvote.local.ports import LOOPBACK, free_port, require_free
from outvote.local.process import Process

# Seconds to wait for a start. Kafka needs about five on an idle machine, and many times that on a busy one.
START_TIMEOUT = 180
POLL_SECONDS = 0.05


class Server(ABC):
    """Runs inside a `with` block. `stop` and `start` restart it on the same port with the same data."""

    ready_line: ClassVar[str]
    """What the server logs once it takes requests. An open port could be another program's."""

    def __init__(self, directory: Path, port: int | None = None) -> None:
        self.directory = directory.resolve()
        self.port = port or free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.process: Process | None = None

    @abstractmethod
    def prepare(self) -> list[str | Path]:
        """Fetch and write whatever the server needs, and return the command that runs it."""

    def environment(self) -> Mapping[str, str]:
        return os.environ

    def is_ready(self, process: Process) -> bool:
        return self.ready_line in process.output()

    def start(self) -> None:
        require_free(self.port)
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutvoteError(f"cannot make the folder {self.directory}: {error.strerror}") from None
        self.process = Process(self.prepare(), self.directory / "server.log", self.environment())
        try:
            self._wait_until_ready(self.process)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def _wait_until_ready(self, process: Process) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while not self.is_ready(process):
            self.check()
            if time.monotonic() > deadline:
                raise OutvoteError(
                    f"{type(self).__name__} did not start in {START_TIMEOUT} s: {process.failure_line()}"
                )
            time.sleep(POLL_SECONDS)

    def check(self) -> None:
        """Raise if the server has ended by itself."""
        if self.process and not self.process.running:
            raise OutvoteError(f"{type(self).__name__} at {self.address} stopped: {self.process.failure_line()}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process:
            self.process.stop(how)
            self.process = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
