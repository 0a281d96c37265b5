"""The header of all that is stored: what it is, its format version, and a checksum of the MessagePack that follows."""

import struct
import zlib
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from detectors.core.errors import NewerFormat, OutvoteError

Content = TypeVar("Content")
Upgrade = Callable[[dict[str, Any]], None]
"""Turns the plain fields of one format version into those of the next, in place."""

_HEADER = struct.Struct("<4sHI")


class Envelope(Generic[Content]):
    """The first of the `upgrades` is from version 1 to 2, and the version that is written follows from their number."""

    def __init__(self, noun: str, magic: bytes, content: type[Content], upgrades: Sequence[Upgrade] = ()) -> None:
        self.noun, self.magic, self.version = noun, magic, 1 + len(upgrades)
        self._content, self._upgrades = content, upgrades
        self._decode = msgspec.msgpack.Decoder(content).decode

    def encode(self, content: Content) -> bytes:
        body = msgspec.msgpack.encode(content)
        return _HEADER.pack(self.magic, self.version, zlib.crc32(body)) + body

    def decode(self, data: bytes) -> Content:
        if len(data) < _HEADER.size or data[: len(self.magic)] != self.magic:
            raise self.corrupt(f"it does not start as an Outvote {self.noun} does")
        _, version, checksum = _HEADER.unpack_from(data)
        if version > self.version:
            raise NewerFormat(
                f"the {self.noun} has format {version}, newer than this Outvote's {self.version}: upgrade Outvote"
            )
        body = memoryview(data)[_HEADER.size :]
        if not version or zlib.crc32(body) != checksum:
            raise self.corrupt("its checksum does not match")
        try:
            return self._decode(body) if version == self.version else self._upgraded(body, version)
        except (msgspec.DecodeError, LookupError, TypeError, ValueError) as error:
            raise self.corrupt(error) from None

    def corrupt(self, cause: object) -> OutvoteError:
        return OutvoteError(f"the {self.noun} is corrupt: {cause}")

    def _upgraded(self, body: memoryview, version: int) -> Content:
        fields = msgspec.msgpack.decode(body)
        for upgrade in self._upgrades[version - 1 :]:
            upgrade(fields)
        return msgspec.convert(fields, self._content)
