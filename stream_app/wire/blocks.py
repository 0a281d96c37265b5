"""The records of the internal topic: blocks of points as packed columns, model updates, and notices of turnover."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from detectors.core.durations import SECOND
from detectors.core.envelope import Content, Envelope
from detectors.core.errors import NewerFormat, OutvoteError
from detectors.core.points import NEVER, Declarations, Flags, Rows, Times, Values
from detectors.core.records import StoredArray
from stream_app.access.admin import Topic
from stream_app.monitoring.faults import report
from stream_app.wire.answers import AnswerUpdate

PRODUCERS_RETRY = 35 * SECOND  # clients give a frozen broker 30 s before they send to another
PLACE_BITS = 20  # a position is an offset followed by this many bits for the point's place in its message


@dataclass(slots=True)
class Columns:
    """Points on their way from ingest to the engine."""

    series: Rows  # indexes a block's names; within a shard, the engine's row
    times: Times
    values: Values
    declared: Declarations
    produced: Times  # the time of the Kafka record

    TYPES: ClassVar = ("<i4", "<i8", "<f8", "u1", "<i8")

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, part: slice | Flags | NDArray[np.intp]) -> "Columns":
        return Columns(*[column[part] for column in self.arrays()])

    def pack(self) -> list[bytes]:
        return [
            column.astype(kind, copy=False).tobytes() for column, kind in zip(self.arrays(), self.TYPES, strict=True)
        ]

    @classmethod
    def unpack(cls, packed: Sequence[bytes]) -> Self:
        return cls(*map(np.frombuffer, packed, cls.TYPES))

    @classmethod
    def join(cls, parts: Sequence["Columns"]) -> "Columns":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(part.arrays() for part in parts or [NO_POINTS]), strict=True)))

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.series, self.times, self.values, self.declared, self.produced


NO_POINTS = Columns.unpack([b""] * len(Columns.TYPES))


class Run(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What one fetch brought of one input partition."""

    source: str
    stamp: int  # its points are due once every watermark has passed this


class Progress(msgspec.Struct, frozen=True, gc=False):
    """How far one worker has read its input partitions. It has sent all that it read before."""

    inputs: tuple[Topic, ...]  # every partition of these has a watermark to wait for
    watermarks: dict[str, int]  # by source: records still to come were produced later
    live: bool  # each of these partitions has been read to where it ended a moment ago
    ticks: list[int]  # a rising sample of the points' own times, whichever shards those went to
    rewound: list[str] = []  # sources whose logs were cut short, so that their offsets will come again
    clock: int = -NEVER  # the worker's
    retrying_until: int = NEVER  # after an outage of Kafka, until when producers may still deliver what it held up

    def without_watermarks(self) -> "Progress":
        """For a block that is not the last of its fetch, as watermarks must not overtake points."""
        return msgspec.structs.replace(self, watermarks={})


class Block(msgspec.Struct, frozen=True, gc=False, tag="block"):
    progress: Progress
    names: list[str] = []
    runs: list[Run] = []
    points: list[bytes] = []  # `Columns`
    run: bytes = b""  # int32 per point, an index into `runs`
    position: bytes = b""  # int64 per point, which rises within a source


class ModelUpdate(msgspec.Struct, frozen=True, gc=False, tag="models"):
    cursor: int  # the registry's, so that a stale update from a slow worker is ignored
    # By series, its version and when that was published, as an emptied Redis numbers versions anew. Version 0: deleted.
    models: dict[str, tuple[int, int]]


class Notices(msgspec.Struct, frozen=True, gc=False, tag="notices"):
    """From one shard to all: the series that have begun or stopped there."""

    notices: StoredArray


def decoded(envelope: Envelope[Content], values: Iterable[bytes | None]) -> Iterator[Content]:
    """The records of an internal topic. A corrupt one is reported and passed over."""
    for value in values:
        try:
            yield envelope.decode(value or b"")
        except NewerFormat:
            raise
        except OutvoteError as error:
            report("block_corrupt", f"Passing over a record of an internal topic: {error}")


def _from_v1(record: dict[str, Any]) -> None:
    if "progress" in record:
        record["progress"]["watermarks"] = record["progress"].pop("marks")


ShardRecord = Block | ModelUpdate | AnswerUpdate | Notices
RECORD: Envelope[ShardRecord] = Envelope("block", b"OVbl", ShardRecord, [_from_v1])  # type: ignore[arg-type]
