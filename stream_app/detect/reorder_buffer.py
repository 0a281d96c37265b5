"""Reordering: points wait until every input partition's watermark has passed them, and leave in time order."""

import msgspec
import numpy as np

from detectors.core.points import NEVER, Times
from detectors.core.records import StoredArray, record, records_of
from stream_app.kafka.topics import Topic
from stream_app.wire.blocks import Columns, Progress

_NO_STAMP = -NEVER
HELD = record(row="i4", time="i8", value="f8", declared="u1", produced="i8", stamp="i8")


class Sources(msgspec.Struct, forbid_unknown_fields=True):
    """What a shard knows of the input partitions."""

    inputs: tuple[Topic, ...] = ()
    watermarks: dict[str, int] = {}
    lagging: set[str] = set()
    next_position: dict[str, int] = {}  # anything lower has been delivered before

    def update(self, progress: Progress) -> None:
        if progress.inputs != self.inputs:
            self.inputs = progress.inputs
            sources = [topic.source(number) for topic in self.inputs for number in range(topic.partitions)]
            self.lagging = {source for source in sources if source in self.lagging or source not in self.watermarks}
            self.watermarks = {source: self.watermarks.get(source, NEVER) for source in sources}
        # The latest watermark counts, not the highest, so that one record with a wrong time does no lasting harm.
        self.watermarks.update(progress.watermarks)
        if progress.live:
            self.lagging.difference_update(progress.watermarks)
        else:
            self.lagging.update(progress.watermarks)
        for source in progress.rewound:
            self.next_position.pop(source, None)

    @property
    def lowest_watermark(self) -> int:
        return min(self.watermarks.values(), default=NEVER)


class ReorderBuffer:
    def __init__(self, limit: int, stored: StoredArray | None = None) -> None:
        self._limit = limit
        self._parts: list[Columns] = []
        self._stamps: list[Times] = []
        self._size, self._earliest = 0, _NO_STAMP
        self._latest_due = np.zeros(0, np.int64)  # by row; NEVER between releases
        if stored:
            held = stored.load(HELD, "held points")
            *columns, stamps = (held[name].copy() for name in HELD.names or ())
            self.add(Columns(*columns), stamps)

    def stored(self) -> StoredArray:
        points, stamps = self._contents()
        return StoredArray.of(records_of(HELD, [*points.arrays(), stamps]))

    def __len__(self) -> int:
        return self._size

    def add(self, points: Columns, stamps: Times) -> None:
        if len(points):
            self._parts.append(points)
            self._stamps.append(stamps)
            self._size += len(points)
            self._earliest = min(self._earliest, int(stamps.min()))

    def _contents(self) -> tuple[Columns, Times]:
        return Columns.join(self._parts), np.concatenate(self._stamps or [np.zeros(0, np.int64)])

    def release(self, watermark: int, rows: int) -> tuple[Columns | None, int]:
        """The points that `watermark` has passed, by their own time, and how many more had to go because of the limit.

        A point that is due takes its series' earlier points along: they would be late if they stayed.
        """
        if self._earliest >= watermark and self._size <= self._limit:
            return None, 0
        points, stamps = self._contents()
        due, early = stamps < watermark, 0
        if (waiting := len(points) - int(np.count_nonzero(due))) > self._limit:
            # Down to half, so that this sort is not paid for every block.
            early = waiting - self._limit // 2
            due[np.argsort(stamps, kind="stable")[: len(points) - self._limit // 2]] = True

        if len(self._latest_due) < rows:
            self._latest_due = np.full(2 * rows, NEVER)
        due_rows = points.series[due]
        np.maximum.at(self._latest_due, due_rows, points.times[due])
        leaving = points.times <= self._latest_due[points.series]
        self._latest_due[due_rows] = NEVER

        self._parts, self._stamps, self._size, self._earliest = [], [], 0, _NO_STAMP
        staying, released = np.flatnonzero(~leaving), np.flatnonzero(leaving)
        self.add(points[staying], stamps[staying])
        return points[released[np.argsort(points.times[released], kind="stable")]], early
