"""A watermark for each input partition, and pausing the partitions that run ahead of the slowest."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from detectors.core.durations import MINUTE, SECOND
from detectors.core.points import NEVER, Times
from stream_app.access.admin import Topic
from stream_app.kafka.messages import Slice, TopicPartition
from stream_app.monitoring.faults import Downtime
from stream_app.wire.blocks import PRODUCERS_RETRY, Progress, Run

LIVE = SECOND  # a partition is live if all that it held this long ago has been read
LEAD_POINTS = 50_000  # that one partition may be ahead by: a few fetches, so that progress is seldom held up
MAX_PAUSE = MINUTE  # a slowest watermark that stands still for longer than any handover stops pausing the others
CLOCK_SKEW = 5 * MINUTE  # a point further ahead of this machine's clock says nothing of the time
# Which of a fetch's distinct seconds are told, counted from the newest: densely where silence is being decided.
_TICKS = np.unique(np.geomspace(1, 2**20, 48).astype(int))[::-1]


@dataclass
class _PartitionProgress:
    source: str
    watermark: int = NEVER
    live: bool = False
    ahead: deque[tuple[int, int]] = field(default_factory=deque)  # stamp and size of the runs that shards may hold
    ahead_points: int = 0


class Watermarks:
    def __init__(
        self, inputs: tuple[Topic, ...], partitions: list[TopicPartition], hold: int, max_held: int, kafka: Downtime
    ) -> None:
        topics = {topic.name: topic for topic in inputs}
        self._inputs, self._hold, self._kafka = inputs, hold, kafka
        self._partitions = {each: _PartitionProgress(topics[each.topic].source(each.partition)) for each in partitions}
        sources = {topic.source(number) for topic in inputs for number in range(topic.partitions)}
        self._foreign = sources - {progress.source for progress in self._partitions.values()}
        # Pausing a live partition delays its points, so that is put off for as long as the shards have room.
        self._live_lead = max_held // (4 * len(sources))
        self._lead = min(LEAD_POINTS, self._live_lead)
        self._slowest, self._slowest_since = NEVER, NEVER

    def advance(self, piece: Slice, points: int, now: int) -> Run:
        """Take in what a fetch brought of one partition."""
        progress, times = self._partitions[piece.partition], piece.messages.times
        progress.live = now - piece.as_of <= LIVE
        # A live run waits from now, so that `hold` also covers a producer whose records are old.
        stamp, read_until = now, NEVER
        if progress.live:
            read_until = piece.as_of
        elif len(times):
            stamp, read_until = min(int(times.max()), now), min(int(times[-1]), now)
        # What producers could not deliver during an outage gets its `hold` afterwards.
        in_outage = self._kafka.first_failure <= read_until < self._kafka.last_failure + self._hold
        if read_until != NEVER and not in_outage:
            progress.watermark = read_until - self._hold
        if points:
            progress.ahead.append((stamp, points))
            progress.ahead_points += points
        return Run(progress.source, stamp)

    def progress(self, times: Times, now: int) -> Progress:
        """`times` are the own times of the fetch's points."""
        seconds = np.unique(times[times <= now + CLOCK_SKEW] // SECOND)
        ticks = seconds[-_TICKS[len(seconds) >= _TICKS]] * SECOND
        progresses = self._partitions.values()
        return Progress(
            self._inputs,
            {progress.source: progress.watermark for progress in progresses},
            all(progress.live for progress in progresses),
            ticks.tolist(),
            clock=now,
            retrying_until=self._kafka.first_failure + PRODUCERS_RETRY - self._hold,
        )

    def wanted(self, others: Mapping[str, int] | None, now: int) -> list[TopicPartition]:
        """The partitions to fetch. `others` has other workers' watermarks, if this one owns a shard."""
        watermarks = [progress.watermark for progress in self._partitions.values()]
        slowest = min(
            watermarks if others is None else watermarks + [others.get(source, NEVER) for source in self._foreign]
        )
        if slowest != self._slowest or self._slowest_since == NEVER:
            self._slowest, self._slowest_since = slowest, now
        pausing = now - self._slowest_since < MAX_PAUSE
        for progress in self._partitions.values():
            unhindered = progress.watermark == slowest or not pausing
            while progress.ahead and (unhindered or progress.ahead[0][0] <= slowest + self._hold):
                progress.ahead_points -= progress.ahead.popleft()[1]
        return [
            partition
            for partition, progress in self._partitions.items()
            if progress.ahead_points <= (self._live_lead if progress.live else self._lead)
        ]
