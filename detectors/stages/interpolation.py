"""Linear interpolation in a profile: numbers at even distances around a cycle."""

import numpy as np

from detectors.jit import inline


@inline
def place(cycles: float, bins: int) -> tuple[int, int, float]:
    """The two bins around a position in a cycle, and how far it is from the first to the second."""
    position = (cycles - np.floor(cycles)) * bins
    below = min(int(position), bins - 1)
    return below, below + 1 if below + 1 < bins else 0, position - below


@inline
def blend(first: float, second: float, between: float) -> float:
    return first + (second - first) * between
