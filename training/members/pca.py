"""Principal components: a window that the leading components cannot reconstruct is anomalous."""

import numpy as np
from sklearn.decomposition import PCA

from detectors.core.points import Values
from detectors.members import Kernel, Member
from training.members.history import History
from training.members.windows import normal_windows, pack_gaussians

LENGTH = 16
SEARCH_SPACE = {"components": (1, 8)}


def fit(history: History, components: int = 2) -> Member:
    windows = normal_windows(history, LENGTH)
    shapes = learn(windows, components)
    leftover = np.eye(LENGTH) - shapes.components_.T @ shapes.components_
    numbers = pack_gaussians([shapes.mean_], [leftover], [0.0], distance(shapes, windows))
    return Member("pca", Kernel.GAUSSIANS, numbers=numbers, parameters={"components": components})


def learn(windows: Values, components: int) -> PCA:
    return PCA(components, svd_solver="full").fit(windows)


def distance(shapes: PCA, windows: Values) -> Values:
    return np.linalg.norm(windows - shapes.inverse_transform(shapes.transform(windows)), axis=1)
