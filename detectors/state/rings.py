"""A ring buffer of recent residuals for each series whose members read a window."""

from collections.abc import Mapping

import numpy as np

from detectors.core.points import Rows
from detectors.core.records import Records, StoredArray, grown, record
from detectors.stages.scoring.windows import NO_RING, RING, RING_REF

RINGS = "rings"  # their name in a warm state and in a snapshot
_NUMBERED_RING = record(row="i8", ring=RING)


class Rings:
    def __init__(self) -> None:
        self.rings = np.zeros(0, RING)
        self.refs = np.zeros(0, RING_REF)  # by row, up to the last row that has had a ring
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.rings) - len(self._free)

    def give(self, row: int, ring: Records, networks: bool) -> None:
        self._reserve(row + 1)
        number = self._free.pop()
        self.refs[row], self.rings[number] = (number, networks), ring[0]

    def release(self, rows: Rows) -> None:
        if self:
            held = self._holders(rows)
            self._free += self.refs["ring"][held].tolist()
            self.refs[held] = NO_RING, False

    def warm_state(self, row: int) -> dict[str, StoredArray]:
        held = self._holders(np.array([row]))
        return {RINGS: StoredArray.of(self.rings[self.refs["ring"][held]])} if len(held) else {}

    def snapshot(self) -> dict[str, StoredArray]:
        rows = np.flatnonzero(self.refs["ring"] != NO_RING)
        stored = np.zeros(len(rows), _NUMBERED_RING)
        stored["row"], stored["ring"] = rows, self.rings[self.refs["ring"][rows]]
        return {RINGS: StoredArray.view_of(stored)} if len(rows) else {}

    def load(self, state: Mapping[str, StoredArray]) -> None:
        """Fill the rings of the rows that still have one."""
        if RINGS not in state:
            return
        stored = state[RINGS].load(_NUMBERED_RING, RINGS)
        stored = stored[np.isin(stored["row"], self._holders(stored["row"]))]
        self.rings[self.refs["ring"][stored["row"]]] = stored["ring"]

    def _holders(self, rows: Rows) -> Rows:
        known = rows[rows < len(self.refs)]
        return known[self.refs["ring"][known] != NO_RING]

    def _reserve(self, rows: int) -> None:
        """Make room for this many rows, and for one more ring."""
        self.refs = grown(self.refs, rows)
        if not self._free:
            more = 1 + len(self.rings) // 4
            self._free += range(len(self.rings), len(self.rings) + more)
            self.rings = np.append(self.rings, np.zeros(more, RING))
