"""The same samples as each producer would write them. A new format needs a line in WRITERS to get the shared checks."""

import json
import re
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from detectors.core.names import canonical_name
from stream_app.formats import Decoder

START = 1_767_225_600_000
RECORD_TIME = START + 999_000


class Sample(NamedTuple):
    group: str
    field: str
    host: str
    time: int
    value: float

    @property
    def metric(self):
        return f"{self.group}_{self.field}"

    @property
    def point(self):
        """What every format must decode it to."""
        return canonical_name(self.metric, {"host": self.host}), self.time, self.value

    @property
    def rfc3339(self):
        return datetime.fromtimestamp(self.time / 1000, UTC).isoformat().replace("+00:00", "Z")


def decode(format, *messages, **options):
    """The points as (name, time, value), and the decoder's whole result."""
    decoder = Decoder(format, **options)
    decoded = decoder.decode(messages, np.full(len(messages), RECORD_TIME))
    names = [decoder.names[number] for number in decoded.series]
    return list(zip(names, decoded.times.tolist(), decoded.values.tolist(), strict=True)), decoded


def lines(documents):
    return "\n".join(json.dumps(document, separators=(",", ":")) for document in documents).encode()


def _measurements(samples):
    for (group, host, time), members in groupby(samples, lambda each: (each.group, each.host, each.time)):
        yield group, host, time, {each.field: each.value for each in members}


def outvote(samples):
    return lines({"series": each.point[0], "timestamp": each.time, "value": each.value} for each in samples)


def influx(samples):
    def escaped(text):
        return re.sub(r"([ ,=])", r"\\\1", text)

    def line(group, host, time, fields):
        formatted = ",".join(f"{escaped(field)}={value}" for field, value in fields.items())
        return f"{escaped(group)},host={escaped(host)} {formatted} {time}000000\n"

    return "".join(line(*measurement) for measurement in _measurements(samples)).encode()


def telegraf(samples):
    return lines(
        {"fields": fields, "name": group, "tags": {"host": host}, "timestamp": time / 1000}
        for group, host, time, fields in _measurements(samples)
    )


def prometheus(samples):
    return lines(
        {
            "labels": {"__name__": each.metric, "host": each.host},
            "name": each.metric,
            "timestamp": each.rfc3339,
            "value": str(each.value),
        }
        for each in samples
    )


def otlp_request(samples):
    request = ExportMetricsServiceRequest()
    source = request.resource_metrics.add()
    source.resource.attributes.add(key="telemetry.sdk.language", value={"string_value": "python"})
    scope = source.scope_metrics.add()
    for name, members in groupby(samples, lambda each: each.metric):
        gauge = scope.metrics.add(name=name).gauge
        for each in members:
            host = {"key": "host", "value": {"string_value": each.host}}
            gauge.data_points.add(attributes=[host], time_unix_nano=each.time * 10**6, as_double=each.value)
    return request


def otlp_json(request):
    return MessageToJson(request, indent=None, use_integers_for_enums=True).encode()


def vector(samples):
    def event(each):
        identity = {"name": each.field, "namespace": each.group, "tags": {"host": each.host}}
        return identity | {"timestamp": each.rfc3339, "kind": "absolute", "gauge": {"value": each.value}}

    return lines({"metric": event(each)} for each in samples)


def collectd(samples):
    def value_list(group, host, time, fields):
        values = {"values": list(fields.values()), "dstypes": ["gauge"] * len(fields), "dsnames": list(fields)}
        identity = {"host": host, "plugin": group, "plugin_instance": "", "type": group, "type_instance": ""}
        return values | {"time": time / 1000, "interval": 10.0} | identity

    return lines([[value_list(*measurement) for measurement in _measurements(samples)]])


def graphite(samples):
    return "".join(f"{each.metric};host={each.host} {each.value} {each.time / 1000}\r\n" for each in samples).encode()


WRITERS = {
    "outvote": outvote,
    "influx": influx,
    "telegraf": telegraf,
    "prometheus": prometheus,
    "otlp": lambda samples: otlp_request(samples).SerializeToString(),
    "otlp_json": lambda samples: otlp_json(otlp_request(samples)),
    "vector": vector,
    "collectd": collectd,
    "graphite": graphite,
}
