"""Local Outlier Factor: a point of lower local density than its neighbours is anomalous. It looks for drift."""

import numpy as np
from sklearn.neighbors import LocalOutlierFactor

from detectors.members import Member, View
from training.members.history import SEED, History
from training.members.table import Plane, Scorer

VIEWS = View.DRIFT, View.RESIDUAL_MEAN
WEIGHT = 0.65
BLUR = 0.15  # means that have ended are exactly zero, and a density that sharp does not fit in a table
SEARCH_SPACE = {"neighbours": (10, 150)}


def fit(history: History, neighbours: int = 80) -> Member:
    plane = Plane.of(history, VIEWS)
    neighbours = min(int(neighbours), len(plane.sample) // 2)
    return plane.member("lof", distance(plane, neighbours), WEIGHT, neighbours=neighbours)


def distance(plane: Plane, neighbours: int) -> Scorer:
    blurred = plane.sample + np.random.default_rng(SEED).normal(0, BLUR, plane.sample.shape)
    factor = LocalOutlierFactor(n_neighbors=neighbours, novelty=True).fit(blurred)
    return plane.as_distance(lambda points: -factor.score_samples(points))
