"""What the JSON formats share: finding the objects in a message, their labels, and how deep they nest."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Raw

from detectors.core.names import series_name
from stream_app.formats.common.base import MALFORMED, PointBuffer
from stream_app.formats.common.memo import Memo

Shape = TypeVar("Shape")
Scalar = str | bool | int | float | None

# Levels of arrays and objects. Protobuf's own limit is the same, and OTLP, the deepest format, needs 14.
MAX_NESTING = 100
NO_LABELS = Raw()

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
# Python's json module writes NaN and Infinity, which JSON lacks. Strings are matched so as to be left alone.
_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]|\\.)*+"?)|NaN|-?Infinity')
_split_documents = msgspec.json.Decoder(Raw).decode_lines
_split_array = msgspec.json.Decoder(list[Raw]).decode
_parse_labels = msgspec.json.Decoder(dict[str, Scalar | list[Scalar]] | None).decode


def too_deep(message: bytes) -> bool:
    if message.count(b"[") + message.count(b"{") <= MAX_NESTING:
        return False
    if b"\\" in message:
        message = message.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = message.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = np.frombuffer(b"".join(marks.split(b'"')[::2]), np.uint8)
    return bool(_DEPTH_CHANGE[brackets].cumsum().max(initial=0) > MAX_NESTING)


def label_text(value: Any) -> str:
    """A label's value as text: numbers, booleans and lists as JSON."""
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def parse_labels(text: bytes) -> dict[str, str]:
    """The labels in a JSON object, but for empty ones and the metric's own name."""
    labels = (_parse_labels(text) if text else None) or {}
    return {key: formatted for key, value in labels.items() if (formatted := label_text(value)) and key != "__name__"}


LABELS = Memo[bytes, str](lambda text: series_name("", parse_labels(text)))
"""What follows the metric's name in a series' name. A series repeats its labels, so they are parsed once."""


class Objects(Generic[Shape]):
    """Reads a message of one object, an array of them, or lines of either."""

    def __init__(self, shape: type[Shape], read: Callable[[Shape, PointBuffer], None]) -> None:
        self._parse_all = msgspec.json.Decoder(shape | list[shape]).decode_lines  # type: ignore[valid-type]
        self._parse_one = msgspec.json.Decoder(shape).decode
        self._read = read

    def __call__(self, message: bytes, out: PointBuffer) -> None:
        try:
            documents = self._parse_all(message)
        except MALFORMED:
            out.each(self.read_one, _pieces(message))
        else:
            if list in map(type, documents):
                documents = [item for each in documents for item in (each if type(each) is list else (each,))]
            out.each(self._read, documents)

    def read_one(self, text: bytes | Raw, out: PointBuffer) -> None:
        self._read(self._parse_one(text), out)


def _pieces(message: bytes) -> Iterator[bytes | Raw]:
    """Split a malformed message, so that the error is confined to one piece."""
    if b"NaN" in message or b"Infinity" in message:
        message = _NOT_FINITE.sub(lambda found: found[1] or b"null", message)
    documents: Iterable[bytes | Raw]
    try:
        documents = _split_documents(message)
    except MALFORMED:
        documents = [line for line in message.splitlines() if line.strip()]
    for document in documents:
        try:
            yield from _split_array(document)
        except MALFORMED:
            yield document
