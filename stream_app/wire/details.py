"""What the evidence topic holds of each verdict beyond the correlator's needs: its band, its model and its members.

With these the topic is a journal of all that the shards decided, which `outvote explain` and the console read.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from detectors.core.numbering import Numbering
from detectors.core.points import Flags, Values
from detectors.core.records import Records, StoredArray, joined, record, take
from detectors.core.verdicts import Verdicts
from detectors.groups.evidence import LARGEST_FLOAT32
from detectors.jit import kernel

# A member's score is stored as 8 bits of the float 1 + score: 32 steps to each doubling, so to 3% at 1, and up to 250.
_ONE, _DROPPED_BITS, _MOST_SCORE = 0x3F800000, 18, 250.0

DETAIL = record(above="f4", below="f4", votes="u4", version="u2", ensemble="u2")
"""The first two are the band's distances from what was expected."""


class StoredDetails(msgspec.Struct, frozen=True, array_like=True, gc=False):
    points: StoredArray
    scores: bytes
    ensembles: list[tuple[str, ...]]


@dataclass(frozen=True)
class Details:
    """An entry for each point of some evidence."""

    points: Records
    scores: NDArray[np.uint8]  # a column per slot of the ensemble
    ensembles: list[tuple[str, ...]]

    @classmethod
    def of(cls, verdicts: Verdicts, stale: Flags | bool = False) -> "Details":
        """For the same points as `evidence_of`. The engine must have been asked to explain."""
        assert verdicts.member_scores is not None
        points, slots = np.empty(len(verdicts), DETAIL), verdicts.member_scores.shape[1] - 1  # the last is no member's
        details = cls(points, np.empty((len(points), slots), np.uint8), verdicts.ensembles)
        points["above"] = np.minimum(verdicts.upper - verdicts.expected, LARGEST_FLOAT32)
        points["below"] = np.minimum(verdicts.expected - verdicts.lower, LARGEST_FLOAT32)
        points["votes"], points["version"], points["ensemble"] = verdicts.votes, verdicts.version, verdicts.ensemble
        _encode_scores(verdicts.member_scores, details.scores)
        return details if (kept := verdicts.taken_in | stale).all() else details[kept]

    @classmethod
    def join(cls, parts: Sequence["Details"]) -> "Details":
        """They may come from different engines."""
        if len(parts) == 1:
            return parts[0]
        points, ensembles, start = joined([part.points for part in parts]), Numbering[tuple[str, ...]](), 0
        scores = np.zeros((len(points), max(part.scores.shape[1] for part in parts)), np.uint8)
        for part in parts:
            own, start = slice(start, start + len(part.points)), start + len(part.points)
            scores[own, : part.scores.shape[1]] = part.scores
            points["ensemble"][own] = np.array([ensembles[each] for each in part.ensembles])[part.points["ensemble"]]
        return cls(points, scores, list(ensembles))

    @classmethod
    def load(cls, stored: StoredDetails) -> "Details":
        points = stored.points.load(DETAIL, "details")
        return cls(points, np.frombuffer(stored.scores, np.uint8).reshape(len(points), -1), stored.ensembles)

    def stored(self) -> StoredDetails:
        return StoredDetails(StoredArray.view_of(self.points), self.scores.tobytes(), self.ensembles)

    def __getitem__(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Details":
        return Details(take(self.points, which), self.scores[which], self.ensembles)  # type: ignore[arg-type]

    def members(self, index: int) -> dict[str, tuple[float, bool]]:
        """Each member's score of one point, and whether it voted yes."""
        point, scores = self.points[index], _decode_scores(self.scores[index]).round(2).tolist()
        named = enumerate(self.ensembles[point["ensemble"]])
        return {name: (scores[slot], bool(point["votes"] >> slot & 1)) for slot, name in named}


@kernel
def _encode_scores(scores: Values, codes: NDArray[np.uint8]) -> None:
    for i in range(len(codes)):
        for slot in range(codes.shape[1]):
            bits = np.float32(1 + min(scores[i, slot], _MOST_SCORE)).view(np.int32)
            codes[i, slot] = (bits - _ONE + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS


def _decode_scores(codes: NDArray[np.uint8]) -> Values:
    """
    >>> codes = np.empty((1, 4), np.uint8)
    >>> _encode_scores(np.array([[0, 1, 6.04, 1000]]), codes)
    >>> _decode_scores(codes[0]).tolist()
    [0.0, 1.0, 6.0, 251.0]
    """
    return ((codes.astype(np.int32) << _DROPPED_BITS) + _ONE).view(np.float32).astype(float) - 1
