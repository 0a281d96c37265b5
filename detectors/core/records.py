"""NumPy records: declaring them, their initial values, and a stored form that describes itself.

A stored array carries its field names and types, and is loaded by name. So a record may gain, lose or reorder fields
with no new format version. Renaming a field, or changing its shape or meaning, needs an upgrade (`detectors.upgrades`).
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from detectors.core.errors import OutvoteError

CACHE_LINE = 64

RecordType = np.dtype[np.void]
Records = NDArray[np.void]
Record = Any
"""One element of `Records`. Compiled code reads and writes its fields as attributes."""


def record(**fields: Any) -> RecordType:
    return np.dtype(list(fields.items()), align=True)


def starting_at(value: float, kind: str) -> np.dtype[Any]:
    """The type of a field whose initial value is not zero."""
    return np.dtype(kind, metadata={"initial": value})


def new_records(kind: RecordType, shape: int | tuple[int, ...] = 1) -> Records:
    """Records with every field at its initial value.

    >>> new_records(record(count="i8", least=starting_at(np.inf, "f8"))).tolist()
    [(0, inf)]
    """
    records = np.zeros(shape, kind)
    for name, value in _initial_values(kind, id(kind)):
        flattened(records)[name] = value
    return records


def records_of(kind: RecordType, columns: Iterable[ArrayLike]) -> Records:
    """From a column for each field, in order."""
    first, *rest = map(np.asarray, columns)
    records = np.zeros(len(first), kind)  # with zeros in the padding, which is stored too
    for name, column in zip(kind.names or (), (first, *rest), strict=True):
        records[name] = column
    return records


def grown(records: Records, rows: int) -> Records:
    """The same array if it has this many rows, and otherwise a copy with new records at its end, and some to spare."""
    if rows <= len(records):
        return records
    larger = new_records(records.dtype, rows + rows // 4)
    raw(larger)[: len(records)] = raw(records)
    return larger


def side_by_side(wanted: Sequence[tuple[np.dtype[Any], tuple[int, ...]]]) -> list[NDArray[Any]]:
    """Arrays of zeros in one block, so that they share huge pages, which NumPy asks for only from 4 MB."""
    sizes = [-(-kind.itemsize * math.prod(shape) // CACHE_LINE) * CACHE_LINE for kind, shape in wanted]
    block = np.zeros(sum(sizes) + CACHE_LINE, np.uint8)
    starts = accumulate(sizes, initial=-block.ctypes.data % CACHE_LINE)
    return [np.ndarray(shape, kind, block, start) for (kind, shape), start in zip(wanted, starts, strict=False)]


def flattened(records: Records) -> Records:
    """The same memory with nested fields brought to the top, under names such as `levels.spread`."""
    return records.view(_parse(_describe(records.dtype)))


def raw(array: NDArray[Any]) -> Records:
    """The same memory as opaque items, which NumPy copies whole rather than field by field."""
    return array.view(f"V{array.itemsize}")


def take(records: Records, which: NDArray[Any]) -> Records:
    """`records[which]`, several times as fast."""
    return raw(records)[which].view(records.dtype)


def joined(parts: Sequence[Records]) -> Records:
    """`np.concatenate(parts)`, several times as fast."""
    return np.concatenate([raw(part) for part in parts]).view(parts[0].dtype)


class StoredArray(msgspec.Struct, frozen=True, array_like=True, gc=False):
    dtype: str  # JSON: the flattened fields' names, formats and offsets, and the size of a record
    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, records: Records) -> "StoredArray":
        return cls(_describe(records.dtype), records.shape, raw(records).tobytes())

    @classmethod
    def view_of(cls, records: Records) -> "StoredArray":
        """Without a copy, for a large array that is encoded before it next changes."""
        return cls(_describe(records.dtype), records.shape, cast(bytes, raw(records).ravel().view(np.uint8).data))

    @classmethod
    def of_bytes(cls, data: bytes, kind: RecordType, shape: tuple[int, ...]) -> "StoredArray":
        return cls(_describe(kind), shape, data)

    def as_plain(self) -> list[Any]:
        """As an upgrade finds it."""
        return [self.dtype, list(self.shape), self.data]

    def load(self, kind: RecordType, name: str) -> Records:
        """As records of today's `kind`, which may be read-only. `name` is for the error message."""
        try:
            stored_kind = _parse(self.dtype)
            if min(self.shape, default=0) < 0 or len(self.data) != math.prod(self.shape) * stored_kind.itemsize:
                raise OutvoteError(f"its {name} have the wrong size")
            if self.dtype == _describe(kind):
                return np.frombuffer(self.data, kind).reshape(self.shape)
            records = new_records(kind, self.shape)
            _copy_by_name(np.frombuffer(self.data, stored_kind).reshape(self.shape), flattened(records))
        except (ValueError, TypeError, msgspec.DecodeError) as error:
            raise OutvoteError(f"its {name} cannot be read: {error}") from None
        return records

    def load_bytes(self, kind: RecordType, name: str) -> bytes:
        records = self.load(kind, name)
        return self.data if self.dtype == _describe(kind) else raw(records).tobytes()


def _copy_by_name(source: Records, target: Records) -> None:
    for name in set(source.dtype.names or ()) & set(target.dtype.names or ()):
        if source[name].shape != target[name].shape:
            raise ValueError(f"the field {name} has another shape")
        np.copyto(target[name], source[name], casting="safe")


def _leaves(kind: RecordType, prefix: str = "", start: int = 0) -> Iterator[tuple[str, np.dtype[Any], int]]:
    for name, (field, offset, *_) in (kind.fields or {}).items():
        if field.names:
            yield from _leaves(field, f"{prefix}{name}.", start + offset)
        else:
            yield prefix + name, field, start + offset


@lru_cache
def _initial_values(kind: RecordType, _identity: int) -> list[tuple[str, float]]:
    """Cached by identity too, as types that differ only in their initial values are equal."""
    return [(name, field.base.metadata["initial"]) for name, field, _ in _leaves(kind) if field.base.metadata]


@lru_cache
def _describe(kind: RecordType) -> str:
    names, fields, offsets = zip(*_leaves(kind), strict=True)
    formats = [f"{field.shape or ''}{field.base.str}" for field in fields]
    described = {"names": names, "formats": formats, "offsets": offsets, "itemsize": kind.itemsize}
    return msgspec.json.encode(described).decode()


@lru_cache
def _parse(description: str) -> RecordType:
    return np.dtype(msgspec.json.decode(description, type=dict))
