"""One flat array for the models' numbers, which compiled code reaches by offset."""

from collections import defaultdict

import numpy as np

from detectors.model import unpack

GRAIN = 256  # numbers: blocks come in multiples of this, so that a refit can take over a freed one


class Pool:
    def __init__(self) -> None:
        self.numbers = np.zeros(0, np.float32)
        self._used = 0
        self._blocks: dict[int, tuple[int, int]] = {}
        self._free: defaultdict[int, list[int]] = defaultdict(list)

    def store(self, owner: int, parts: list[bytes]) -> list[int]:
        """Replace what `owner` has stored, and return where each part starts."""
        self.release(owner)
        numbers = unpack(b"".join(parts))
        size = -(-len(numbers) // GRAIN) * GRAIN
        start = self._free[size].pop() if self._free[size] else self._extend(size)
        self._blocks[owner] = start, size
        self.numbers[start : start + len(numbers)] = numbers
        starts = []
        for part in parts:
            starts.append(start)
            start += len(part) // numbers.itemsize
        return starts

    def release(self, owner: int) -> None:
        if owner in self._blocks:
            start, size = self._blocks.pop(owner)
            self._free[size].append(start)

    def _extend(self, size: int) -> int:
        start, self._used = self._used, self._used + size
        if self._used > len(self.numbers):
            self.numbers.resize(self._used + self._used // 8, refcheck=False)  # in place: no view outlives a call
        return start
