"""What the worker needs of a stage. A stage reads some topics, and has an agent in `stream_app.agents`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from detectors.core.durations import SECOND
from stream_app.config import WorkerConfig
from stream_app.executor import SerialExecutor
from stream_app.kafka.group import ConsumerGroup
from stream_app.kafka.messages import Position, TopicPartition
from stream_app.kafka.publisher import Publisher
from stream_app.kafka.topics import Topics
from stream_app.monitoring.faults import Downtime


class LostOwnership(Exception):
    """Another worker has taken over what a stage was assigned. This one must rejoin the group."""


@dataclass(frozen=True)
class Assignment:
    partitions: list[TopicPartition]  # of the stage's own topics
    committed: Mapping[TopicPartition, Position]  # of all partitions
    extents: Callable[[list[TopicPartition]], Awaitable[dict[TopicPartition, range]]]  # the offsets that logs hold
    topics: Topics
    group: ConsumerGroup
    kafka: Downtime


class Stage(ABC):
    """The worker calls `prepare` once. For each assignment it calls `assign`, polls for the agent, and hands over."""

    fetch_bytes = 8 << 20
    """The most to ask of a broker at once."""
    min_round = 0
    """The least milliseconds between two fetches, unless the stage is behind."""
    max_wait = SECOND // 2
    """The most milliseconds between two fetches."""

    def __init__(self, config: WorkerConfig, name: str, topics: list[str]) -> None:
        """The partitions of `topics` that Kafka assigns to this worker decide what the stage does here."""
        self.name, self.topics = name, topics
        self.executor, self.publisher = SerialExecutor(name), Publisher(config, config.name)

    async def prepare(self) -> None:  # noqa: B027
        """Do what is slow before the worker joins the group."""

    @abstractmethod
    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        """Restore the state of these partitions and drop that of any other. Return the offsets to read from."""

    def wanted(self, assigned: list[TopicPartition]) -> list[TopicPartition]:
        """The partitions to fetch next."""
        return assigned

    async def watch(self) -> None:  # noqa: B027
        """Runs beside the agent until the assignment ends. May raise `LostOwnership`."""

    async def hand_over(self) -> None:  # noqa: B027
        """Save what the next owner needs. The agent has finished its last fetch."""

    async def update_metrics(self) -> None:  # noqa: B027
        """Before each scrape."""
