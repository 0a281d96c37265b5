"""A local Prometheus server."""

from pathlib import Path

from outvote.local.programs import Program
from outvote.local.server import Server

PROMETHEUS = Program("prometheus", "prometheus", (2, 34))


class Prometheus(Server):
    """Runs the configuration file `config`, or scrapes nothing. Blocks already in `data` are served."""

    ready_line = "Server is ready to receive web requests"

    def __init__(self, directory: Path, port: int | None = None, config: Path | None = None) -> None:
        super().__init__(directory, port)
        self.url = f"http://{self.address}"
        self.data = self.directory / "data"
        self._config = config.resolve() if config else Path("/dev/null")

    def prepare(self) -> list[str | Path]:
        return [
            PROMETHEUS.find(),
            f"--config.file={self._config}",
            f"--storage.tsdb.path={self.data}",
            "--storage.tsdb.retention.time=100y",
            f"--web.listen-address={self.address}",
        ]
