"""Joining points to the entries of a table, where each point has a range of them."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def pairs(first: Indices, end: Indices) -> tuple[Indices, Indices]:
    """A point and an entry for each pair.

    >>> [each.tolist() for each in pairs(np.array([4, 0, 1]), np.array([6, 0, 2]))]
    [[0, 0, 2], [4, 5, 1]]
    """
    points = np.flatnonzero(end > first)
    counts = (end - first)[points]
    return points.repeat(counts), np.arange(counts.sum()) + (first[points] - counts.cumsum() + counts).repeat(counts)
