"""Points as columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]
"""Milliseconds since the epoch, UTC."""
NEVER = -(2**62)
"""A time before all others, from which any time can still be subtracted."""
FOREVER = -NEVER
Values = NDArray[np.float64]
Rows = NDArray[np.int32]
Flags = NDArray[np.bool_]
Declarations = NDArray[np.uint8]
"""A `Declared` for each point."""


def rows_where(which: Flags) -> Rows:
    return np.flatnonzero(which).astype(np.int32)


class Declared(IntEnum):
    """What a producer says that a value is. These numbers are stored."""

    NOTHING = 0
    COUNTER = 1  # a running total
    GAUGE = 2
    INCREMENT = 3  # an amount to add to a total
    SAMPLE = 4  # one of several observations, whose mean is wanted
    STALE = 5  # no value: the series has ended, unless it sends again


DeclaredTypes = Mapping[str, Declared]
"""By name, the series whose producer declares their type."""
UNDECLARED: DeclaredTypes = MappingProxyType({})


@dataclass(frozen=True)
class Series:
    """One series' points in time order. `labels` marks the points of known incidents."""

    name: str
    times: Times
    values: Values
    labels: Flags | None = None
    declared: Declared = Declared.NOTHING  # by its producer
    muted: Flags | None = None  # the points that are not to be judged or learned

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice | Flags) -> "Series":
        labels, muted = (None if flags is None else flags[part] for flags in (self.labels, self.muted))
        return Series(self.name, self.times[part], self.values[part], labels, self.declared, muted)

    def muting(self, more: Flags) -> "Series":
        return replace(self, muted=more if self.muted is None else self.muted | more)


@dataclass(frozen=True)
class Points:
    """Points of any mix of series, in any order. `series` indexes `names`; a missing value is NaN."""

    names: list[str]
    series: Rows
    times: Times
    values: Values
    labels: Flags | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice | Flags | NDArray[np.intp]) -> "Points":
        labels = None if self.labels is None else self.labels[part]
        return Points(self.names, self.series[part], self.times[part], self.values[part], labels)

    def places(self) -> dict[str, NDArray[np.intp]]:
        """For each series that has points, where those are."""
        order = np.argsort(self.series, kind="stable")
        parts = np.split(order, np.bincount(self.series, minlength=len(self.names)).cumsum())
        return {name: own for name, own in zip(self.names, parts, strict=False) if len(own)}

    def as_series(self, name: str) -> Series:
        return Series(name, self.times, self.values, self.labels)

    def by_series(self) -> Iterator[Series]:
        """Each series that has points, sorted by time. Points that share a timestamp keep their order."""
        for name, own in self.places().items():
            yield self.series_at(name, own)

    def series_at(self, name: str, places: NDArray[np.intp]) -> Series:
        return self[places[np.argsort(self.times[places], kind="stable")]].as_series(name)
