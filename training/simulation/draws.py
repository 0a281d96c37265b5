"""Random numbers and shapes that the simulated metrics and faults share."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from detectors.core.points import Values


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def chance(random: Generator, probability: float) -> bool:
    return bool(random.random() < probability)


def lingering(shocks: Values, span: float) -> Values:
    """Autocorrelated over `span` points, with the variance of the shocks."""
    kept = np.exp(-1 / span)
    gain = np.sqrt(1 - kept**2)
    return lfilter([gain], [1, -kept], shocks, zi=[(1 - gain) * shocks[0]])[0]


def wandering(random: Generator, count: int, span: float) -> Values:
    return lingering(random.normal(size=count), span)


def noise(random: Generator, count: int) -> Values:
    """Of about unit size: Gaussian, bounded, heavy-tailed or skewed, and perhaps lingering or coming and going."""
    match random.choice(["gaussian", "uniform", "student", "skewed"], p=[0.45, 0.05, 0.25, 0.25]):
        case "gaussian":
            shocks = random.normal(size=count)
        case "uniform":
            shocks = random.uniform(-1.7, 1.7, count)
        case "student":
            shocks = random.standard_t(log_uniform(random, 1.6, 10), count)
        case _:
            skew = random.uniform(0.2, 1.1)
            shocks = (random.lognormal(0, skew, count) - 1) / skew
    if chance(random, 0.3):
        shocks = lingering(shocks, log_uniform(random, 0.7, 12))
    if chance(random, 0.3):
        shocks = shocks + log_uniform(random, 0.3, 2) * wandering(random, count, log_uniform(random, 10, 300))
    if chance(random, 0.2):
        shocks = shocks * np.exp(random.uniform(0.15, 0.6) * wandering(random, count, log_uniform(random, 20, 500)))
    return shocks


def pulse(random: Generator, length: int) -> Values:
    """A shape whose peak is 1: a plateau, a jump that fades, a ramp, a hump or a ragged burst."""
    position = (np.arange(length) + 0.5) / length
    shapes = (
        np.ones(length),
        np.exp(-2 * position),
        0.1 + position,
        np.sin(np.pi * position) ** 0.7,
        random.uniform(0.15, 1, length),
    )
    shape = shapes[random.choice(len(shapes), p=[0.4, 0.2, 0.1, 0.15, 0.15])]
    return shape / shape.max()
