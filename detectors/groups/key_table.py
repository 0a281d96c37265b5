"""From the keys of series to their rows, a column at a time: a hash table with open addressing."""

import numpy as np

from detectors.core.names import Keys
from detectors.core.points import Rows
from detectors.core.records import Records, new_records, record, starting_at, take
from detectors.jit import inline, kernel

NO_ROW = -1
_SLOT = record(key="u8", row=starting_at(NO_ROW, "i4"))


class KeyTable:
    """Rows are numbered in the order in which their keys were added."""

    def __init__(self) -> None:
        self._slots, self._count = new_records(_SLOT, 1), 0

    def rows(self, keys: Keys) -> Rows:
        """`NO_ROW` for a key that has not been added."""
        return _find(self._slots, np.array(keys))

    def add(self, keys: Keys) -> Rows:
        """The keys must be new, and differ from each other."""
        rows = np.arange(self._count, self._count + len(keys), dtype=np.int32)
        self._count += len(keys)
        if 2 * self._count >= len(self._slots):
            used = take(self._slots, self._slots["row"] != NO_ROW)
            self._slots = new_records(_SLOT, 4 << self._count.bit_length())
            _insert(self._slots, np.array(used["key"]), np.array(used["row"]))
        _insert(self._slots, np.array(keys), rows)
        return rows


@inline
def _slot_of(slots: Records, key: np.uint64) -> int:
    """Keys are hashes already, and the number of slots is a power of two."""
    slot = int(np.int64(key)) & (len(slots) - 1)
    while slots[slot].row != NO_ROW and slots[slot].key != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _find(slots: Records, keys: Keys) -> Rows:
    rows = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        rows[i] = slots[_slot_of(slots, keys[i])].row
    return rows


@kernel
def _insert(slots: Records, keys: Keys, rows: Rows) -> None:
    for i in range(len(keys)):
        slot = slots[_slot_of(slots, keys[i])]
        slot.key, slot.row = keys[i], rows[i]
