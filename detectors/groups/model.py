"""What training stores for one pool: what it and its series have learned, and a group's relation."""

from enum import IntEnum
from typing import Any

import msgspec

from detectors.core.durations import format_duration
from detectors.core.envelope import Envelope
from detectors.core.events import rfc3339
from detectors.core.records import StoredArray

MAX_INPUTS = 32  # series in a relation
FLEET_MODEL = "{*}"  # the name of the model that holds the past of the fleet's bar


class Distance(IntEnum):
    """How a member's stored numbers turn a vector into a distance."""

    LINEAR = 0  # the norm of a matrix times the vector and 1
    NEAREST = 1  # the mean distance to the nearest stored vectors
    FOREST = 2  # how few splits isolate it
    NETWORK = 3  # a neural network reads the latest vectors


class RelationMember(msgspec.Struct, frozen=True):
    name: str
    distance: Distance
    numbers: bytes  # float32
    usual: float = 0.0  # the distances that score 0 and 1
    threshold: float = 1.0


class Relation(msgspec.Struct, frozen=True):
    """Series that move together. Members read their values as a vector of units from the centres."""

    inputs: tuple[str, ...]
    step: int
    centres: tuple[float, ...]
    units: tuple[float, ...]
    precision: bytes  # float32: the inverse of the vectors' covariance, which tells what each input should be
    members: tuple[RelationMember, ...]


class GroupModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    start: int
    end: int
    step: int
    learned: StoredArray  # by the pool, or by the fleet's bar
    series: tuple[str, ...] = ()
    series_learned: StoredArray | None = None
    relation: Relation | None = None
    version: int = 0  # given by the registry

    def to_bytes(self) -> bytes:
        return _ENVELOPE.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "GroupModel":
        return _ENVELOPE.decode(data)

    def describe(self) -> dict[str, Any]:
        """What a person would want to know, ready for JSON."""
        relation = self.relation
        return {
            "group": self.name,
            "version": self.version,
            "start": rfc3339(self.start),
            "end": rfc3339(self.end),
            "step": format_duration(self.step),
            "related_series": list(relation.inputs) if relation else [],
            "related_by": [member.name for member in relation.members] if relation else [],
        }


_ENVELOPE = Envelope("group's model", b"OVgm", GroupModel)
