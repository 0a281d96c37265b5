"""collectd's JSON, as its write_kafka plugin sends it: an array of value lists."""

from itertools import chain, repeat

import msgspec

from detectors.core.names import series_name
from stream_app.formats.common.base import GAUGE, NOTHING, Format, PointBuffer, Timestamp
from stream_app.formats.common.documents import Objects
from stream_app.formats.common.memo import Memo


class ValueList(msgspec.Struct, gc=False):
    values: list[float | None]
    dsnames: list[str]
    host: str
    plugin: str
    type: str
    plugin_instance: str = ""
    type_instance: str = ""
    time: Timestamp = None
    dstypes: list[str] = []


_LABEL_NAMES = ("host", "plugin_instance", "type_instance")
_LABELS = Memo[tuple[str, str, str], str](lambda texts: series_name("", dict(zip(_LABEL_NAMES, texts, strict=True))))


def _read_list(item: ValueList, out: PointBuffer) -> None:
    if len(item.values) != len(item.dsnames):
        raise ValueError("`values` and `dsnames` differ in length")
    name = item.plugin if item.plugin == item.type else f"{item.plugin}_{item.type}"
    labels = _LABELS[item.host, item.plugin_instance, item.type_instance]
    out.check_name(name, labels)
    # `dstypes` says "derive" whether or not StoreRates has already made a rate of the value, so it says nothing.
    for source, value, kind in zip(item.dsnames, item.values, chain(item.dstypes, repeat("")), strict=False):
        series = name + labels if source == "value" else f"{name}_{source}{labels}"
        out.add(series, item.time, value, GAUGE if kind == "gauge" else NOTHING)


FORMAT = Format(Objects(ValueList, _read_list), json=True)
