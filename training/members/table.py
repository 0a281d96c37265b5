"""A library's model of two views, stored as a grid of its own scores.

Four look-ups then stand in for a forest or a sum of kernels. Such models saturate away from their data, so the grid
covers the training range only, and the engine adds the distance beyond it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detectors.core.points import Values
from detectors.members import Kernel, Member, View
from detectors.model import pack
from detectors.stages.scoring.tables import TABLE_SIDE
from training.members.history import SEED, History, sample

SAMPLE = 400  # points that a library is fitted on: two views need no more
LEAST_SAMPLE = 12
RANGE_SHARE = 0.002  # of the points may lie beyond each edge of the table
JITTER = 0.01  # separates exact repeats, which have no density
Scorer = Callable[[Values], Values]


@dataclass(frozen=True)
class Plane:
    """Two views, each scaled by the 98th percentile of its magnitude."""

    views: tuple[View, View]
    units: Values
    low: Values
    high: Values
    sample: Values

    @classmethod
    def of(cls, history: History, views: tuple[View, View]) -> "Plane":
        points, noise = history.standardised(views), np.random.default_rng(SEED)
        if len(points) < LEAST_SAMPLE:  # a constant series: when it starts to move, assume white noise
            points = noise.normal(size=(SAMPLE, 2))
        low, high = np.quantile(points, [RANGE_SHARE, 1 - RANGE_SHARE], axis=0)
        units = np.maximum(np.quantile(np.abs(points), 0.98, axis=0), 0.1)
        chosen = sample(np.clip(points, low, high), SAMPLE) / units
        chosen += noise.normal(0, JITTER, chosen.shape)
        return cls(
            views, units, np.minimum(low / units, 0) - 3 * JITTER, np.maximum(high / units, 0) + 3 * JITTER, chosen
        )

    def as_distance(self, score: Scorer) -> Scorer:
        """Put a score on a linear scale, by mapping its quantiles in the sample to those of the radius."""

        def distance(points: Values) -> Values:
            # In one call, as a library's cost for a call outweighs that for so few points.
            of_sample, of_points = np.split(score(np.vstack([self.sample, points])), [len(self.sample)])
            return np.interp(of_points, np.sort(of_sample), np.sort(np.hypot(*self.sample.T)))

        return distance

    def member(self, name: str, distance: Scorer, weight: float, **parameters: float | int | str) -> Member:
        nodes = np.stack(np.meshgrid(*np.linspace(self.low, self.high, TABLE_SIDE).T, indexing="ij"), axis=-1)
        cell = (self.high - self.low) / (TABLE_SIDE - 1)
        header = np.column_stack([self.low * self.units, 1 / (cell * self.units), cell * self.units[0]])
        # In the first view's units, a member whose table is out of use carries on with that view.
        numbers = pack(header) + pack(distance(nodes.reshape(-1, 2)) * self.units[0])
        return Member(name, Kernel.TABLE, self.views, numbers, weight, parameters)
