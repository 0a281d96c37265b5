"""Every wire format, by the name that the `format` setting takes."""

from importlib import import_module

from detectors.core.errors import OutvoteError
from stream_app.formats.common.base import Format

# The module that defines each as `FORMAT`. Only those in use are imported, as protobuf is slow to load.
FORMATS = {
    "outvote": "native",
    "influx": "influx",
    "telegraf": "telegraf",
    "prometheus": "prometheus",
    "otlp": "otlp_protobuf",
    "otlp_json": "otlp_json",
    "vector": "vector",
    "collectd": "collectd",
    "graphite": "graphite",
}


def load_format(name: str) -> Format:
    if name not in FORMATS:
        raise OutvoteError(f"unknown format {name!r}: choose from {', '.join(FORMATS)}")
    return import_module(f"{__package__}.{FORMATS[name]}").FORMAT
