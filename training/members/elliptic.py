"""Elliptic envelope: the Mahalanobis distance of the last few residuals, by the minimum covariance determinant."""

import numpy as np
from sklearn.covariance import MinCovDet

from detectors.core.points import Values
from detectors.members import Kernel, Member
from training.members.history import SEED, History
from training.members.windows import evenly, normal_windows, pack_gaussians

LENGTH = 3
SAMPLE = 500  # windows: above this the library searches many subsets, at ten times the cost
SEARCH_SPACE = {"support": (0.55, 0.99)}


def fit(history: History, support: float = 0.9) -> Member:
    windows = normal_windows(history, LENGTH)
    ellipse = learn(windows, support)
    whitening = np.linalg.cholesky(ellipse.get_precision()).T
    numbers = pack_gaussians([ellipse.location_], [whitening], [0.0], distance(ellipse, windows))
    return Member("elliptic", Kernel.GAUSSIANS, numbers=numbers, parameters={"support": support})


def learn(windows: Values, support: float) -> MinCovDet:
    return MinCovDet(support_fraction=support, random_state=SEED).fit(evenly(windows, SAMPLE))


def distance(ellipse: MinCovDet, windows: Values) -> Values:
    return np.sqrt(ellipse.mahalanobis(windows))
