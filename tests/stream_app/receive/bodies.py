"""Remote write requests, written by Google's protobuf library from the protocol's schemas."""

import struct
from dataclasses import dataclass, field

import cramjam
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from stream_app.receive.protocol import V1, V2

STALE = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))[0]
START = 1_767_225_600_000
COUNTER, GAUGE, HISTOGRAM, GAUGE_HISTOGRAM, SUMMARY = 1, 2, 3, 4, 5

# Each field's name, number and type. A star repeats it. Texts are bytes, so that a test can write what is not UTF-8.
SCHEMAS = {
    "Label": "name 1 bytes, value 2 bytes",
    "Sample": "value 1 double, timestamp 2 int64",
    "Exemplar": "value 2 double",
    "Histogram": "count_int 1 uint64, count_float 2 double, sum 3 double, reset_hint 14 int64, timestamp 15 int64",
    "Metadata": "type 1 int64, metric_family_name 2 bytes",
    "Series1": "labels 1 *Label, samples 2 *Sample, exemplars 3 *Exemplar, histograms 4 *Histogram",
    "Request1": "timeseries 1 *Series1, metadata 3 *Metadata",
    "Series2": "labels_refs 1 *uint64, samples 2 *Sample, histograms 3 *Histogram, exemplars 4 *Exemplar, "
    "metadata 5 Metadata",
    "Request2": "symbols 4 *bytes, timeseries 5 *Series2",
}


def _classes():
    file, kinds = descriptor_pb2.FileDescriptorProto(name="write", syntax="proto3"), descriptor_pb2.FieldDescriptorProto
    for message, fields in SCHEMAS.items():
        described = file.message_type.add(name=message)
        for name, number, kind in map(str.split, fields.split(", ")):
            label, kind = kinds.LABEL_REPEATED if "*" in kind else kinds.LABEL_OPTIONAL, kind.lstrip("*")
            typed = {"type_name": kind} if kind in SCHEMAS else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=name, number=int(number), label=label, **typed)
    types = descriptor_pool.DescriptorPool().Add(file).message_types_by_name
    return {
        V1: message_factory.GetMessageClass(types["Request1"]),
        V2: message_factory.GetMessageClass(types["Request2"]),
    }


REQUESTS = _classes()


@dataclass
class Sent:
    """One series in a request."""

    metric: str | bytes
    labels: dict = field(default_factory=dict)
    samples: list = field(default_factory=lambda: [(START, 1.0)])
    type: int = 0  # 2.0 alone sends it with the series
    histograms: list = field(default_factory=list)
    exemplars: int = 0

    def strings(self):
        pairs = [("__name__", self.metric), *(self.labels.items() if isinstance(self.labels, dict) else self.labels)]
        return [text if isinstance(text, bytes) else text.encode() for pair in pairs for text in pair]


def plain(series, message=V1, families=()):
    request, symbols = REQUESTS[message](), {b"": 0}
    for each in series:
        strings = each.strings()
        written = request.timeseries.add(
            samples=[{"timestamp": time, "value": value} for time, value in each.samples],
            histograms=each.histograms,
            exemplars=[{"value": 1}] * each.exemplars,
        )
        if message == V1:
            for name, value in zip(strings[::2], strings[1::2], strict=True):
                written.labels.add(name=name, value=value)
        else:
            written.labels_refs.extend(symbols.setdefault(text, len(symbols)) for text in strings)
            written.metadata.type = each.type
    if message == V2:
        request.symbols.extend(symbols)
    for name, kind in families:
        request.metadata.add(metric_family_name=name.encode(), type=kind)
    return request.SerializeToString()


def snappy(data):
    return bytes(cramjam.snappy.compress_raw(data))


def body(series, message=V1, families=()):
    return snappy(plain(series, message, families))


def headers(message=V1):
    return {"Content-Type": f"application/x-protobuf;proto={message}", "Content-Encoding": "snappy"}
