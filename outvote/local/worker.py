"""A local `outvote serve`."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from detectors.core.errors import OutvoteError
from outvote.local.process import Process
from outvote.local.server import Server

# Seconds to wait for an endpoint: a worker that is compiling its kernels on first use answers late.
ANSWER_TIMEOUT = 120


class Worker(Server):
    """Takes the `settings` given, as OUTVOTE_* variables, and none from this process's environment or directory."""

    command, probe = "serve", "/readyz"

    def __init__(self, directory: Path, **settings: object) -> None:
        super().__init__(directory)
        self._settings = settings
        # No proxy stands between us and the loopback address, whatever the environment says.
        self._http = httpx.Client(base_url=f"http://{self.address}", timeout=ANSWER_TIMEOUT, trust_env=False)

    def prepare(self) -> list[str | Path]:
        return [sys.executable, "-m", "outvote", self.command, "--port", str(self.port)]

    def environment(self) -> Mapping[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("OUTVOTE_")}
        return inherited | {f"OUTVOTE_{name.upper()}": str(value) for name, value in self._settings.items()}

    def is_ready(self, process: Process) -> bool:
        try:
            return self._http.get(self.probe).is_success
        except httpx.TransportError:
            return False

    def samples(self) -> list[Sample]:
        """What /metrics shows now."""
        try:
            page = self._http.get("/metrics").text
        except httpx.TransportError as error:
            self.check()
            raise OutvoteError(f"the worker at {self.address} does not answer: {error}") from error
        return [sample for family in text_string_to_metric_families(page) for sample in family.samples]
