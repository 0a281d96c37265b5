"""Gaussian mixture: the last few residuals come from one of a few regimes, and an unlikely run of them is anomalous."""

import numpy as np
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from detectors.core.points import Values
from detectors.members import Kernel, Member
from training.members.history import SEED, History
from training.members.windows import normal_windows, pack_gaussians

LENGTH = 4
LEAST_VARIANCE = 0.05  # squared spreads, so that no component collapses onto a repeated value
SEARCH_SPACE = {"components": (1, 8)}


def fit(history: History, components: int = 3) -> Member:
    windows = normal_windows(history, LENGTH)
    mixture = learn(windows, components)
    maps = mixture.precisions_cholesky_.transpose(0, 2, 1)
    numbers = pack_gaussians(mixture.means_, maps, _log_peaks(mixture), distance(mixture, windows))
    return Member("gmm", Kernel.GAUSSIANS, numbers=numbers, parameters={"components": components})


def learn(windows: Values, components: int) -> GaussianMixture:
    return GaussianMixture(components, reg_covar=LEAST_VARIANCE, max_iter=500, random_state=SEED).fit(windows)


def distance(mixture: GaussianMixture, windows: Values) -> Values:
    """The density as a distance, which for one component would be Mahalanobis'."""
    return np.sqrt(2 * (logsumexp(_log_peaks(mixture)) - mixture.score_samples(windows)).clip(0))


def _log_peaks(mixture: GaussianMixture) -> Values:
    return np.log(mixture.weights_) - np.linalg.slogdet(2 * np.pi * mixture.covariances_)[1] / 2
