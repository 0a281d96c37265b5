"""DBSCAN: the series' usual states are dense clusters. It reads the value, so it sees one between two such states."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from detectors.core.points import Values
from detectors.members import Member, View
from training.members.history import History
from training.members.table import Plane, Scorer

VIEWS = View.VALUE_MEAN, View.VALUE
WEIGHT = 0.85
SEARCH_SPACE = {"eps": (0.03, 0.8), "min_samples": (3, 20)}
LEAST_EPS = 0.1  # about one cell of the table


def fit(history: History, eps: float | None = None, min_samples: int = 2 * len(VIEWS)) -> Member:
    plane = Plane.of(history, VIEWS)
    min_samples = min(int(min_samples), len(plane.sample) // 2)
    reach = KDTree(plane.sample).query(plane.sample, min_samples)[0][:, -1]
    eps = max(eps or max(_knee(reach), LEAST_EPS), float(np.median(reach)))
    return plane.member("dbscan", distance(plane, eps, min_samples), WEIGHT, eps=eps, min_samples=min_samples)


def distance(plane: Plane, eps: float, min_samples: int) -> Scorer:
    """The distance to the nearest core point, plus that point's distance to its cluster's centroid."""
    clusters = DBSCAN(eps=eps, min_samples=min_samples).fit(plane.sample)
    cores, labels = clusters.components_, clusters.labels_[clusters.core_sample_indices_]
    middles = np.array([cores[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    nearest = KDTree(cores)

    def score(points: Values) -> Values:
        gap, core = nearest.query(points)
        return gap + np.hypot(*(cores[core] - middles[labels[core]]).T)

    return score


def _knee(distances: Values) -> float:
    """Where the sorted distances bend most: the point farthest below their chord."""
    ordered = np.sort(distances)
    return float(ordered[np.argmax(np.linspace(ordered[0], ordered[-1], len(ordered)) - ordered)])
