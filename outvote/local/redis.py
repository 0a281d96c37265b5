"""A local Redis server."""

from collections.abc import Sequence
from pathlib import Path

from outvote.local.ports import LOOPBACK
from outvote.local.programs import REDIS
from outvote.local.server import Server


class Redis(Server):
    """Keeps an append-only file, so that models and checkpoints outlast a restart. `options` override ours."""

    ready_line = "Ready to accept connections"

    def __init__(self, directory: Path, port: int | None = None, options: Sequence[str] = ()) -> None:
        super().__init__(directory, port)
        self.url = f"redis://{self.address}/0"
        self._options = options

    def prepare(self) -> list[str | Path]:
        listen = ["--bind", LOOPBACK, "--port", str(self.port)]
        return [REDIS.find(), *listen, "--appendonly", "yes", "--save", "", *self._options]
