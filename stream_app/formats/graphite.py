"""Graphite plaintext: `web1.cpu.user 12.5 1767225600`, or with tags `cpu.user;host=web1 12.5 1767225600`."""

from detectors.core.names import series_name
from stream_app.formats.common.base import Format, PointBuffer
from stream_app.formats.common.memo import Memo

# Carbon's way of saying "when it arrives".
NOW = -1


def _name(path: str) -> str:
    name, *tags = path.split(";")
    labels = {}
    for tag in tags:
        key, equals, labels[key] = tag.partition("=")
        if not (key and equals):
            raise ValueError(f"the tag {tag!r} is not key=value")
    return series_name(name, labels)


_TAGGED = Memo(_name)


def _read_line(line: str, out: PointBuffer) -> None:
    match line.split():
        case [path, value, time]:
            epoch = float(time)
            out.add(_TAGGED[path] if ";" in path else path, None if epoch == NOW else epoch, float(value))
        case [_, *_]:
            raise ValueError("a line must be a path, a value and a time")


def read(message: bytes, out: PointBuffer) -> None:
    out.each(_read_line, message.decode(errors="surrogateescape").rstrip().split("\n"))


FORMAT = Format(read)
