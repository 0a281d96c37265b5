"""The members of a relation. Each is fitted by its library on a group's vectors, and stored as arrays."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from detectors.core.points import Values
from detectors.groups.model import Distance, Relation, RelationMember
from detectors.groups.relation.distances import NODE, distances_of
from detectors.model import pack, unpack
from training.groups.related import Related
from training.members.history import SEED
from training.members.windows import evenly

DEFAULT = ("pca",)
RIDGE = 0.0005  # added to each variance, so that series which are copies of each other may still differ a little
OUTLYING = 0.02  # share of the rounds, the furthest, that no member is fitted on
THRESHOLD = 2.2  # times as far beyond the usual distance as those rounds begin
SAMPLE, NEIGHBOURHOOD, TREES, EPOCHS = 500, 512, 32, 40


def fit_relation(related: Related, names: Sequence[str]) -> Relation:
    vectors = related.vectors
    spans = np.einsum("ij,jk,ik->i", vectors, _precision(np.clip(vectors, -4, 4)), vectors)
    normal = vectors[spans <= np.quantile(spans, 1 - OUTLYING)]
    names = [member for name in names for member in (DEFAULT if name == "default" else (name,))]
    members = tuple(_calibrated(*_FITTERS[name](normal, vectors)) for name in dict.fromkeys(names))
    centres, units = tuple(related.centres.tolist()), tuple(related.units.tolist())
    return Relation(related.names, related.step, centres, units, pack(_precision(normal)), members)


def _precision(vectors: Values) -> Values:
    return np.linalg.inv(vectors.T @ vectors / len(vectors) + RIDGE * np.eye(vectors.shape[1])).astype(float)


def _calibrated(member: RelationMember, distances: Values) -> RelationMember:
    usual, edge = np.quantile(distances, [0.5, 1 - OUTLYING]).tolist()
    # An isolation score has a ceiling, which twice the edge would pass.
    reach = 1.0 if member.distance == Distance.FOREST else THRESHOLD
    return msgspec.structs.replace(member, usual=usual, threshold=usual + reach * max(edge - usual, 0.1 * usual, 1e-3))


Fitted = tuple[RelationMember, Values]
"""A member, and its distance for each round of the history."""


def _stored(name: str, distance: Distance, numbers: Values, vectors: Values) -> Fitted:
    packed = pack(numbers)
    return RelationMember(name, distance, packed), distances_of(distance.value, unpack(packed).copy(), vectors)


def _linear(name: str, matrix: Values, centre: Values, vectors: Values) -> Fitted:
    return _stored(name, Distance.LINEAR, np.column_stack([matrix, -matrix @ centre]), vectors)


def pca(normal: Values, vectors: Values) -> Fitted:
    """The distance along the minor components: what the few ways in which the series move together cannot explain."""
    from sklearn.decomposition import PCA

    model = PCA(svd_solver="full").fit(normal)
    minor = model.explained_variance_ < 0.5
    minor[-1] = True
    matrix = model.components_[minor] / np.sqrt(model.explained_variance_[minor, None] + RIDGE)
    return _linear("pca", matrix, model.mean_, vectors)


def elliptic(normal: Values, vectors: Values) -> Fitted:
    """The Mahalanobis distance, by the minimum covariance determinant."""
    from sklearn.covariance import MinCovDet

    sample = evenly(normal, SAMPLE)
    jitter = np.random.default_rng(SEED).normal(0, np.sqrt(RIDGE), sample.shape)
    model = MinCovDet(support_fraction=0.9, random_state=SEED).fit(sample + jitter)
    return _linear("elliptic", np.linalg.cholesky(model.get_precision()).T, model.location_, vectors)


def knn(normal: Values, vectors: Values) -> Fitted:
    """The distance to the nearest rounds of the history, which also suits a group with several ways of working."""
    return _stored("knn", Distance.NEAREST, evenly(normal, min(NEIGHBOURHOOD, len(normal) // 4)), vectors)


def iforest(normal: Values, vectors: Values) -> Fitted:
    """Isolation Forest, along the principal components, as a split along one series cannot see a relation."""
    from sklearn.decomposition import PCA
    from sklearn.ensemble import IsolationForest

    axes = PCA(svd_solver="full").fit(normal).components_
    forest = IsolationForest(n_estimators=TREES, random_state=SEED).fit(normal @ axes.T)
    start, roots, tables = 2 + TREES, [], []
    for tree in (each.tree_ for each in forest.estimators_):
        leaf, lengths = tree.children_left < 0, tree.compute_node_depths() - 1 + _path_length(tree.n_node_samples)
        children = start + NODE * tree.children_left, start + NODE * tree.children_right
        tables.append(
            np.column_stack([np.where(leaf, -1, tree.feature), np.where(leaf, lengths, tree.threshold), *children])
        )
        roots.append(start)
        start += NODE * tree.node_count
    head = [TREES, float(_path_length(np.array(forest.max_samples_))), *roots]
    return _stored(
        "iforest", Distance.FOREST, np.concatenate([head, np.concatenate(tables).ravel(), axes.ravel()]), vectors
    )


def _path_length(samples: Values) -> Values:
    """The mean depth at which a search fails in a binary tree of so many samples."""
    more = np.maximum(samples, 3)
    return np.where(samples > 2, 2 * (np.log(more - 1) + np.euler_gamma) - 2 * (more - 1) / more, samples - 1)


def _neural(name: str) -> Callable[[Values, Values], Fitted]:
    def fit(normal: Values, vectors: Values) -> Fitted:
        from detectors.neural.relations import architecture, windows_of
        from training.members.neural import loop, usad

        objectives: Callable[..., list[loop.Objective]] | None = usad.objectives if name == "usad" else None
        network = loop.train(architecture(name, normal.shape[1]), windows_of(normal), EPOCHS, objectives=objectives)
        return RelationMember(name, Distance.NETWORK, network.to_bytes()), network.distances(windows_of(vectors))

    return fit


_FITTERS = {
    "pca": pca,
    "elliptic": elliptic,
    "knn": knn,
    "iforest": iforest,
    **{n: _neural(n) for n in ("lstm_ae", "usad")},
}
