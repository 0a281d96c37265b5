"""Points as columns, and the spelling of a series' name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]
"""Milliseconds since the epoch, UTC."""
NEVER = -(2**62)
"""A time before all others, from which any time can still be subtracted."""
Values = NDArray[np.float64]
Rows = NDArray[np.int32]
Flags = NDArray[np.bool_]

_LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_ESCAPED = re.compile(r'\\([\\"n])')
_LABEL = re.compile(r'\s*+([^\s=,{}"]++)\s*=\s*"((?:[^"\\]|\\.)*+)"\s*(?:,\s*)?')
_LABEL_SETS = re.compile(rf"(?:\{{(?:{_LABEL.pattern})*\}})+")


def series_name(name: str, labels: Mapping[str, str]) -> str:
    """Spell a series as Prometheus does: labels sorted, and an empty label the same as none.

    >>> series_name("cpu", {"mode": "user", "host": "web1", "zone": ""})
    'cpu{host="web1",mode="user"}'
    """
    pairs = ",".join(f'{key}="{text.translate(_LABEL_ESCAPES)}"' for key, text in sorted(labels.items()) if text)
    return f"{name}{{{pairs}}}" if pairs else name


def respell(written: str, labels: Mapping[str, str]) -> str:
    """`series_name` for a name that may hold labels of its own, in any order and spacing. Later labels win.

    >>> respell('up{job="api", a="1"}', {"host": "web1"})
    'up{a="1",host="web1",job="api"}'
    >>> respell("up{not labels}", {})
    'up{not labels}'
    """
    name, own = written.partition("{")[0], {}
    if _LABEL_SETS.fullmatch(written, len(name)):
        own = {key: _ESCAPED.sub(_unescape, text) for key, text in _LABEL.findall(written, len(name))}
    else:
        name = written
    own.update(labels)
    return series_name(own.pop("__name__", name), own)


def _unescape(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]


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
            yield self[own[np.argsort(self.times[own], kind="stable")]].as_series(name)
