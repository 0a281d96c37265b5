"""The parameter pool: one flat array of all models' numbers, which compiled code reaches by offset."""

from collections import defaultdict

import numpy as np

from detectors.model import unpack

GRAIN = 256  # numbers: extents come in multiples of this, so that a refit can take over a freed one


class ParameterPool:
    def __init__(self) -> None:
        self.numbers = np.zeros(0, np.float32)
        self._used = 0
        self._free: defaultdict[int, list[int]] = defaultdict(list)  # by size, where freed extents start

    def store(self, data: bytes) -> tuple[int, int]:
        """The start and the size of the extent that now holds these numbers."""
        numbers = unpack(data)
        size = -(-len(numbers) // GRAIN) * GRAIN
        start = self._free[size].pop() if self._free[size] else self._extend(size)
        self.numbers[start : start + len(numbers)] = numbers
        return start, size

    def release(self, start: int, size: int) -> None:
        if size:
            self._free[size].append(start)

    def _extend(self, size: int) -> int:
        start, self._used = self._used, self._used + size
        if self._used > len(self.numbers):
            # Not `resize`: NumPy asks for huge pages only for a new array, and random reads of small ones are slow.
            before, self.numbers = self.numbers, np.zeros(self._used + self._used // 5, np.float32)
            self.numbers[: len(before)] = before
        return start
