"""One-class SVM: a boundary around the usual points. It reads the residual and its recent mean."""

from functools import partial

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import OneClassSVM

from detectors.members import Member, View
from training.members.history import History
from training.members.table import Plane, Scorer

VIEWS = View.RESIDUAL, View.RESIDUAL_MEAN
WEIGHT = 0.9
SEARCH_SPACE = {"nu": (0.02, 0.6), "kernel": ["rbf", "laplacian"], "gamma": (0.1, 5.0)}


def fit(history: History, nu: float = 0.3, kernel: str = "rbf", gamma: float | None = None) -> Member:
    plane = Plane.of(history, VIEWS)
    # As wide as the data: a narrower kernel scores the whole inside alike.
    gamma = gamma or 0.25 / float(np.square(plane.sample).sum(axis=1).mean())
    return plane.member("ocsvm", distance(plane, nu, kernel, gamma), WEIGHT, nu=nu, kernel=kernel, gamma=gamma)


def distance(plane: Plane, nu: float, kernel: str, gamma: float) -> Scorer:
    similarity = partial(pairwise_kernels, Y=plane.sample, metric=kernel, gamma=gamma)
    machine = OneClassSVM(nu=nu, kernel="precomputed").fit(similarity(plane.sample))
    return plane.as_distance(lambda points: -machine.decision_function(similarity(points)))
