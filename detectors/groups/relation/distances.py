"""The distances of a relation's members that are stored as plain arrays."""

import numpy as np

from detectors.core.points import Values
from detectors.groups.model import Distance
from detectors.jit import Numbers, inline, kernel

NEIGHBOURS = 5
NODE = 4  # numbers: the axis that is split, or -1 at a leaf; the split, or the leaf's path length; the two children


@inline
def distance_of(kind: int, numbers: Numbers, vector: Values) -> float:
    if kind == Distance.LINEAR:
        return _linear(numbers, vector)
    if kind == Distance.NEAREST:
        return _nearest(numbers, vector)
    return _isolation(numbers, vector) if kind == Distance.FOREST else 0.0


@kernel
def distances_of(kind: int, numbers: Numbers, vectors: Values) -> Values:
    return np.array([distance_of(kind, numbers, vector) for vector in vectors])


def check_numbers(kind: Distance, numbers: Numbers, width: int) -> bool:
    """Whether `distance_of` would stay within them, and come to an end."""
    if kind != Distance.FOREST:
        return not len(numbers) % {Distance.LINEAR: width + 1, Distance.NEAREST: width, Distance.NETWORK: 1}[kind]
    if len(numbers) < 2 + 1 + NODE + width**2:
        return False
    if not (np.isfinite(numbers).all() and 0 < (trees := int(numbers[0])) < len(numbers) - 2):
        return False
    starts = np.arange(2 + trees, len(numbers) - width**2 - NODE + 1, NODE)
    if (len(numbers) - width**2 - 2 - trees) % NODE:
        return False
    splits = starts[numbers[starts] >= 0]
    children = numbers[splits[:, None] + np.arange(2, NODE)]
    leads_on = np.isin(children, starts) & (children > splits[:, None])
    return bool(np.isin(numbers[2 : 2 + trees], starts).all() and leads_on.all() and (numbers[splits] < width).all())


@inline
def _linear(matrix: Numbers, vector: Values) -> float:
    """Each row of the matrix ends with an offset."""
    width, squares = len(vector), 0.0
    for start in range(0, len(matrix), width + 1):
        product = np.float64(matrix[start + width])
        for column in range(width):
            product += matrix[start + column] * vector[column]
        squares += product * product
    return np.sqrt(squares)


@inline
def _nearest(stored: Numbers, vector: Values) -> float:
    nearest = np.full(NEIGHBOURS, np.inf)
    for start in range(0, len(stored), len(vector)):
        squares = 0.0
        for column in range(len(vector)):
            squares += (stored[start + column] - vector[column]) ** 2
        for rank in range(NEIGHBOURS if squares < nearest[-1] else 0):
            nearest[rank], squares = min(nearest[rank], squares), max(nearest[rank], squares)
    return np.sqrt(nearest).mean()


@inline
def _isolation(forest: Numbers, vector: Values) -> float:
    """Liu's anomaly score, with splits along given axes.

    The numbers are the count of trees, the usual path length, each root, the nodes, and a row for each axis.
    """
    trees, width, lengths = int(forest[0]), len(vector), 0.0
    axes, places = forest[-width * width :], np.zeros(width, np.float32)
    for axis in range(width):
        for column in range(width):
            places[axis] += axes[axis * width + column] * vector[column]
    for tree in range(trees):
        node = int(forest[2 + tree])
        while forest[node] >= 0:
            node = int(forest[node + (2 if places[int(forest[node])] <= forest[node + 1] else 3)])
        lengths += forest[node + 1]
    return 2 ** (-lengths / trees / forest[1])
