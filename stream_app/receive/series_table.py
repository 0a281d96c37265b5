"""What follows from a series' labels as they were sent. It is worked out once, as every request repeats them."""

import logging
import sys
from itertools import repeat

import numpy as np

from detectors.core.names import series_name
from detectors.core.records import Records, grown, new_records, record, take
from stream_app.formats import Limits
from stream_app.formats.common.catalogue import FILTERED, Catalogue
from stream_app.receive.config import ReceiverConfig
from stream_app.receive.metric_types import MetricTypes
from stream_app.receive.protocol import Samples, parse_labels
from stream_app.receive.replicas import Replicas

ENTRY_OVERHEAD = 300  # bytes that Python spends on a series or a metric, besides its text
INVALID = -100  # beside the catalogue's codes

_NEW = -1
_SENT = record(
    name="i4",  # its number in the catalogue, or a negative code
    metric="i4",
    replica="i8",  # a hash of the labels that are dropped
)
log = logging.getLogger(__name__)


class SeriesTable:
    """It only grows. Its owner starts a new one when `size`, in bytes, is too large."""

    def __init__(self, config: ReceiverConfig) -> None:
        self._config, self._metric_numbers = config, dict[str, int]()
        self._rows, self._sent = dict[bytes, int](), new_records(_SENT, 0)
        self._catalogue = Catalogue(
            config.include, config.exclude, Limits(config.max_name_length, max_names=sys.maxsize)
        )
        self.names, self.metrics, self.size = self._catalogue.names, list[str](), 0
        self.types, self.replicas = MetricTypes(self._metric_numbers), Replicas()
        self._warn_of_up = config.receive_retire_stale

    def look_up(self, samples: Samples) -> Records:
        """A record for each sample."""
        rows = np.fromiter(map(self._rows.get, samples.keys, repeat(_NEW)), np.intp, len(samples.keys))
        if new := np.flatnonzero(rows == _NEW).tolist():
            labels = samples.labels()
            rows[new] = [self._enter(samples.keys[index], labels[index]) for index in new]
        return take(self._sent, rows[samples.series])

    def learn_types(self, families: list[tuple[bytes, int]]) -> None:
        longest = self._config.max_name_length
        named = [(name.decode(errors="replace"), kind) for name, kind in families if len(name) <= longest]
        if named:
            self.size += self.types.learn(named) * (ENTRY_OVERHEAD + max(len(name) for name, _ in named))

    def fault(self, labels: bytes, code: int) -> str:
        """Why a series has a code other than `FILTERED`."""
        try:
            metric, _ = parse_labels(labels)
        except ValueError as error:
            return str(error)
        return f"{self._catalogue.refusals[code]}, in {metric[:100]!a}"

    def _enter(self, key: bytes, labels: bytes) -> int:
        if key not in self._rows:
            row = self._rows[key] = len(self._rows)
            self._sent = grown(self._sent, row + 1)
            self._sent[row] = self._describe(labels)
            self.size += len(key) + len(labels) + ENTRY_OVERHEAD
        return self._rows[key]

    def _describe(self, text: bytes) -> tuple[int, int, int]:
        try:
            metric, labels = parse_labels(text)
        except ValueError:
            return INVALID, 0, 0
        replica = hash(tuple([labels.pop(name, "") for name in self._config.receive_drop_labels]))
        number = self._catalogue.number(series_name(metric, labels))
        if number == FILTERED and metric == "up" and self._warn_of_up:
            self._warn_of_up = False
            log.warning(
                "`include` or `exclude` leaves out `up`, so a target that is down goes unnoticed: its series retire. "
                "Watch `up`, or set receive_retire_stale = false"
            )
        if metric not in self._metric_numbers:
            self._metric_numbers[metric] = len(self.metrics)
            self.metrics.append(metric)
        return number, self._metric_numbers[metric], replica
