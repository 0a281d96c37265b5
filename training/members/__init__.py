"""The members that training can fit."""

from collections.abc import Iterable

from detectors.errors import OutvoteError
from detectors.members import DEFAULT_ONLINE, ONLINE

FIVE = ("iforest", "dbscan", "thymeboost", "ocsvm", "lof")
GROUPS = {"default": (*FIVE, *DEFAULT_ONLINE)}
SearchSpace = dict[str, tuple[float, float] | list[str]]


def resolve(names: Iterable[str]) -> tuple[str, ...]:
    members = tuple(dict.fromkeys(member for name in names for member in GROUPS.get(name, (name,))))
    for member in members:
        if member not in FIVE and member not in ONLINE:
            raise OutvoteError(f"unknown member {member!r}: choose from {', '.join([*GROUPS, *FIVE, *ONLINE])}")
    return members


def search_space(name: str) -> SearchSpace:
    return {"nu": (0.005, 0.3), "kernel": ["rbf", "sigmoid"]} if name == "ocsvm" else {}
