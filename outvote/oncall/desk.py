"""One deployment, as the person on call reaches it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import redis

from detectors.core.rules import Rules
from outvote.oncall.journal import Journal, read_journal
from stream_app.config import WorkerConfig
from training.store.answers import AnswerStore
from training.store.archive import Archive
from training.store.registry import GroupRegistry, Registry, connect, explained


class Desk:
    def __init__(self, config: WorkerConfig, client: redis.Redis, journal: Journal | None = None) -> None:
        """Verdicts are read from Kafka, unless there is a quicker `journal`."""
        self.config, self.rules = config, Rules(config.rules)
        self.answers, self.archive = AnswerStore(client, config.name), Archive(client, config.name)
        self.registry, self.groups = Registry(client, config.name), GroupRegistry(client, config.name)
        self.journal = journal or partial(read_journal, config)


@contextmanager
def open_desk(config: WorkerConfig) -> Iterator[Desk]:
    """Redis' errors become `OutvoteError`."""
    with connect(config.redis) as client, explained(client):
        yield Desk(config, client)
