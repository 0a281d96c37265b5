"""prometheus-kafka-adapter's JSON: one sample to a message, with its value as a string."""

from collections.abc import Iterable

import msgspec

from stream_app.formats.common.base import FastPath, Format, PointBuffer, Timestamp
from stream_app.formats.common.documents import LABELS, Objects


class Sample(msgspec.Struct, gc=False):
    name: str
    labels: msgspec.Raw
    value: str | float
    timestamp: Timestamp


def _read_sample(sample: Sample, out: PointBuffer) -> None:
    out.add(sample.name + LABELS[bytes(sample.labels)], sample.timestamp, float(sample.value))


def _names(samples: list[Sample]) -> Iterable[str]:
    return [sample.name + LABELS[bytes(sample.labels)] for sample in samples]


FORMAT = Format(
    Objects(Sample, _read_sample), json=True, fast_path=FastPath(msgspec.json.Decoder(Sample).decode, _names)
)
