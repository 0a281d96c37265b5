"""What is read from Kafka and written to it, in no client's terms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Times


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"partition {self.partition} of {self.topic}"


class Position(NamedTuple):
    offset: int
    topic_id: str


@dataclass(frozen=True)
class Messages:
    """Of one partition, in order."""

    values: list[bytes | None]
    offsets: NDArray[np.int64]
    times: Times  # of the records; negative in the oldest format, which has none
    end: int  # the offset to fetch next

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Slice:
    """What one fetch brought of one partition, which may be nothing."""

    partition: TopicPartition
    messages: Messages
    behind: int  # offsets that are known to be still to come
    as_of: int  # all that was in the log at this time, by this machine's clock, has now been read


class OutgoingRecord(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None = None
    partition: int | None = None
    headers: dict[str, bytes] | None = None


class LogsChanged(Exception):
    """Topics or partitions have come or gone, or a position is no longer in its log."""
