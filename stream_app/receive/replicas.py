"""Counting a series once, although the replicas of a Prometheus each scrape it, at times of their own.

Each series follows the replica that last delivered it. Another's sample is taken once it is about a step later, which
happens only when the first has missed its turn. So servers that share out the targets need no telling apart from pairs.
"""

from detectors.core.durations import MINUTE
from detectors.core.points import NEVER, Flags, Rows, Times
from detectors.core.records import Records, grown, new_records, record, starting_at, take
from detectors.jit import kernel
from stream_app.receive.protobuf import Integers

TAKE_OVER = 0.9  # steps after the last sample; less than one, as the times of scrapes jitter

_SERIES = record(
    replica="i8",
    last=starting_at(NEVER, "i8"),
    step=starting_at(MINUTE, "i8"),  # Prometheus' default, until two samples have come
)


class Replicas:
    def __init__(self) -> None:
        self._series = new_records(_SERIES, 0)

    def wanted(self, rows: Rows, replicas: Integers, times: Times) -> Flags:
        self._series = grown(self._series, int(rows.max(initial=-1)) + 1)
        series = take(self._series, rows)
        return (series["replica"] == replicas) | (times - series["last"] >= TAKE_OVER * series["step"])

    def delivered(self, rows: Rows, replicas: Integers, times: Times) -> None:
        """Only once Kafka has these, so that no sample is dropped for one that is then lost."""
        _follow(self._series, rows, replicas, times)


@kernel
def _follow(table: Records, rows: Rows, replicas: Integers, times: Times) -> None:
    for i in range(len(rows)):
        series, same = table[rows[i]], table[rows[i]].replica == replicas[i]
        if same and NEVER != series.last < times[i]:
            series.step = min(times[i] - series.last, 2 * series.step)
        # Its own replica may take a series back in time, as when a clock is corrected.
        if same or times[i] > series.last:
            series.replica, series.last = replicas[i], times[i]
