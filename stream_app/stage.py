"""What the worker needs of a stage. A stage reads some topics, and has an agent in `stream_app.agents`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from aiokafka import TopicPartition

from stream_app.executor import SerialExecutor
from stream_app.kafka.faust_driver import ConsumerGroup, Position
from stream_app.kafka.topics import Topics


class LostOwnership(Exception):
    """Another worker has taken over what a stage was assigned. This one must rejoin the group."""


@dataclass(frozen=True)
class Assignment:
    partitions: list[TopicPartition]  # of the stage's own topics
    committed: Mapping[TopicPartition, Position]
    topics: Topics
    group: ConsumerGroup


class Stage(ABC):
    """The worker calls `prepare` once. For each assignment it calls `assign`, polls for the agent, and hands over."""

    min_round = 0
    """The least milliseconds between two fetches, unless the stage is behind."""

    def __init__(self, name: str, topics: list[str]) -> None:
        self.name, self.topics = name, topics
        self.executor = SerialExecutor(name)

    async def prepare(self) -> None:  # noqa: B027
        """Do what is slow before the worker joins the group."""

    @abstractmethod
    async def assign(self, assignment: Assignment) -> dict[TopicPartition, int]:
        """Restore the state of these partitions and drop that of any other. Return the offsets to read from."""

    @abstractmethod
    def plan(self, last: list[TopicPartition]) -> tuple[list[TopicPartition], int]:
        """From the partitions of the last fetch, those of the next, and the milliseconds that it may wait."""

    async def watch(self) -> None:  # noqa: B027
        """Runs beside the agent until the assignment ends. May raise `LostOwnership`."""

    async def hand_over(self) -> None:  # noqa: B027
        """Save what the next owner needs. The agent has finished its last fetch."""

    async def update_metrics(self) -> None:  # noqa: B027
        """Before each scrape."""
