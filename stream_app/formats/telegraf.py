"""Telegraf's JSON: `{"fields":{"usage_user":12.5},"name":"cpu","tags":{"host":"web1"},"timestamp":1767225600}`."""

from types import NoneType

import msgspec

from stream_app.formats.common.base import Format, PointBuffer, Timestamp
from stream_app.formats.common.documents import LABELS, NO_LABELS, Objects


class Metric(msgspec.Struct, gc=False):
    name: str
    fields: dict[str, float | bool | str | list | dict | None]
    tags: msgspec.Raw = NO_LABELS
    timestamp: Timestamp = None


class Batch(msgspec.Struct, gc=False):
    metrics: list[msgspec.Raw]


def name_prefix(measurement: str) -> str:
    """As Telegraf names a field for Prometheus. What it scraped from Prometheus keeps its name."""
    return "" if measurement == "prometheus" else f"{measurement}_"


def _read_metric(metric: Metric, out: PointBuffer) -> None:
    prefix, labels = name_prefix(metric.name), LABELS[bytes(metric.tags)]
    out.check_name(prefix, labels)
    for field, value in metric.fields.items():
        if isinstance(value, (float, bool, NoneType)):
            out.add(f"{prefix}{field}{labels}", metric.timestamp, value)


_METRICS = Objects(Metric, _read_metric)
_BATCHES = Objects(Batch, lambda batch, out: out.each(_METRICS.read_one, batch.metrics))


def read(message: bytes, out: PointBuffer) -> None:
    batched = message.lstrip(b"{ \t\r\n").startswith(b'"metrics"')
    (_BATCHES if batched else _METRICS)(message, out)


FORMAT = Format(read, json=True)
