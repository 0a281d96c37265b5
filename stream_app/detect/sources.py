"""What a shard knows of the input partitions."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from detectors.core.points import NEVER, Flags, Rows
from stream_app.access.admin import Topic
from stream_app.wire.blocks import PRODUCERS_RETRY, Progress, Run


class Horizon(NamedTuple):
    """How far all the input has been read."""

    watermark: int
    live: bool  # every partition has been read to its end
    retrying: bool  # producers may still deliver what an outage held up


class Sources(msgspec.Struct, forbid_unknown_fields=True):
    inputs: tuple[Topic, ...] = ()
    watermarks: dict[str, int] = {}
    lagging: set[str] = set()
    next_position: dict[str, int] = {}  # anything lower has been delivered before
    retrying_until: int = NEVER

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
        self.retrying_until = max(self.retrying_until, progress.retrying_until)

    def first_deliveries(self, runs: list[Run], run: Rows, position: NDArray[np.int64]) -> Flags:
        """Which of a block's points have not come before. From now on, all of them have."""
        lowest = np.array([self.next_position.get(each.source, 0) for each in runs])
        first = position >= lowest[run]
        np.maximum.at(lowest, run, position + 1)
        self.next_position.update(zip((each.source for each in runs), lowest.tolist(), strict=True))
        return first

    def horizon(self) -> Horizon:
        watermark = min(self.watermarks.values(), default=NEVER)
        # A backlog from long before the outage need not wait for its producers.
        return Horizon(watermark, not self.lagging, 0 < self.retrying_until - watermark <= 2 * PRODUCERS_RETRY)
