"""The stored form of an engine's state. Models are named by version, not included."""

import msgspec

from detectors.core.envelope import Envelope
from detectors.core.records import StoredArray
from detectors.upgrades import snapshot_from_v1


class Snapshot(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    names: list[str]
    versions: list[int | None]  # by row; None with no model
    ensembles: list[tuple[str, ...]]
    ensemble: list[int]  # by row, an index into `ensembles`
    waiting: dict[int, int | None]  # by row, the version that has yet to take effect
    slots: int
    state: dict[str, StoredArray]
    heirs: list[int] = []  # the rows whose version in use is their family's
    waiting_heirs: list[int] = []


SNAPSHOT = Envelope("checkpoint", b"OVst", Snapshot, [snapshot_from_v1])
