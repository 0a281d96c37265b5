"""What the evidence topic holds of each verdict beyond the correlator's needs: its band, its model and its members.

With these the topic is a journal of all that the shards decided, which `outvote explain` and the console read.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from detectors.core.numbering import Numbering
from detectors.core.points import Flags
from detectors.core.records import Records, StoredArray, joined, record, take
from detectors.core.verdicts import Verdicts

SCORE_STEPS = 48.0  # a member's score is stored as so many times log(1 + score): 4% apart at 1, and up to 200
_LARGEST = float(np.finfo(np.float32).max)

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
        points = np.empty(len(verdicts), DETAIL)
        points["above"] = np.minimum(verdicts.upper - verdicts.expected, _LARGEST)
        points["below"] = np.minimum(verdicts.expected - verdicts.lower, _LARGEST)
        points["votes"], points["version"], points["ensemble"] = verdicts.votes, verdicts.version, verdicts.ensemble
        logs = np.log1p(verdicts.member_scores[:, :-1], dtype=np.float32)  # the last slot is no member's
        details = cls(points, np.minimum(SCORE_STEPS * logs + 0.5, 255).astype(np.uint8), verdicts.ensembles)
        return details if (kept := verdicts.taken_in | stale).all() else details[kept]

    @classmethod
    def join(cls, parts: Sequence["Details"]) -> "Details":
        """They may come from different engines."""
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
        point, scores = self.points[index], np.expm1(self.scores[index] / SCORE_STEPS).round(2).tolist()
        named = enumerate(self.ensembles[point["ensemble"]])
        return {name: (scores[slot], bool(point["votes"] >> slot & 1)) for slot, name in named}
