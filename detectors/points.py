"""Points as columns, and the spelling of a series' name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]
"""Milliseconds since the epoch, UTC."""
Values = NDArray[np.float64]
Rows = NDArray[np.int32]
Flags = NDArray[np.bool_]

_LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def series_name(name: str, labels: Mapping[str, str]) -> str:
    """Spell a series as Prometheus does: labels sorted, and an empty label the same as none.

    >>> series_name("cpu", {"mode": "user", "host": "web1", "zone": ""})
    'cpu{host="web1",mode="user"}'
    """
    pairs = ",".join(f'{key}="{text.translate(_LABEL_ESCAPES)}"' for key, text in sorted(labels.items()) if text)
    return f"{name}{{{pairs}}}" if pairs else name


@dataclass(frozen=True)
class Series:
    """One series' points in time order. `labels` marks the points of known incidents."""

    name: str
    times: Times
    values: Values
    labels: Flags | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice | Flags) -> "Series":
        return Series(
            self.name, self.times[part], self.values[part], None if self.labels is None else self.labels[part]
        )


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

    def by_series(self) -> Iterator[Series]:
        """Each series that has points, sorted by time. Points that share a timestamp keep their order."""
        order = np.argsort(self.series, kind="stable")
        edges = np.append(0, np.bincount(self.series, minlength=len(self.names)).cumsum())
        for name, (start, stop) in zip(self.names, pairwise(edges), strict=True):
            if start < stop:
                own = order[start:stop]
                part = self[own[np.argsort(self.times[own], kind="stable")]]
                yield Series(name, part.times, part.values, part.labels)
