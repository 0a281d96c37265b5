"""A ring of recent residuals for each series whose members read a window."""

from collections.abc import Mapping

import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.points import Rows
from detectors.jit import record
from detectors.members import WINDOW

NO_RING = -1
RING = record(count="i8", residuals=("f8", WINDOW), ordered=("f8", WINDOW))
"""`ordered` holds the same residuals from least to greatest, as keeping them so costs far less than sorting."""
RING_REF = record(ring="i4", networks="?")
_STORED = record(row="i8", ring=RING)
_KEY = "rings"  # in a warm state and a snapshot


class Rings:
    def __init__(self) -> None:
        self.rings = np.zeros(0, RING)
        self.refs = np.zeros(0, RING_REF)  # by row, up to the last row that has had a ring
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.rings) - len(self._free)

    def give(self, row: int, networks: bool, warm_state: Mapping[str, bytes]) -> None:
        self._reserve(row + 1)
        ring = self._free.pop()
        self.refs[row] = ring, networks
        self.rings[ring] = np.frombuffer(warm_state.get(_KEY, bytes(RING.itemsize)), RING)[0]

    def release(self, rows: Rows) -> None:
        if self:
            held = self._holders(rows)
            self._free += self.refs["ring"][held].tolist()
            self.refs[held] = NO_RING, False

    def learned(self, row: int) -> dict[str, bytes]:
        held = self._holders(np.array([row]))
        return {_KEY: self.rings[self.refs["ring"][held]].tobytes()} if len(held) else {}

    def snapshot(self) -> dict[str, memoryview]:
        rows = np.flatnonzero(self.refs["ring"] != NO_RING)
        stored = np.zeros(len(rows), _STORED)
        stored["row"], stored["ring"] = rows, self.rings[self.refs["ring"][rows]]
        return {_KEY: stored.view(np.uint8).data} if len(rows) else {}

    def load(self, state: Mapping[str, memoryview]) -> None:
        """Fill the rings of the rows that still have one."""
        data = state.get(_KEY, b"")
        if len(data) % _STORED.itemsize:
            raise OutvoteError("the checkpoint is corrupt: its rings have the wrong size")
        stored = np.frombuffer(data, _STORED)
        stored = stored[np.isin(stored["row"], self._holders(stored["row"]))]
        self.rings[self.refs["ring"][stored["row"]]] = stored["ring"]

    def _holders(self, rows: Rows) -> Rows:
        known = rows[rows < len(self.refs)]
        return known[self.refs["ring"][known] != NO_RING]

    def _reserve(self, rows: int) -> None:
        """References for this many rows, and one free ring."""
        if rows > len(self.refs):
            more = rows + rows // 4 - len(self.refs)
            self.refs = np.append(self.refs, np.array([(NO_RING, False)], RING_REF).repeat(more))
        if not self._free:
            more = 1 + len(self.rings) // 4
            self._free += range(len(self.rings), len(self.rings) + more)
            self.rings = np.append(self.rings, np.zeros(more, RING))
