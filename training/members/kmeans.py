"""k-means: the history's windows fall into a few typical shapes, and one far from all of them is anomalous."""

from sklearn.cluster import KMeans

from detectors.core.points import Values
from detectors.members import Kernel, Member
from training.members.history import SEED, History
from training.members.windows import normal_windows, pack_nearest

LENGTH = 12
SEARCH_SPACE = {"clusters": (2, 48)}


def fit(history: History, clusters: int = 16) -> Member:
    windows = normal_windows(history, LENGTH)
    shapes = learn(windows, clusters)
    numbers = pack_nearest(shapes.cluster_centers_, 1, distance(shapes, windows))
    return Member("kmeans", Kernel.NEAREST, numbers=numbers, parameters={"clusters": clusters})


def learn(windows: Values, clusters: int) -> KMeans:
    return KMeans(clusters, random_state=SEED).fit(windows)


def distance(shapes: KMeans, windows: Values) -> Values:
    return shapes.transform(windows).min(axis=1)
