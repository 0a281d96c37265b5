"""From the record batches of a fetch response to columns, with no consumer record for each message."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from aiokafka.errors import CorruptRecordException
from aiokafka.record.memory_records import MemoryRecords
from numpy.typing import NDArray

from detectors.core.points import Times


@dataclass(frozen=True)
class Messages:
    values: list[bytes | None]
    offsets: NDArray[np.int64]
    times: Times  # of the records; -1 in the oldest format, which has none
    end: int  # the offset to fetch next

    def __len__(self) -> int:
        return len(self.values)


def read_messages(data: bytes, start: int, aborted: Sequence[tuple[int, int]] = ()) -> Messages:
    """The committed messages from offset `start`. `aborted` gives transactions by producer and first offset."""
    records: list[Any] = []
    end = start
    for batch, committed in _batches(data, aborted):
        if committed:
            records += batch
        end = max(end, batch.next_offset)
    # A broker sends whole batches, so the first may begin before the offset that was asked for.
    del records[: bisect_left(records, start, key=attrgetter("offset"))]
    times = np.fromiter([record.timestamp or -1 for record in records], np.int64, len(records))
    # Only compaction and transactions leave holes.
    offsets = np.arange(start, end) if end - start == len(records) else np.array([each.offset for each in records])
    return Messages([record.value for record in records], offsets.astype(np.int64, copy=False), times, end)


def _batches(data: bytes, aborted: Sequence[tuple[int, int]]) -> Iterator[tuple[Any, bool]]:
    """Each batch, and whether it holds messages for us: neither a transaction's marker nor an aborted one's."""
    upcoming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    batches = MemoryRecords(data)
    while (batch := batches.next_batch()) is not None:
        if not batch.validate_crc():
            raise CorruptRecordException("a record batch does not match its checksum")
        if not batch.is_transactional:
            yield batch, not batch.is_control_batch
            continue
        while upcoming and upcoming[-1][1] < batch.next_offset:
            aborting.add(upcoming.pop()[0])
        yield batch, not batch.is_control_batch and batch.producer_id not in aborting
        if batch.is_control_batch:
            aborting.discard(batch.producer_id)
