"""Influx line protocol, Telegraf's default: `cpu,host=web1 usage_user=12.5,procs=42i 1767225600000000000`."""

import re

from detectors.core.names import series_name
from stream_app.formats.common.base import Format, PointBuffer
from stream_app.formats.common.memo import Memo
from stream_app.formats.telegraf import name_prefix

_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], 1.0) | dict.fromkeys(
    ["f", "F", "false", "False", "FALSE"], 0.0
)
_STRING = r'="(?:[^"\\]|\\.)*+"(?=[,\s]|\Z)'
_STRINGS = re.compile(_STRING, re.DOTALL)
# A string field may hold line breaks.
_LINES = re.compile(rf"(?:{_STRING}|[^\n=]++|=)++", re.DOTALL)
_UP_TO = {mark: re.compile(rf"(?:[^{mark}\\]|\\.?)++") for mark in " ,="}
_ESCAPE = re.compile(r"\\([ ,=])")


def _split(text: str, mark: str) -> list[str]:
    """The parts between the marks that no backslash escapes."""
    return _UP_TO[mark].findall(text) if "\\" in text else text.split(mark)


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


def _parse_head(head: str) -> tuple[str, str]:
    """What comes before and after a field's name in the name of its series."""
    measurement, *tags = _split(head, ",")
    if not measurement or head.startswith(","):
        raise ValueError("a line must start with a measurement")
    labels = {}
    for tag in tags:
        key, *value = _split(tag, "=") or [""]
        if not (key and value):
            raise ValueError(f"the tag {tag!r} is not key=value")
        labels[_unescape(key)] = _unescape("=".join(value))
    return name_prefix(_unescape(measurement)), series_name("", labels)


_HEADS = Memo(_parse_head)


def _read_line(line: str, out: PointBuffer) -> None:
    line = line.strip()
    if not line or line[0] == "#":
        return
    escaped = "\\" in line
    head = _split(line, " ")[0] if escaped else line.partition(" ")[0]
    rest = line[len(head) :]
    if '"' in rest:
        rest = _STRINGS.sub('=""', rest)
    parts = _split(rest.lstrip(), " ") if escaped else rest.split()
    if not 1 <= len(parts) <= 2:
        raise ValueError("a line must be a measurement and its tags, then fields, then an optional time")
    timestamp = float(parts[1]) if len(parts) == 2 else None
    prefix, labels = _HEADS[head]
    out.check_name(prefix, labels)
    for field in _split(parts[0], ",") if escaped else parts[0].split(","):
        key, _, text = field.rpartition("=")
        if key and text == '""':
            continue
        try:
            if not key:
                raise ValueError(f"the field {field!r} is not key=value")
            value = _BOOLEANS[text] if text in _BOOLEANS else float(text[:-1] if text[-1:] in "iu" else text)
        except ValueError as error:
            out.skip(error)
        else:
            out.add(f"{prefix}{_unescape(key) if escaped else key}{labels}", timestamp, value)


def read(message: bytes, out: PointBuffer) -> None:
    text = message.decode(errors="surrogateescape").rstrip()
    out.each(_read_line, _LINES.findall(text) if '"' in text else text.split("\n"))


FORMAT = Format(read)
