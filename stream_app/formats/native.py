"""Outvote's own JSON: `{"series": "web1.cpu", "timestamp": 1767225600, "value": 12.5}`, with optional `labels`."""

from collections.abc import Iterable, Iterator
from itertools import repeat

import msgspec
import numpy as np

from detectors.core.events import rfc3339
from detectors.core.points import Declarations, Times, Values
from stream_app.formats.common.base import COUNTER, GAUGE, NOTHING, STALE, FastPath, Format, PointBuffer, Timestamp
from stream_app.formats.common.documents import LABELS, NO_LABELS, Objects

# Readers tell a timestamp's unit by its size. Milliseconds before 1980 could pass for seconds.
UNMISTAKABLE = 315_532_800_000

_DECLARED_KEY = "__declared__"  # one that no producer has among its own extra keys
_DECLARED: dict[str | None, int] = {"counter": COUNTER, "gauge": GAUGE, "stale": STALE}
_WORDS = {declared: word for word, declared in _DECLARED.items()}


class Point(msgspec.Struct, gc=False):
    series: str
    value: float | bool | str | None
    timestamp: Timestamp = None
    labels: msgspec.Raw = NO_LABELS
    declared: str | None = msgspec.field(default=None, name=_DECLARED_KEY)


class _Written(msgspec.Struct, gc=False, omit_defaults=True):
    series: str
    timestamp: int | str
    value: float
    declared: str | None = msgspec.field(default=None, name=_DECLARED_KEY)


def encode_points(
    names: Iterable[str], times: Times, values: Values, declared: Declarations | None = None
) -> Iterator[bytes]:
    """A message for each point, with no Python call for any."""
    timestamps = times.tolist()
    if (times < UNMISTAKABLE).any():
        timestamps = [time if time >= UNMISTAKABLE else rfc3339(time) for time in timestamps]
    words = repeat(None) if declared is None else map(_WORDS.get, declared.tolist())
    return map(msgspec.json.Encoder().encode, map(_Written, names, timestamps, values.tolist(), words))


def _read_point(point: Point, out: PointBuffer) -> None:
    name = point.series if point.labels is NO_LABELS else point.series + LABELS[bytes(point.labels)]
    value = None if point.value is None else float(point.value)
    out.add(name, point.timestamp, value, _DECLARED.get(point.declared, NOTHING))


def _names(points: list[Point]) -> Iterable[str]:
    return [
        point.series if point.labels is NO_LABELS else point.series + LABELS[bytes(point.labels)] for point in points
    ]


def _declared(points: list[Point]) -> Declarations:
    if not any(words := [point.declared for point in points]):
        return np.zeros(len(points), np.uint8)
    return np.fromiter(map(_DECLARED.get, words, repeat(NOTHING)), np.uint8, len(points))


FORMAT = Format(
    Objects(Point, _read_point), json=True, fast_path=FastPath(msgspec.json.Decoder(Point).decode, _names, _declared)
)
