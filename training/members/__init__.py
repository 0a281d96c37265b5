"""The members that training can fit.

Each is a module with `fit(history, **parameters) -> Member` and, if labels can tune it, `SEARCH_SPACE`. A module is
imported only when its member is used, as the libraries behind them are slow to load.
"""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from detectors.core.errors import OutvoteError
from detectors.core.verdicts import MAX_MEMBERS
from detectors.members import DEFAULT_TRAINED, FIVE, ONLINE, Member
from detectors.neural import require_torch

if TYPE_CHECKING:
    from training.members.history import History

FITTED = {
    "iforest": "iforest",
    "dbscan": "dbscan",
    "thymeboost": "thymeboost",
    "ocsvm": "ocsvm",
    "lof": "lof",
    "arima": "arima",
    "knn": "knn",
    "kmeans": "kmeans",
    "gmm": "gmm",
    "pca": "pca",
    "elliptic": "elliptic",
    "tadgan": "neural.tadgan",
    "autoencoder": "neural.autoencoders:DENSE",
    "lstm_ae": "neural.autoencoders:LSTM",
    "conv_ae": "neural.autoencoders:CONVOLUTIONAL",
    "usad": "neural.usad",
    "deepant": "neural.deepant",
}
"""A member's name, and its module in this package, or `module:object` where several members share a module."""

MEMBER_SETS = {"default": DEFAULT_TRAINED, "full": (*FIVE, "tadgan")}
SearchSpace = dict[str, tuple[float, float] | list[str]]


def resolve(names: Iterable[str]) -> tuple[str, ...]:
    """The members that these names and groups stand for."""
    members = tuple(dict.fromkeys(member for name in names for member in MEMBER_SETS.get(name, (name,))))
    for member in members:
        if member not in FITTED and member not in ONLINE:
            raise OutvoteError(f"unknown member {member!r}: choose from {', '.join([*MEMBER_SETS, *FITTED, *ONLINE])}")
        if FITTED.get(member, "").startswith("neural."):
            require_torch()
    if not 0 < len(members) <= MAX_MEMBERS:
        raise OutvoteError(f"an ensemble has 1 to {MAX_MEMBERS} members, not {len(members)}")
    return members


def load_member(name: str) -> Any:
    """The module, or the object in one, that has a fitted member's `fit`."""
    path, _, attribute = FITTED[name].partition(":")
    module = import_module(f"{__name__}.{path}")
    return getattr(module, attribute) if attribute else module


def fit_member(name: str, history: "History", parameters: Mapping[str, float | int | str]) -> Member:
    if name in ONLINE:
        return ONLINE[name]
    return load_member(name).fit(history, **parameters)


def search_space(name: str) -> SearchSpace:
    """For each parameter that tuning may set, its range or its choices."""
    return getattr(load_member(name), "SEARCH_SPACE", {}) if name in FITTED else {}
