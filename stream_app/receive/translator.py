"""From a request's samples to named and typed points, less those that are not wanted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Declarations, Declared, Flags, Times, Values
from detectors.core.records import Records
from detectors.core.timestamps import ACCEPTED_YEARS, TIME_LIMIT
from stream_app.formats.common.catalogue import FILTERED
from stream_app.receive.config import ReceiverConfig
from stream_app.receive.protocol import Samples, WriteRequest
from stream_app.receive.series_table import SeriesTable

# The table starts afresh past this many bytes for each of `max_series`, which holds a pair's series of usual length.
TABLE_BYTES_PER_SERIES = 2000
LEAST_TABLE_BYTES = 64 << 20


@dataclass(frozen=True)
class Batch:
    """The points of one request."""

    names: list[str]
    times: Times
    values: Values
    declared: Declarations


@dataclass(frozen=True)
class Translation:
    batch: Batch
    on_delivery: Callable[[], None]
    outcomes: dict[str, int]  # how many samples had each
    # What the sender is told was written. That is all that was valid, even if the settings leave it out.
    floats: int
    histograms: int
    fault: str | None  # of the first sample that is invalid


class Translator:
    def __init__(self, config: ReceiverConfig) -> None:
        self._config, self._table = config, SeriesTable(config)
        self._budget = max(TABLE_BYTES_PER_SERIES * config.max_series, LEAST_TABLE_BYTES)

    def translate(self, request: WriteRequest) -> Translation:
        if self._table.size > self._budget:
            self._table = SeriesTable(self._config)
        table, samples = self._table, request.samples
        table.learn_types(request.families)
        sent, stale = table.look_up(samples), samples.stale
        timely = (samples.times > -TIME_LIMIT) & (samples.times < TIME_LIMIT)
        valid = (sent["name"] == FILTERED) | ((sent["name"] >= 0) & timely)
        watched = np.flatnonzero(valid & (sent["name"] >= 0) & (self._config.receive_retire_stale | ~stale))
        kept = watched[table.replicas.wanted(sent["name"][watched], sent["replica"][watched], samples.times[watched])]

        rows, times = sent["name"][kept], samples.times[kept]
        declared = np.where(stale[kept], np.uint8(Declared.STALE), self._types(samples, sent, kept))
        valid_count, markers = int(valid.sum()), int(stale[kept].sum())
        return Translation(
            Batch(list(map(table.names.__getitem__, rows.tolist())), times, samples.values[kept], declared),
            partial(table.replicas.delivered, rows, sent["replica"][kept], times),
            {
                "written": len(kept) - markers,
                "stale": markers,
                "replica": len(watched) - len(kept),
                "filtered": valid_count - len(watched),
                "invalid": len(valid) - valid_count,
            },
            int(valid[: samples.floats].sum()),
            int(valid[samples.floats :].reshape(2, -1).all(axis=0).sum()),
            None if valid.all() else self._fault(samples, sent, valid, timely),
        )

    def _types(self, samples: Samples, sent: Records, kept: NDArray[np.intp]) -> Declarations:
        metrics = map(self._table.metrics.__getitem__, sent["metric"][kept].tolist())
        family_types = samples.types[samples.series[kept]].tolist()
        return np.fromiter(map(self._table.types.__getitem__, zip(metrics, family_types, strict=True)), np.uint8)

    def _fault(self, samples: Samples, sent: Records, valid: Flags, timely: Flags) -> str:
        first = int(valid.argmin())
        if not timely[first]:
            return f"a timestamp is not milliseconds {ACCEPTED_YEARS}"
        return self._table.fault(samples.labels()[samples.series[first]], sent["name"][first])
