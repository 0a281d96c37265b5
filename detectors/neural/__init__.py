"""The neural members' pass: each network scores all of its series' windows in a batch at once.

torch is imported only when a model has such a member, so the other modules of this package are imported late.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from detectors.core.errors import OutvoteError
from detectors.core.points import Flags, Rows, Values
from detectors.members import Kernel, Member

if TYPE_CHECKING:
    from detectors.neural.network import Network

NEEDS_TORCH = "neural members need torch: run pip install '.[neural]' in a clone of Outvote"
LENGTH = 32  # residuals that a network reads


def require_torch() -> None:
    if not find_spec("torch"):
        raise OutvoteError(NEEDS_TORCH)


def load_networks(members: Sequence[Member]) -> "dict[int, Network]":
    """By slot, the networks among these members."""
    neural = {slot: member for slot, member in enumerate(members) if member.kernel == Kernel.NETWORK}
    if not neural:
        return {}
    require_torch()
    from detectors.neural.architectures import ARCHITECTURES

    if unknown := {member.name for member in neural.values()} - ARCHITECTURES.keys():
        raise OutvoteError(f"this Outvote has no network named {min(unknown)}")
    return {slot: ARCHITECTURES[member.name].from_bytes(member.numbers) for slot, member in neural.items()}


class Networks(dict[int, dict[int, "Network"]]):
    """By row and slot, the networks of the series that have any."""

    def score(self, rows: Rows, ready: Flags, windows: Values, spreads: Values, distances: Values) -> None:
        """Give the points that are `ready` their networks' distances, high or low as the points are."""
        points = np.flatnonzero(ready)
        points = points[np.argsort(rows[points], kind="stable")]
        present, starts = np.unique(rows[points], return_index=True)
        for row, own in zip(present.tolist(), np.split(points, starts)[1:], strict=True):
            for number, network in self[row].items():
                distances[own, number] = np.copysign(network.sizes(windows[own]) * spreads[own], windows[own, -1])
