"""Outvote's own JSON: `{"series": "web1.cpu", "timestamp": 1767225600, "value": 12.5}`, with optional `labels`."""

from collections.abc import Iterable

import msgspec

from stream_app.formats.common.base import FastPath, Format, PointBuffer, Timestamp
from stream_app.formats.common.documents import LABELS, NO_LABELS, Objects


class Point(msgspec.Struct, gc=False):
    series: str
    value: float | bool | str | None
    timestamp: Timestamp = None
    labels: msgspec.Raw = NO_LABELS


def _read_point(point: Point, out: PointBuffer) -> None:
    name = point.series if point.labels is NO_LABELS else point.series + LABELS[bytes(point.labels)]
    out.add(name, point.timestamp, None if point.value is None else float(point.value))


def _names(points: list[Point]) -> Iterable[str]:
    return [
        point.series if point.labels is NO_LABELS else point.series + LABELS[bytes(point.labels)] for point in points
    ]


FORMAT = Format(Objects(Point, _read_point), json=True, fast_path=FastPath(msgspec.json.Decoder(Point).decode, _names))
