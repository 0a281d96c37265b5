"""A real Prometheus that holds given samples. They go in by remote write, whose protobuf is small enough to spell."""

import struct

import cramjam
import httpx

from tests.support.prometheus import Prometheus


class WritablePrometheus(Prometheus):
    def prepare(self):
        return [*super().prepare(), "--web.enable-remote-write-receiver"]

    def write(self, series):
        """Take (labels, milliseconds, values) for each series, oldest first: it refuses what is older than it has."""
        request = b"".join(_field(1, _series(*each)) for each in series)
        headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
        body = bytes(cramjam.snappy.compress_raw(request))
        httpx.post(f"{self.url}/api/v1/write", content=body, headers=headers, timeout=600).raise_for_status()


def _series(labels, times, values):
    pairs = (_field(1, _field(1, key.encode()) + _field(2, text.encode())) for key, text in sorted(labels.items()))
    samples = (
        _field(2, b"\x09" + struct.pack("<d", value) + b"\x10" + _varint(int(time)))
        for time, value in zip(times, values, strict=True)
    )
    return b"".join([*pairs, *samples])


def _field(number, data):
    return bytes([number << 3 | 2]) + _varint(len(data)) + data


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
