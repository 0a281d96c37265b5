"""k nearest neighbours: a window that is far from every window in the history is anomalous."""

from sklearn.neighbors import NearestNeighbors

from detectors.core.points import Values
from detectors.members import Kernel, Member
from training.members.history import History
from training.members.windows import evenly, normal_windows, pack_nearest

LENGTH = 8
EXAMPLES = 256  # windows that are stored. Each costs every point a comparison
SEARCH_SPACE = {"neighbours": (1, 16)}


def fit(history: History, neighbours: int = 5) -> Member:
    windows = normal_windows(history, LENGTH)
    numbers = pack_nearest(evenly(windows, EXAMPLES), neighbours, distance(learn(windows, neighbours), windows))
    return Member("knn", Kernel.NEAREST, numbers=numbers, parameters={"neighbours": neighbours})


def learn(windows: Values, neighbours: int) -> NearestNeighbors:
    return NearestNeighbors(n_neighbors=neighbours).fit(evenly(windows, EXAMPLES))


def distance(index: NearestNeighbors, windows: Values) -> Values:
    return index.kneighbors(windows)[0].mean(axis=1)
