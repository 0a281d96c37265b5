"""The answers of Prometheus' query API, whether from a server or saved in a file."""

import re
from operator import itemgetter

import msgspec
import numpy as np

from detectors.core.durations import SECOND
from detectors.core.names import series_name
from detectors.core.points import Points

# Any other warning is an error that the server went on from, such as a failed store or remote read.
_HARMLESS = re.compile(r"PromQL (info|warning):|no store\w* matched", re.IGNORECASE)


class Stream(msgspec.Struct, gc=False):
    metric: dict[str, str]
    values: list[tuple[float, str]] | None = None  # a native histogram has none
    value: tuple[float, str] | None = None  # of an instant query

    @property
    def samples(self) -> list[tuple[float, str]]:
        return [self.value] if self.value else self.values or []


class Data(msgspec.Struct):
    result: list[Stream] | None = None
    warnings: list[str] | None = None  # where early versions of Thanos put them


class Answer(msgspec.Struct):
    status: str
    data: Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    partial: bool = msgspec.field(default=False, name="isPartial")

    @property
    def all_warnings(self) -> list[str]:
        return self.warnings or (self.data.warnings if self.data else None) or []

    @property
    def gap(self) -> str | None:
        """Why the answer is partial, if it is."""
        faults = (warning for warning in self.all_warnings if not _HARMLESS.match(warning))
        return next(faults, "a storage node is down" if self.partial else None)


def points_of(streams: list[Stream], unnamed: str) -> Points:
    names = [series_name(stream.metric.pop("__name__", unnamed), stream.metric) for stream in streams]
    samples = [sample for stream in streams for sample in stream.samples]
    series = np.arange(len(streams), dtype=np.int32).repeat([len(stream.samples) for stream in streams])
    times = np.rint(np.fromiter(map(itemgetter(0), samples), float, len(samples)) * SECOND).astype(np.int64)
    values = np.fromiter(map(float, map(itemgetter(1), samples)), float, len(samples))
    return Points(names, series, times, values)
