"""Isolation Forest: a point that few random splits isolate is anomalous. It looks for sudden jumps."""

from sklearn.ensemble import IsolationForest

from detectors.members import Member, View
from training.members.history import SEED, History
from training.members.table import Plane, Scorer

VIEWS = View.SURPRISE, View.RESIDUAL
WEIGHT = 1.25
SEARCH_SPACE = {"trees": (16, 128)}


def fit(history: History, trees: int = 32) -> Member:
    plane = Plane.of(history, VIEWS)
    return plane.member("iforest", distance(plane, trees), WEIGHT, trees=trees)


def distance(plane: Plane, trees: int) -> Scorer:
    forest = IsolationForest(n_estimators=int(trees), random_state=SEED).fit(plane.sample)
    return plane.as_distance(lambda points: -forest.score_samples(points))
