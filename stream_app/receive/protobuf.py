"""Reading many protobuf messages of one type at once, a column for each field, with no Python object for any.

The kernels check every length against its message's end. They report a fault by their result, as Numba leaks a
kernel's arrays when it raises.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Rows, Values
from detectors.core.records import Records, record, take
from detectors.jit import inline, kernel
from stream_app.receive.errors import Malformed, TooLarge

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

MAX_FIELDS = 4_000_000  # of one type's messages together, which bounds their columns to some 100 MB
VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
# UTF-8 has none of these bytes. So the first two can divide any text, and the last keeps a text invalid.
END_OF_STRING, END_OF_GROUP, NOT_UTF8 = 0xFF, 0xFE, 0xF8

_FIELD = record(owner="i4", tag="u4", start="i4", stop="i4", bits="i8")
_BEYOND = 2**62  # the place after a field that is broken
_BROKEN, _TOO_MANY = -1, -2


class Spans(NamedTuple):
    """Stretches of a body, such as strings."""

    starts: Rows
    stops: Rows

    def take(self, which: NDArray[np.integer]) -> "Spans":
        return Spans(self.starts[which], self.stops[which])

    def of(self, body: Bytes) -> list[bytes]:
        whole = body.tobytes() if len(self.starts) else b""
        return [whole[start:stop] for start, stop in zip(self.starts.tolist(), self.stops.tolist(), strict=True)]

    def size(self) -> int:
        return int((self.stops - self.starts).sum(dtype=np.int64))


class Messages:
    """Fields that are not asked for are passed over. One that is absent has protobuf's default."""

    def __init__(self, body: Bytes, spans: Spans, owners: Rows) -> None:
        self.body, self.spans = body, spans
        self.owners = owners  # the message of the level above that each belongs to
        fields = np.empty(min(spans.size() // 2, MAX_FIELDS), _FIELD)
        self._fields = fields[: _checked(_scan(body, *spans, fields))]

    @classmethod
    def one(cls, body: Bytes) -> "Messages":
        first = np.zeros(1, np.int32)
        return cls(body, Spans(first, first + len(body)), first)

    def __len__(self) -> int:
        return len(self.owners)

    def count(self, number: int) -> int:
        """Of the messages or strings in a repeated field."""
        return int(np.count_nonzero(self._fields["tag"] == number << 3 | DELIMITED))

    def messages(self, number: int) -> "Messages":
        owners, starts, stops = _every(self._fields, number << 3 | DELIMITED)
        return Messages(self.body, Spans(starts, stops), owners)

    def strings(self, number: int) -> Spans:
        """Those of a repeated field."""
        return Spans(*_every(self._fields, number << 3 | DELIMITED)[1:])

    def string(self, number: int) -> Spans:
        return Spans(*_last(self._fields, number << 3 | DELIMITED, len(self))[1:])

    def integer(self, number: int) -> Integers:
        return _last(self._fields, number << 3 | VARINT, len(self))[0]

    def double(self, number: int) -> Values:
        return _last(self._fields, number << 3 | FIXED64, len(self))[0].view(np.float64)

    def integers(self, number: int) -> tuple[Integers, Rows]:
        """Those of a repeated field, packed or not, and the message that each is in."""
        fields = take(self._fields, (self._fields["tag"] | DELIMITED) == number << 3 | DELIMITED)
        room = min(Spans(fields["start"], fields["stop"]).size(), MAX_FIELDS)
        integers, owners = np.empty(room, np.int64), np.empty(room, np.int32)
        count = _checked(_unpack(self.body, fields, integers, owners))
        return integers[:count], owners[:count]


def grouped_strings(body: Bytes, strings: Spans, owners: Rows, groups: int) -> list[bytes]:
    """For each group, its strings joined, each followed by `END_OF_STRING`. `owners` is in order."""
    text = np.empty(strings.size() + len(owners) + groups, np.uint8)
    _join(body, *strings, owners, groups, text)
    return text.tobytes().split(bytes([END_OF_GROUP]))[:groups]


def _checked(count: int) -> int:
    if count == _BROKEN:
        raise Malformed("the body is not valid protobuf")
    if count == _TOO_MANY:
        raise TooLarge(f"the request has more than {MAX_FIELDS:,} fields: send fewer samples at once")
    return count


@kernel
def _scan(body: Bytes, starts: Rows, stops: Rows, fields: Records) -> int:
    """List the fields of each message, and return how many there are."""
    count = 0
    for owner in range(len(starts)):
        at, end = starts[owner], stops[owner]
        while at < end:
            tag, at = _varint(body, at, end)
            bits, start, at = _value(body, tag & 7, at, end)
            if at > end or not 8 <= tag < 2**32:
                return _BROKEN
            if count == len(fields):
                return _TOO_MANY
            field, count = fields[count], count + 1
            field.owner, field.tag, field.start, field.stop, field.bits = owner, tag, start, at, bits
    return count


@kernel
def _every(fields: Records, tag: int) -> tuple[Rows, Rows, Rows]:
    """The owner, start and stop of each field with this tag."""
    (owners, starts, stops), count = np.empty((3, len(fields)), np.int32), 0
    for field in fields:
        if field.tag == tag:
            owners[count], starts[count], stops[count], count = field.owner, field.start, field.stop, count + 1
    return owners[:count], starts[:count], stops[:count]


@kernel
def _last(fields: Records, tag: int, messages: int) -> tuple[Integers, Rows, Rows]:
    """For each message, the bits, start and stop of its last field with this tag."""
    bits, (starts, stops) = np.zeros(messages, np.int64), np.zeros((2, messages), np.int32)
    for field in fields:
        if field.tag == tag:
            bits[field.owner], starts[field.owner], stops[field.owner] = field.bits, field.start, field.stop
    return bits, starts, stops


@kernel
def _unpack(body: Bytes, fields: Records, integers: Integers, owners: Rows) -> int:
    count = 0
    for field in fields:
        at, end = field.start, field.stop
        while at < end:
            integer, at = _varint(body, at, end)
            if at > end:
                return _BROKEN
            if count == len(integers):
                return _TOO_MANY
            integers[count], owners[count], count = integer, field.owner, count + 1
    return count


@kernel
def _join(body: Bytes, starts: Rows, stops: Rows, owners: Rows, groups: int, text: Bytes) -> None:
    at = index = 0
    for group in range(groups):
        while index < len(owners) and owners[index] == group:
            # Unsigned, which spares each byte a check for a negative index.
            start, length, place = np.uint32(starts[index]), np.uint32(stops[index] - starts[index]), np.uint32(at)
            for offset in range(length):
                text[place + offset] = min(body[start + offset], np.uint8(NOT_UTF8))
            text[at + length] = END_OF_STRING
            at, index = at + int(length) + 1, index + 1
        text[at], at = END_OF_GROUP, at + 1


@inline
def _value(body: Bytes, wire_type: int, at: int, end: int) -> tuple[int, int, int]:
    """A field's number or its bits, where its content starts, and where it stops."""
    if wire_type == DELIMITED:
        length, start = _varint(body, at, end)
        return 0, start, start + length if 0 <= length <= end - start else _BEYOND
    if wire_type == VARINT:
        bits, stop = _varint(body, at, end)
        return bits, at, stop
    if wire_type == FIXED64 and at + 8 <= end:
        bits = 0
        for place in range(8):
            bits |= _byte(body, at + place) << 8 * place
        return bits, at, at + 8
    return 0, at, at + 4 if wire_type == FIXED32 else _BEYOND


@inline
def _varint(body: Bytes, at: int, end: int) -> tuple[int, int]:
    """The number, and the place after it."""
    number = shift = 0
    while at < end and shift < 64:
        byte, at = _byte(body, at), at + 1
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            return number, at
    return 0, _BEYOND


@inline
def _byte(body: Bytes, at: int) -> int:
    """Signed and wide, as Numba makes a float of mixed 64-bit integers."""
    return int(np.int64(body[np.uint32(at)]))
