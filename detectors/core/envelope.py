"""The wrapping of all that is stored: what it is, its format version, and a checksum of the MessagePack inside."""

import struct
import zlib
from typing import Generic, TypeVar

import msgspec

from detectors.core.errors import NewerFormat, OutvoteError

Content = TypeVar("Content")
_HEADER = struct.Struct("<4sHI")


class Envelope(Generic[Content]):
    def __init__(self, noun: str, magic: bytes, version: int, content: type[Content]) -> None:
        self.noun, self.magic, self.version = noun, magic, version
        self._decode = msgspec.msgpack.Decoder(content).decode

    def encode(self, content: Content) -> bytes:
        body = msgspec.msgpack.encode(content)
        return _HEADER.pack(self.magic, self.version, zlib.crc32(body)) + body

    def decode(self, data: bytes) -> Content:
        if len(data) < _HEADER.size or data[: len(self.magic)] != self.magic:
            raise OutvoteError(f"the {self.noun} is corrupt: it does not start as an Outvote {self.noun} does")
        _, version, checksum = _HEADER.unpack_from(data)
        if version > self.version:
            raise NewerFormat(
                f"the {self.noun} has format {version}, newer than this Outvote's {self.version}: upgrade Outvote"
            )
        body = memoryview(data)[_HEADER.size :]
        if zlib.crc32(body) != checksum:
            raise OutvoteError(f"the {self.noun} is corrupt: its checksum does not match")
        try:
            return self._decode(body)
        except msgspec.DecodeError as error:
            raise OutvoteError(f"the {self.noun} is corrupt: {error}") from None
