"""A shard's evidence for the correlator, and the watermark up to which that is whole."""

import numpy as np

from detectors.core.durations import HOUR, MINUTE
from detectors.core.names import keys_of
from detectors.core.points import NEVER, Flags, Rows
from detectors.core.records import grown, new_records, raw, record, starting_at
from detectors.core.verdicts import Verdicts
from detectors.engine import Engine
from detectors.groups.evidence import UNTRAINED, evidence_of
from stream_app.detect.sources import Horizon
from stream_app.wire.details import Details
from stream_app.wire.reports import Forwarded

# A name is told again after this long by its series' time or by the records', so the correlator may forget any.
ANNOUNCE_EVERY = 12 * HOUR
ANNOUNCE_ALL_EVERY = 10 * MINUTE

_SERIES = record(key="u8", announced=starting_at(NEVER, "i8"))


class Forwarder:
    """Nothing here is stored: after a restore, names are told again and the watermark waits."""

    def __init__(self, pace: int) -> None:
        """The reorder buffer lets a point go within `pace` milliseconds of its being due."""
        self._series, self._pace = new_records(_SERIES, 0), pace
        self.stamp, self.watermark, self.settled = NEVER, NEVER, False
        self._live, self._unsettled_until, self._awaited, self._announced_all = False, NEVER, (NEVER, NEVER), NEVER

    def announce_again(self) -> None:
        self._series["announced"] = NEVER

    def forget(self, rows: Rows) -> None:
        raw(self._series)[rows[rows < len(self._series)]] = raw(new_records(_SERIES))

    def forward(self, verdicts: Verdicts, stale: Flags, engine: Engine, out: Forwarded) -> None:
        self._series, rows = grown(self._series, len(engine.names)), verdicts.rows
        due = np.flatnonzero(np.abs(verdicts.times - self._series["announced"][rows]) > ANNOUNCE_EVERY)
        if len(due):
            own = np.unique(rows[due])
            names = [engine.names[row] for row in own.tolist()]
            self._series["key"][own], self._series["announced"][rows[due]] = keys_of(names), verdicts.times[due]
            out.names += names
        gaps = np.where(verdicts.trained, engine.usual_gaps(rows), UNTRAINED)
        out.evidence.append(evidence_of(verdicts, self._series["key"][rows], gaps, stale))
        out.details.append(Details.of(verdicts, stale))

    def follow(self, horizon: Horizon, stamp: int) -> None:
        """After each block. No point so far was produced after `stamp`.

        In a backlog, a point is held for as long as the last of its run. So there a watermark is passed on only when
        all the points that had come by then have left.
        """
        self.stamp, left = max(self.stamp, stamp), horizon.watermark - self._pace
        if not (horizon.live and self._live):
            self._unsettled_until = self.stamp
        self._live, self.settled = horizon.live, left > self._unsettled_until and not horizon.retrying
        if self.settled:
            self.watermark = left
        elif left > self._awaited[1] and not horizon.retrying:
            self.watermark, self._awaited = self._awaited[0], (horizon.watermark, self.stamp)
        if self.stamp - self._announced_all > ANNOUNCE_ALL_EVERY and horizon.live:
            self._announced_all = self.stamp
            self.announce_again()
