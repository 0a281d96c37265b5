"""A watermark for each input partition, and pausing the partitions that run ahead of the slowest."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from aiokafka import TopicPartition

from detectors.core.durations import MINUTE, SECOND
from detectors.core.points import NEVER, Times
from stream_app.kafka.fetching import Slice
from stream_app.kafka.topics import Topic
from stream_app.wire.blocks import Progress, Run

LEAD_POINTS = 50_000  # that one partition may be ahead by: a few fetches, so that progress is seldom held up
MAX_PAUSE = MINUTE  # a slowest watermark that stands still for longer than any handover stops pausing the others
CLOCK_SKEW = 5 * MINUTE  # a point further ahead of this machine's clock says nothing of the time
# Which of a fetch's distinct seconds are told, counted from the newest: densely where silence is being decided.
_TICKS = np.unique(np.geomspace(1, 2**20, 48).astype(int))[::-1]


@dataclass
class _PartitionProgress:
    source: str
    watermark: int = NEVER
    at_end: bool = False
    ahead: deque[tuple[int, int]] = field(default_factory=deque)  # stamp and size of the runs that shards still hold


class Watermarks:
    def __init__(self, inputs: tuple[Topic, ...], partitions: list[TopicPartition], hold: int, max_held: int) -> None:
        topics = {topic.name: topic for topic in inputs}
        self._inputs, self._hold = inputs, hold
        self._partitions = {each: _PartitionProgress(topics[each.topic].source(each.partition)) for each in partitions}
        sources = {topic.source(number) for topic in inputs for number in range(topic.partitions)}
        self._foreign = sources - {progress.source for progress in self._partitions.values()}
        self._lead = min(LEAD_POINTS, max_held // (4 * len(sources)))
        self._slowest, self._slowest_since = NEVER, NEVER

    def advance(self, piece: Slice, points: int, now: int) -> Run:
        """Take in what a fetch brought of one partition."""
        progress, times = self._partitions[piece.partition], piece.messages.times
        progress.at_end = not piece.behind
        # A run at the end of its log waits from now, so that `hold` also covers a producer whose records are old.
        stamp = now
        if progress.at_end:
            progress.watermark = piece.as_of - self._hold
        elif len(times):
            stamp, progress.watermark = min(int(times.max()), now), min(int(times[-1]), piece.as_of) - self._hold
        if points:
            progress.ahead.append((stamp, points))
        return Run(progress.source, stamp)

    def progress(self, times: Times, now: int) -> Progress:
        """`times` are the own times of the fetch's points."""
        seconds = np.unique(times[times <= now + CLOCK_SKEW] // SECOND)
        ticks = seconds[-_TICKS[len(seconds) >= _TICKS]] * SECOND
        progresses = self._partitions.values()
        watermarks = {progress.source: progress.watermark for progress in progresses}
        return Progress(self._inputs, watermarks, all(progress.at_end for progress in progresses), ticks.tolist())

    def wanted(self, others: Mapping[str, int] | None, now: int) -> list[TopicPartition]:
        """The partitions to fetch, slowest first. `others` has other workers' watermarks, if this one owns a shard."""
        watermarks = [progress.watermark for progress in self._partitions.values()]
        slowest = min(
            watermarks if others is None else watermarks + [others.get(source, NEVER) for source in self._foreign]
        )
        if slowest != self._slowest or self._slowest_since == NEVER:
            self._slowest, self._slowest_since = slowest, now
        pausing = now - self._slowest_since < MAX_PAUSE
        wanted = []
        for partition, progress in sorted(self._partitions.items(), key=lambda item: item[1].watermark):
            while progress.ahead and (progress.ahead[0][0] < slowest or progress.watermark == slowest or not pausing):
                progress.ahead.popleft()
            if sum(points for _, points in progress.ahead) <= self._lead:
                wanted.append(partition)
        return wanted
