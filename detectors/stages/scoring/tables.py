"""A member that is stored as a grid of its library's scores over two views."""

import numpy as np

from detectors.core.records import Record, record
from detectors.jit import Numbers, inline
from detectors.prefetch import prefetch_one
from detectors.stages.interpolation import blend
from detectors.stages.views import spread_of

FARTHEST = 1e100  # spreads, so that a square stays finite
TABLE_SIDE = 24
TABLE_HEADER = 6  # for each view: where the table starts, cells per unit of the view, and distance per cell

LOOKUP = record(node="i8", across="f8", down="f8", beyond="f8", spread="f8")
"""A point's place in a table."""


@inline
def locate(numbers: Numbers, slot: Record, first: float, second: float, point: Record, lookup: Record) -> None:
    # Views are standardised online, so that a table outlives a change in the noise.
    lookup.spread, second_spread = spread_of(slot.first, point), spread_of(slot.second, point)
    row, lookup.across, across_beyond = _on_axis(numbers, slot.start, first, lookup.spread)
    column, lookup.down, down_beyond = _on_axis(numbers, slot.start + TABLE_HEADER // 2, second, second_spread)
    lookup.node = slot.start + TABLE_HEADER + row * TABLE_SIDE + column
    lookup.beyond = np.sqrt(across_beyond**2 + down_beyond**2)
    prefetch_one(numbers, lookup.node)
    prefetch_one(numbers, lookup.node + TABLE_SIDE)


@inline
def interpolate(numbers: Numbers, lookup: Record) -> float:
    """Between the four nearest nodes, plus the distance beyond the table's edge."""
    node, opposite = lookup.node, lookup.node + TABLE_SIDE
    near = blend(numbers[node], numbers[node + 1], lookup.down)
    far = blend(numbers[opposite], numbers[opposite + 1], lookup.down)
    return (blend(near, far, lookup.across) + lookup.beyond) * lookup.spread


@inline
def _on_axis(numbers: Numbers, start: int, view: float, spread: float) -> tuple[int, float, float]:
    standardised = min(max(view / spread, -FARTHEST), FARTHEST) if spread else 0.0
    position = (standardised - numbers[start]) * numbers[start + 1]
    inside = min(position, TABLE_SIDE - 1.0) if position > 0 else 0.0
    cell = min(int(inside), TABLE_SIDE - 2)
    return cell, inside - cell, (position - inside) * numbers[start + 2]
