"""The learned vote: a small network that says by what factor the weighted vote is too low or too high.

The factor is bounded. So a score still grows with the deviation, no point alerts that all members find plain, and none
passes that they find far off. `python -m training.vote` fits the numbers that are shipped here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Values
from detectors.core.records import Records
from detectors.jit import inline, kernel
from detectors.stages.decision.features import FEATURE_COUNT

Floats = NDArray[np.float32]
SHIPPED = Path(__file__).with_name("learned_vote.npz")
LEAST_FACTOR, MOST_FACTOR = 0.63, 2.5
LARGEST = 255.0  # features are clipped here
TILE = 128  # points that are scored side by side
GROUP = 4  # inputs that are added up in one pass over a tile
_ONE, _MANTISSA = 0x3F800000, 1 << 23  # of a float32


class Network(NamedTuple):
    """Two hidden layers and an output. A layer has a row per unit: its weights, and then its bias."""

    first: Floats
    second: Floats
    output: Floats

    @classmethod
    def load(cls, path: Path) -> "Network":
        with np.load(path, allow_pickle=False) as stored:
            network = cls(*(stored[name].astype(np.float32) for name in cls._fields))
        inputs = FEATURE_COUNT, len(network.first), len(network.second)
        if [layer.shape[1] - 1 for layer in network] != list(inputs):
            raise ValueError(f"{path} was fitted on other features: run python -m training.vote")
        return network

    @classmethod
    def neutral(cls) -> "Network":
        """One that leaves the weighted vote as it is."""
        return cls(*(np.zeros((1, inputs + 1), np.float32) for inputs in (FEATURE_COUNT, 1, 1)))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **self._asdict())


_in_use: list[Network] = []


@contextmanager
def using(network: Network) -> Iterator[None]:
    """Score with another network than the shipped one, as fitting and measuring one must."""
    _in_use.append(network)
    try:
        yield
    finally:
        _in_use.pop()


def learned_factors(features: Records) -> Values:
    if not _in_use:
        _in_use.append(Network.load(SHIPPED))
    outputs = np.empty(len(features))
    _run(*_in_use[-1], as_inputs(features), outputs)
    return outputs


def as_inputs(features: Records) -> Floats:
    """A row per point, of about log2(1 + feature), with the feature's sign."""
    inputs = np.empty((len(features), FEATURE_COUNT), np.float32)
    _compress(features.view(np.float32), inputs.reshape(-1))
    return inputs


@kernel
def _compress(features: Floats, inputs: Floats) -> None:
    """A float's bits are a piecewise linear logarithm, which is exact on any machine and costs next to nothing."""
    for i in range(len(features)):
        size = abs(features[i])
        bits = np.float32((size if size < LARGEST else np.float32(LARGEST)) + np.float32(1)).view(np.int32)
        inputs[i] = np.copysign(np.float32(np.int32(bits - _ONE)) * np.float32(1 / _MANTISSA), features[i])


@kernel
def _run(first: Floats, second: Floats, output: Floats, inputs: Floats, factors: Values) -> None:
    """Each point's sums are taken in the same order wherever it stands, so batches do not change a result."""
    tile, last = np.zeros((FEATURE_COUNT, TILE), np.float32), np.zeros((1, TILE), np.float32)
    hidden, deeper = np.zeros((len(first), TILE), np.float32), np.zeros((len(second), TILE), np.float32)
    for start in range(0, len(inputs), TILE):
        count = min(TILE, len(inputs) - start)
        for i in range(count):
            for feature in range(FEATURE_COUNT):
                tile[feature, i] = inputs[start + i, feature]
        _layer(first, tile, hidden, np.float32(0))
        _layer(second, hidden, deeper, np.float32(0))
        _layer(output, deeper, last, np.float32(-np.inf))
        for i in range(count):
            bound = np.log(MOST_FACTOR) if last[0, i] > 0 else -np.log(LEAST_FACTOR)
            factors[start + i] = np.exp(bound * last[0, i] / np.sqrt(1.0 + last[0, i] ** 2))


@inline
def _layer(layer: Floats, inputs: Floats, outputs: Floats, least: np.float32) -> None:
    grouped = len(inputs) - len(inputs) % GROUP
    for unit in range(len(layer)):
        sums, bias = outputs[unit], layer[unit, len(inputs)]
        for i in range(TILE):
            sums[i] = bias
        for at in range(0, grouped, GROUP):
            a, b, c, d = layer[unit, at], layer[unit, at + 1], layer[unit, at + 2], layer[unit, at + 3]
            for i in range(TILE):
                sums[i] += (a * inputs[at, i] + b * inputs[at + 1, i]) + (c * inputs[at + 2, i] + d * inputs[at + 3, i])
        for at in range(grouped, len(inputs)):
            a = layer[unit, at]
            for i in range(TILE):
                sums[i] += a * inputs[at, i]
        for i in range(TILE):
            sums[i] = max(sums[i], least)
